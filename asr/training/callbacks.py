"""Lightning callbacks, in the order that they run: counting steps, showing them, and saving."""

import logging
import math
import signal
import time
from statistics import fmean
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks.progress.tqdm_progress import Tqdm, TQDMProgressBar

from asr.config import SAMPLE_RATE
from asr.errors import InputError
from asr.folder import ModelFolder
from asr.training.checkpoint import Checkpoint
from asr.training.data import Batch, Batches
from asr.training.finish import save_model
from asr.training.module import CTCModule
from asr.training.report import draw_curves, write_metrics
from asr.training.run_folder import RunFolder
from asr.training.splits import Splits
from asr.training.trainer import sum_over_ranks

LOG_STEPS = 10  # steps that one row of the history averages
CHECKPOINT_SECONDS = 240  # which leaves a slow step or a validation inside five minutes
STATUS_SECONDS = 60  # between lines of progress, where there is no terminal for a bar

log = logging.getLogger(__name__)


def _ends_step(trainer: pl.Trainer, batch_idx: int) -> bool:
    return (batch_idx + 1) % trainer.accumulate_grad_batches == 0


class StepTracker(pl.Callback):
    """Moves the run's state on, alike on all ranks, and ends a run that is done or has failed."""

    def __init__(self, batches: Batches) -> None:
        self.batches = batches
        self.loss = self.frames = self.gone = 0.0  # sums over this step's batches so far

    def on_train_start(self, trainer: pl.Trainer, module: Any) -> None:
        self.started = time.monotonic() - module.state.seconds

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Batch, batch_idx: int
    ) -> None:
        state, config = module.state, module.config
        self.loss += float(outputs["loss"]) / trainer.world_size  # Lightning has scaled it
        self.frames += int(batch.lengths.sum())
        self.gone += bool(batch.unread) and self.batches.has_gone()
        if not _ends_step(trainer, batch_idx):
            return
        clock = time.monotonic() - self.started if trainer.is_global_zero else 0.0
        loss, frames, gone, seconds = sum_over_ranks(
            trainer, self.loss, self.frames, self.gone, clock
        )
        self.loss = self.frames = 0.0
        intact = f"in step {state.step + 1}; the last checkpoint is intact: --resume"
        if gone:
            raise InputError(f"many training clips cannot be read {intact} when they are back")
        if not math.isfinite(loss):
            raise InputError(f"the loss diverged {intact} with a lower --optim.lr")

        rate, norm = state.learning_rate(config), module.gradient_norm
        state.step += 1
        state.seconds = seconds
        state.audio_seconds += frames * module.network.features.stride / SAMPLE_RATE
        state.watch_clock(config)
        state.recent.append([loss, norm, 0 < config.optim.clip < norm])
        if state.step % LOG_STEPS == 0 or state.finished:
            loss, norm, clipped = map(fmean, zip(*state.recent, strict=True))
            self._record(module, loss=loss, lr=rate, grad_norm=norm, clipped=clipped)
            state.recent = []
        trainer.should_stop = state.finished  # Lightning validates once more before it stops

    def on_validation_end(self, trainer: pl.Trainer, module: Any) -> None:
        if module.val_scores:
            self._record(module, **module.val_scores)

    def _record(self, module: CTCModule, **values: float) -> None:
        state = module.state
        if not state.history or state.history[-1]["step"] != state.step:
            state.history.append({"step": state.step, "minutes": state.seconds / 60})
        state.history[-1].update(values)
        for logger in module.loggers:
            logger.log_metrics(values, state.step)


