"""A training run from start to end."""

import logging
from contextlib import nullcontext
from dataclasses import asdict, replace

import numpy as np
import pytorch_lightning as pl
import torch

from asr.config import TrainConfig
from asr.corpora.utterance import fingerprints
from asr.errors import InputError
from asr.files import replacing
from asr.folder import LANGUAGE_MODEL, TRAINED_ON, WEIGHTS
from asr.lm.attach import attach, copy_model
from asr.model.store import save_network
from asr.text.normalise import same_language
from asr.training.callbacks import Bookkeeper, Display, Saver
from asr.training.checkpoint import Checkpoint
from asr.training.curves import draw_curves, write_metrics
from asr.training.data import Labeller, SpeechData
from asr.training.finish import choose_language_model, finish, score_saved_model, write_card
from asr.training.hardware import describe_hardware
from asr.training.loggers import make_loggers
from asr.training.module import CTCModule
from asr.training.progress import Progress
from asr.training.run_folder import RunFolder
from asr.training.selection import describe, select
from asr.training.start import inherit, plan_folder, starting_model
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
        self.base = starting_model(config, files, resume=bool(saved))

        held_out = saved.clips("val") if saved and not saved.config["val"] else None
        self.clips = clips = select(config, held_out)
        self.prints = {"train": clips.fingerprints, "val": fingerprints(clips.val)}
        if saved:
            saved.require_corpus(config, clips)
        self.folder = plan_folder(files.model, config, clips, self.base)
        self._report()

        heads = self.folder.heads
        self.module = CTCModule(config, heads, self.progress)
        if self.base:
            inherit(self.module.network, heads, self.base)
            if config.retain and same_language(self.base.language, config.language):
                self.module.retain()
        if saved:
            self.module.restore(saved.network, saved.optimiser)
            log.info("Resuming from step %d", self.progress.step)
        labeller = Labeller.for_clips(heads, [*clips.train, *clips.val])
        self.data = SpeechData(clips, labeller, self.module.network.features, config, self.progress)
        if not self.folder.has(WEIGHTS):
            self.progress.best = {}
        elif saved and self.progress.best and not saved.validated_on(config, clips):
            # Its score was on other clips, and would not compare with those to come.
            self.progress.best |= score_saved_model(self.folder, clips.val)
        # One that is there already stays: the user may have built it since the run began.
        self.new_lm = not (
            saved and saved.config["lm"] == config.lm and self.folder.has(LANGUAGE_MODEL)
        )
        self.lm = None
        if trainer.is_global_zero and self.new_lm:
            self.lm = choose_language_model(config, self.folder, clips, self.base)

    def go(self) -> list[str]:
        trainer, module, progress = self.trainer, self.module, self.progress
        bookkeeper = Bookkeeper(module, self.data.train_batches)
        trainer.callbacks.append(bookkeeper)  # type: ignore[attr-defined]
        if trainer.is_global_zero:
            self._write_start()
            bookkeeper.watchers += [Display(module), Saver(module, self)]

        best = progress.best
        if progress.finished and not progress.owes_validation(self.config):
            log.info("%s is finished; a larger budget would extend it", self.files.path)
        if progress.owes_validation(self.config):
            trainer.validate(module, self.data, verbose=False)
        if not progress.finished:
            parameters = sum(weight.numel() for weight in module.network.parameters())
            batches = trainer.world_size * self.config.optim.accumulate
            log.info(
                "Training %.2fM parameters on %s; an epoch is %.0f steps",
                *(parameters / 1e6, self.hardware, len(self.data.train_batches.plan) / batches),
            )
            trainer.fit(module, self.data)

        if not trainer.is_global_zero:
            return []
        if "val_cer" not in progress.history[-1]:
            raise InputError("the validation clips cannot be read; --resume when they are back")
        if not progress.best:
            raise InputError("the weights diverged; train again with a lower --optim.lr")
        write_card(self.folder, self.config, self.clips, progress, self.hardware)
        changed = progress.best is not best
        return finish(
            self.folder,
            self.clips,
            progress,
            self.base,
            changed=changed,
            retained=bool(module.start),
        )

    def _write_start(self) -> None:
        """The checkpoint comes last, because it vouches for the rest."""
        if self.base and self.base.path != self.files.start:
            copy = replace(self.base, path=self.files.start)
            copy_model(self.base, copy)
            copy.write_config()
            self.base = copy
        self.folder.write_config()
        if self.lm:
            attach(self.lm, self.folder, self.folder)
        elif self.new_lm and self.folder.has(LANGUAGE_MODEL):
            self.folder.file(LANGUAGE_MODEL).unlink()
            self.folder.write_card_section("Beam search", "There is no language model.")
        self.files.write_start(self.config, self.clips.left_out)
        self.save_checkpoint()

    def save_checkpoint(self) -> None:
        Checkpoint(
            asdict(self.config),
            self.clips.digest(),
            {split: torch.from_numpy(prints) for split, prints in self.prints.items()},
            asdict(self.progress),
            self.module.network.state_dict(),
            self.module.optimiser.state_dict()["state"],
        ).save(self.files.checkpoint)
        write_metrics(self.progress.history, self.files.metrics)

    def save_model(self) -> None:
        save_network(self.module.result, self.folder)
        earlier = (each for each in (self.base, self.folder) if each and each.has(TRAINED_ON))
        prints = [self.clips.fingerprints, *(np.load(each.file(TRAINED_ON)) for each in earlier)]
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
