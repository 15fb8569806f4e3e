"""A training run from start to end."""

import logging
from contextlib import nullcontext
from dataclasses import asdict

import numpy as np
import pytorch_lightning as pl

from asr.config import TrainConfig
from asr.errors import InputError
from asr.files import replacing
from asr.folder import LANGUAGE_MODEL, TRAINED_ON, WEIGHTS, ModelFolder
from asr.model.store import save_network
from asr.training.callbacks import Bookkeeper, Display, Saver
from asr.training.checkpoint import Checkpoint
from asr.training.curves import draw_curves, write_metrics
from asr.training.data import Labeller, SpeechData
from asr.training.finish import choose_language_model, finish, write_card
from asr.training.hardware import describe_hardware
from asr.training.loggers import make_loggers
from asr.training.module import CTCModule
from asr.training.progress import Progress
from asr.training.run_folder import RunFolder
from asr.training.selection import describe, select
from asr.training.start import inherit, plan_folder
from asr.training.trainer import lightning_quiet, make_trainer

log = logging.getLogger(__name__)


def train(config: TrainConfig, files: RunFolder, *, resume: bool) -> list[str]:
    """Trains, leaves a model folder in the run's folder, and returns lines about its scores.

    Every rank runs this. Only the first writes files, prints, and returns any lines.
    """
    with lightning_quiet():
        trainer = make_trainer(config, logger=make_loggers(config, files) or False)
        if not trainer.is_global_zero:
            logging.getLogger("asr").setLevel(logging.ERROR)
        with files.claimed(resume=resume) if trainer.is_global_zero else nullcontext():
            saved = Checkpoint.load(files.checkpoint) if resume else None
            return Run(config, files, trainer, saved).go()


class Run:
    """Making one checks everything that can be checked, and writes nothing."""

    def __init__(
        self,
        config: TrainConfig,
        files: RunFolder,
        trainer: pl.Trainer,
        saved: Checkpoint | None,
    ) -> None:
        self.config, self.files, self.trainer = config, files, trainer
        self.hardware = describe_hardware(trainer.precision, trainer.world_size)
        self.progress = saved.progress_under(config) if saved else Progress.fresh(config)
        self.base = ModelFolder.open(config.init) if config.init else None

        self.clips = clips = select(config)
        self.corpus = clips.digest()
        if saved and saved.corpus != self.corpus:
            raise InputError(f"{files.path}: cannot resume: the run was trained on another corpus")
        self.folder = plan_folder(files.model, config, clips, self.base)
        self._report()

        heads = self.folder.heads
        self.module = CTCModule(config, heads, self.progress)
        if saved:
            self.module.restore(saved.network, saved.optimiser)
            log.info("Resuming from step %d", self.progress.step)
        elif self.base:
            inherit(self.module.network, heads, self.base)
        labeller = Labeller.for_clips(heads, [*clips.train, *clips.val])
        self.data = SpeechData(clips, labeller, self.module.network.features, config, self.progress)
        if not self.folder.has(WEIGHTS):
            self.progress.best = {}
        # One that is there already stays: the user may have built it since the run began.
        keep = saved and saved.config["lm"] == config.lm and self.folder.has(LANGUAGE_MODEL)
        self.lm = None
        if trainer.is_global_zero and not keep:
            self.lm = choose_language_model(config, self.folder, clips, self.base)

    def go(self) -> list[str]:
        trainer, module, progress = self.trainer, self.module, self.progress
        bookkeeper = Bookkeeper(module)
        trainer.callbacks.append(bookkeeper)  # type: ignore[attr-defined]
        if trainer.is_global_zero:
            self.files.write_start(self.config, self.clips.left_out)
            self.save_checkpoint()
            if self.lm:
                self.lm.save(self.folder.path / LANGUAGE_MODEL)
            bookkeeper.watchers += [Display(module), Saver(module, self)]

        if not progress.finished:
            parameters = sum(weight.numel() for weight in module.parameters())
            batches = trainer.world_size * self.config.optim.accumulate
            log.info(
                "Training %.2fM parameters on %s; an epoch is %.0f steps",
                *(parameters / 1e6, self.hardware, len(self.data.train_batches.plan) / batches),
            )
            trainer.fit(module, self.data)
        elif not (progress.validated and progress.best):  # it was stopped on the finishing line
            trainer.validate(module, self.data, verbose=False)
        else:
            log.info("%s is finished; a larger budget would extend it", self.files.path)

        if not trainer.is_global_zero:
            return []
        write_card(self.folder, self.config, self.clips, progress, self.hardware)
        return finish(self.folder, self.clips, progress, self.base)

    def save_checkpoint(self) -> None:
        Checkpoint(
            asdict(self.config),
            self.corpus,
            asdict(self.progress),
            self.module.network.state_dict(),
            self.module.optimiser.state_dict()["state"],
        ).save(self.files.checkpoint)
        write_metrics(self.progress.history, self.files.metrics)

    def save_model(self) -> None:
        save_network(self.module.network, self.folder)
        prints = [self.clips.fingerprints]
        if self.base and self.base.has(TRAINED_ON):
            prints.append(np.load(self.base.file(TRAINED_ON)))
        with replacing(self.folder.path / TRAINED_ON) as partial:
            np.save(partial, np.unique(np.concatenate(prints)))
        write_card(self.folder, self.config, self.clips, self.progress, self.hardware)

    def save_curves(self) -> None:
        draw_curves(self.progress.history, self.files.curves)

    def _report(self) -> None:
        clips, letters = self.clips, self.folder.heads["letters"]
        log.info("Train: %s", describe(clips.train))
        log.info("Validate: %s", describe(clips.val))
        log.info("Alphabet: %s", " ".join(letters[2:]))
        if unknown := set().union(*(clip.text for clip in clips.val)).difference(letters):
            log.warning("validation characters outside the alphabet: %s", " ".join(sorted(unknown)))
        if clips.left_out:
            log.warning(
                "clips left out: %d, all listed in %s", len(clips.left_out), self.files.left_out
            )
        if shared := clips.shared:
            log.warning(
                "%d validation clips are also trained on, so scores will be too good", shared
            )
