"""A training run from start to end."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl

from asr.config import SearchWeights, TrainConfig
from asr.errors import InputError
from asr.files import replacing
from asr.folder import TRAINED_ON, Heads, ModelFolder
from asr.model.device import best_device
from asr.model.store import save_network
from asr.text.normalise import is_english, normaliser_name
from asr.text.units import ENGLISH_LETTERS, PHONES, alphabet_of
from asr.training.callbacks import Bookkeeper, Display, Saver
from asr.training.checkpoint import Checkpoint
from asr.training.curves import draw_curves, write_metrics
from asr.training.data import Labeller, SpeechData
from asr.training.finish import choose_language_model, finish, write_card
from asr.training.hardware import describe_hardware, fastest_safe_precision
from asr.training.module import CTCModule
from asr.training.progress import Progress
from asr.training.run_folder import RunFolder
from asr.training.selection import Selection, describe, select

log = logging.getLogger(__name__)


def train(config: TrainConfig, run: RunFolder, data_dir: Path, *, resume: bool) -> list[str]:
    """Trains, leaves a model folder in the run's folder, and returns lines about its scores."""
    with run.claimed(resume=resume):
        saved = Checkpoint.load(run.checkpoint) if resume else None
        if saved:
            saved.require_same_run(config)
        clips = select(config, data_dir)
        corpus = clips.digest()
        if saved and saved.corpus != corpus:
            raise InputError(f"{run.path}: cannot resume: the run was trained on another corpus")
        _report(clips, run)

        heads = _heads(config, clips)
        folder = ModelFolder(
            run.model,
            config.language,
            normaliser_name(config.language),
            config.model,
            heads,
            SearchWeights(),
        )
        lm = choose_language_model(config, folder)
        progress = _progress(config, saved)
        module = CTCModule(config, heads, progress)
        if saved:
            module.restore(saved.network, saved.optimiser)
            log.info("Resuming from step %d", progress.step)
        data = SpeechData(
            clips, Labeller.for_clips(heads, [*clips.train, *clips.val]), config, progress
        )
        precision = fastest_safe_precision() if config.precision == "auto" else config.precision
        hardware = describe_hardware(precision)

        def save_checkpoint() -> None:
            network, optimiser = module.network.state_dict(), module.optimiser.state_dict()["state"]
            Checkpoint(asdict(config), corpus, asdict(progress), network, optimiser).save(
                run.checkpoint
            )
            write_metrics(progress.history, run.metrics)

        def save_model() -> None:
            save_network(module.network, folder)
            with replacing(folder.path / TRAINED_ON) as partial:
                np.save(partial, clips.fingerprints())
            write_card(folder, config, clips, progress, hardware)

        run.write_start(config, clips.left_out)
        save_checkpoint()
        if not progress.finished:
            parameters = sum(weight.numel() for weight in module.parameters())
            log.info(
                "Training %.2fM parameters on %s; an epoch is %d steps",
                *(parameters / 1e6, hardware, len(data.train_batches.plan)),
            )
        saver = Saver(
            module, save_checkpoint, save_model, lambda: draw_curves(progress.history, run.curves)
        )
        _fit(module, data, [Bookkeeper(module), Display(module), saver], precision)
        write_card(folder, config, clips, progress, hardware)
        best = progress.best
        greedy = f"Validation, greedy: WER {best['val_wer']:.1%}, CER {best['val_cer']:.1%}"
        return [greedy, *finish(folder, lm, clips)]


def _report(clips: Selection, run: RunFolder) -> None:
    log.info("Train: %s", describe(clips.train))
    log.info("Validate: %s", describe(clips.val))
    if clips.left_out:
        log.warning("clips left out: %d, all listed in %s", len(clips.left_out), run.left_out)
    if shared := clips.count_shared():
        log.warning("%d validation clips are also trained on, so scores will be too good", shared)


def _heads(config: TrainConfig, clips: Selection) -> Heads:
    if is_english(config.language):
        return {"letters": ENGLISH_LETTERS, "phones": PHONES}
    return {"letters": alphabet_of(clip.text for clip in clips.train)}


def _progress(config: TrainConfig, saved: Checkpoint | None) -> Progress:
    progress = Progress(**saved.progress) if saved else Progress()
    if not saved or not saved.has_budget_of(config):
        progress.start_budget(config)
    if saved and saved.config["val"] != config.val:
        progress.best = {}  # scores on other clips do not compare
    return progress


def _fit(module: CTCModule, data: SpeechData, callbacks: list[pl.Callback], precision: Any) -> None:
    with _lightning_quiet():
        trainer = pl.Trainer(
            accelerator=best_device(),
            devices=1,
            precision=precision,
            max_epochs=-1,
            gradient_clip_val=module.config.optim.clip,
            num_sanity_val_steps=0,
            callbacks=callbacks,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        if not module.progress.finished:
            trainer.fit(module, data)
        elif not (module.progress.validated and module.progress.best):  # stopped on the line
            trainer.validate(module, data, verbose=False)


@contextmanager
def _lightning_quiet() -> Iterator[None]:
    """Lightning's tips and its warnings about loader workers are not for our users to act on."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning")
        yield
