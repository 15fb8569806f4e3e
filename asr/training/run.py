"""A training run from start to end."""

import logging
from contextlib import nullcontext

import torch
from pytorch_lightning.callbacks import Callback, LambdaCallback

from asr.config import TrainConfig
from asr.errors import InputError
from asr.folder import LANGUAGE_MODEL, WEIGHTS
from asr.training import initialise
from asr.training.callbacks import Checkpointer, ProgressBar, StepTracker
from asr.training.checkpoint import Checkpoint
from asr.training.data import SpeechData
from asr.training.finish import finish, score_saved_model
from asr.training.report import report_clips
from asr.training.run_folder import RunFolder
from asr.training.schedule import RunState
from asr.training.splits import make_splits
from asr.training.trainer import (
    Launch,
    describe_hardware,
    lightning_quiet,
    make_loggers,
    make_trainer,
    using_threads,
)

log = logging.getLogger(__name__)


def train(config: TrainConfig, files: RunFolder, *, resume: bool) -> list[str]:
    """Trains, leaves a model folder in the run's folder, and returns lines about its scores.

    Every rank runs this. Only the first writes files, prints, and returns any lines.
    """
    with lightning_quiet(), using_threads(config.threads):
        launch = Launch.detect(config.devices)
        if not launch.is_first:
            logging.getLogger("asr").setLevel(logging.ERROR)
        with files.claimed(resume=resume) if launch.is_first else nullcontext():
            saved = Checkpoint.load(files.checkpoint) if resume else None
            return _train(config, files, launch, saved)


def _thread_limit(threads: int | None) -> list[Callback]:
    """With several ranks, Lightning sets a number of its own as it starts them."""
    return (
        [LambdaCallback(setup=lambda *_, **__: torch.set_num_threads(threads))] if threads else []
    )


def _train(
    config: TrainConfig, files: RunFolder, launch: Launch, saved: Checkpoint | None
) -> list[str]:
    # All that can be checked is checked before anything is written.
    loggers = make_loggers(config, files)
    state = saved.state_under(config) if saved else RunState.fresh(config)
    base = initialise.starting_model(config, files, resume=bool(saved))
    splits = make_splits(config, saved.clips("val") if saved and not saved.config["val"] else None)
    folder = initialise.plan_folder(files.model, config, splits, base)
    module = initialise.make_module(config, folder, state, base)
    if saved:
        saved.require_corpus(config, splits)
        saved.restore(module)
        log.info("Resuming from step %d", state.step)
    report_clips(splits, folder, files)
    data = SpeechData(splits, folder, module.network.features, config, state)
    if not folder.has(WEIGHTS):
        state.best = {}
    elif saved and state.best and not saved.validated_on(config, splits):
        state.best |= score_saved_model(
            folder, splits.val, config.threads
        )  # or it would not compare with the next

    # One that is there already stays: the user may have built it since the run began.
    keep_lm = saved and saved.config["lm"] == config.lm and folder.has(LANGUAGE_MODEL)
    needs_lm = launch.is_first and not keep_lm
    lm = initialise.choose_language_model(config, folder, splits, base) if needs_lm else None
    data.cache_features(standardise=not (saved or base))

    checkpointer = Checkpointer(files, folder, splits)
    if launch.is_first:
        base = initialise.write_folders(files, folder, base)
        if needs_lm:
            initialise.replace_language_model(folder, lm)
        files.write_start(config, splits.left_out)
        checkpointer.save(module)

    trainer = make_trainer(
        launch,
        config.precision,
        gradient_clip_val=config.optim.clip,
        accumulate_grad_batches=config.optim.accumulate,
        logger=loggers or False,
        callbacks=[
            *_thread_limit(config.threads),
            StepTracker(data.train_batches),
            ProgressBar(),
            checkpointer,
        ],
    )
    best_before = state.best
    if state.owes_validation(config):
        trainer.validate(module, data, verbose=False)
    elif state.finished:
        log.info("%s is finished; a larger budget would extend it", files.path)
    if not state.finished:
        millions = sum(weight.numel() for weight in module.network.parameters()) / 1e6
        epoch = len(data.train_batches.plan) / trainer.world_size / config.optim.accumulate
        log.info(
            "Training %.2fM parameters on %s; an epoch is %.0f steps",
            *(millions, describe_hardware(trainer), epoch),
        )
        trainer.fit(module, data)

    if not launch.is_first:
        return []
    if not state.best or "val_cer" not in state.history[-1]:
        raise InputError("the validation clips cannot be read; --resume when they are back")
    module.trainer = trainer
    return finish(module, folder, splits, base, improved=state.best is not best_before)