class ProgressBar(TQDMProgressBar):
    """Lightning's bar, over the whole run instead of one epoch, and each validation's results."""

    def init_train_tqdm(self) -> Tqdm:
        return Tqdm(unit="step", disable=self.is_disabled or None, smoothing=0.02)

    def init_validation_tqdm(self) -> Tqdm:
        return Tqdm(leave=False, disable=self.is_disabled or None, delay=1)

    def on_train_epoch_start(self, trainer: pl.Trainer, module: Any) -> None:
        self.train_progress_bar.n = self.train_progress_bar.last_print_n = module.state.step
        self.last_line = time.monotonic()

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Batch, batch_idx: int
    ) -> None:
        if not _ends_step(trainer, batch_idx):
            return
        state, bar = module.state, self.train_progress_bar
        bar.total = steps = state.expected_steps(module.config) or state.step
        loss = float(outputs["loss"]) * trainer.accumulate_grad_batches
        status = f"loss {loss:.3f}, {state.audio_seconds / state.seconds:.0f}x real time"
        bar.set_postfix_str(status, refresh=False)
        bar.update()
        if bar.disable and time.monotonic() > self.last_line + STATUS_SECONDS:
            left = (steps - state.step) * state.seconds / state.step / 60
            log.info("Step %d of %d: %s, %.0f min left", state.step, steps, status, left)
            self.last_line = time.monotonic()

    def on_validation_end(self, trainer: pl.Trainer, module: Any) -> None:
        super().on_validation_end(trainer, module)
        step, scores = module.state.step, module.val_scores
        if not scores:
            log.warning("Step %d: the validation is void: too many clips cannot be read", step)
            return
        lines = [f"Step {step}: greedy WER {scores['val_wer']:.1%}, CER {scores['val_cer']:.1%}"]
        for said, heard in module.val_samples:
            lines += [f"  said:  {said[:90]}", f"  heard: {heard[:90]}"]
        log.info("\n".join(lines))


class Checkpointer(pl.Callback):
    """Saves the best model, and a checkpoint: at intervals, at validations, and on a signal."""

    def __init__(self, files: RunFolder, folder: ModelFolder, splits: Splits) -> None:
        self.files, self.folder, self.splits = files, folder, splits
        self.saved = time.monotonic()
        self.signal = 0
        self.handlers: dict[int, Any] = {}

    def save(self, module: CTCModule) -> None:
        Checkpoint.of(module, self.splits).save(self.files.checkpoint)
        write_metrics(module.state.history, self.files.metrics)
        self.saved = time.monotonic()

    def on_train_start(self, *_: Any) -> None:
        # A signal only takes note, because in the middle of a step there is nothing fit to save.
        for number in (signal.SIGINT, signal.SIGTERM):
            self.handlers[number] = signal.signal(number, lambda n, _: setattr(self, "signal", n))

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Batch, batch_idx: int
    ) -> None:
        if not _ends_step(trainer, batch_idx):
            return
        [stop] = sum_over_ranks(trainer, self.signal)
        step, every = module.state.step, module.config.checkpoint_steps
        due = (every and step % every == 0) or time.monotonic() > self.saved + CHECKPOINT_SECONDS
        if trainer.is_global_zero and (due or stop):
            self.save(module)
        if stop:
            log.info("Stopped after step %d; --resume goes on from there", step)
            trainer.strategy.barrier()  # a rank that left early would get the others killed
            raise SystemExit(128 + (self.signal or signal.SIGTERM) if trainer.is_global_zero else 0)

    def on_validation_end(self, trainer: pl.Trainer, module: Any) -> None:
        state, scores = module.state, module.val_scores
        if not math.isfinite(scores.get("val_loss", 0.0)):
            raise InputError(
                "the weights diverged; the last checkpoint is intact: "
                "--resume with a lower --optim.lr"
            )
        if not trainer.is_global_zero:
            return
        # By CER: it moves from the first steps, when greedy WER still sits at 100%.
        # MMI gives up some of it for the beam search's sake, so there the latest weights stay.
        if scores and (
            state.uses_mmi(module.config)
            or scores["val_cer"] <= state.best.get("val_cer", math.inf)
        ):
            state.best = dict(state.history[-1])
            save_model(module, self.folder, self.splits)
        self.save(module)
        draw_curves(state.history, self.files.curves)

    def on_train_end(self, trainer: pl.Trainer, _: Any) -> None:
        self.on_exception()
        if self.signal and trainer.is_global_zero:  # it came during the last validation
            raise SystemExit(128 + self.signal)

    def on_exception(self, *_: Any) -> None:
        while self.handlers:
            signal.signal(*self.handlers.popitem())
