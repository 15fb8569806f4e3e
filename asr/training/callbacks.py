"""What happens around the steps: counting them on every rank, showing and saving on the first."""

import logging
import math
import signal
import time
from statistics import fmean
from typing import Any, Protocol

import pytorch_lightning as pl
from tqdm import tqdm

from asr.config import HOP, SAMPLE_RATE
from asr.errors import InputError
from asr.training.data import Batch, Batches
from asr.training.module import CTCModule
from asr.training.ranks import sum_over_ranks

LOG_STEPS = 10  # steps that one row of the log averages
CHECKPOINT_SECONDS = 240  # which leaves a slow step or a validation inside five minutes
STATUS_SECONDS = 60  # between lines of progress, where there is no terminal for a bar

log = logging.getLogger(__name__)


class Watcher(Protocol):
    def stepped(self, loss: float) -> None: ...
    def validated(self) -> None: ...
    def ended(self, interrupted: bool) -> None: ...


class Bookkeeper(pl.Callback):
    """Keeps `Progress` the same on all ranks, tells the watchers, and ends the run."""

    def __init__(self, module: CTCModule, batches: Batches) -> None:
        self.module, self.batches = module, batches
        self.progress = module.progress
        self.gone = False
        self.watchers: list[Watcher] = []
        self.loss = self.frames = 0.0  # of this step's batches so far
        self.signal = 0
        self.handlers: dict[int, Any] = {}

    def on_train_start(self, *_: Any) -> None:
        self.started = time.monotonic() - self.progress.seconds
        # A signal only takes note, because in the middle of a step there is nothing fit to save.
        self.handlers = {n: signal.signal(n, self._note) for n in (signal.SIGINT, signal.SIGTERM)}

    def on_train_batch_end(
        self, trainer: pl.Trainer, _: Any, outputs: Any, batch: Batch, batch_idx: int
    ) -> None:
        progress, config = self.progress, self.module.config
        self.loss += float(outputs["loss"]) / trainer.world_size  # Lightning has scaled it
        self.frames += int(batch.lengths.sum())
        self.gone = self.gone or (bool(batch.unread) and self.batches.has_gone())
        if (batch_idx + 1) % config.optim.accumulate:
            return
        clock = time.monotonic() - self.started if trainer.is_global_zero else 0.0
        loss, frames, seconds, signals, gone = sum_over_ranks(
            trainer, self.loss, self.frames, clock, self.signal, self.gone
        )
        self.loss = self.frames = 0.0
        if gone:
            raise InputError(
                f"many training clips cannot be read in step {progress.step + 1}; the last "
                "checkpoint is intact: --resume when they are back"
            )
        if not math.isfinite(loss):
            raise InputError(
                f"the loss diverged in step {progress.step + 1}; the last checkpoint is intact: "
                "--resume with a lower --optim.lr"
            )

        rate = progress.learning_rate(config)
        progress.step += 1
        progress.seconds = seconds
        progress.audio_seconds += frames * HOP / SAMPLE_RATE
        progress.watch_clock(config)
        norm = self.module.gradient_norm
        progress.recent.append([loss, norm, 0 < config.optim.clip < norm])
        if progress.step % LOG_STEPS == 0 or progress.finished:
            mean_loss, mean_norm, clipped = map(fmean, zip(*progress.recent, strict=True))
            self._record(trainer, loss=mean_loss, lr=rate, grad_norm=mean_norm, clipped=clipped)
            progress.recent = []
        for watcher in self.watchers:
            watcher.stepped(loss)
        if signals:
            self._end(interrupted=True)
            trainer.strategy.barrier()  # a rank that left early would get the others killed
            raise SystemExit(128 + (self.signal or signal.SIGTERM) if trainer.is_global_zero else 0)
        trainer.should_stop = progress.finished  # Lightning validates once more before it stops

    def on_validation_end(self, trainer: pl.Trainer, _: Any) -> None:
        if not self.module.val_scores:
            log.warning(
                "Step %d: the validation is void: too many clips cannot be read", self.progress.step
            )
            return
        self._record(trainer, **self.module.val_scores)
        for watcher in self.watchers:
            watcher.validated()

    def on_train_end(self, trainer: pl.Trainer, _: Any) -> None:
        self._end(interrupted=False)
        if self.signal and trainer.is_global_zero:  # it came during the last validation
            raise SystemExit(128 + self.signal)

    def on_exception(self, *_: Any) -> None:
        self._end(interrupted=False)

    def _end(self, *, interrupted: bool) -> None:
        for watcher in self.watchers:
            watcher.ended(interrupted)
        while self.handlers:
            signal.signal(*self.handlers.popitem())

    def _note(self, number: int, _: Any) -> None:
        self.signal = number

    def _record(self, trainer: pl.Trainer, **values: float) -> None:
        progress = self.progress
        if not progress.history or progress.history[-1]["step"] != progress.step:
            progress.history.append({"step": progress.step, "minutes": progress.seconds / 60})
        progress.history[-1].update(values)
        for logger in trainer.loggers:
            logger.log_metrics(values, progress.step)


class Display:
    """A progress bar with loss, speed and time left, and the results of each validation."""

    def __init__(self, module: CTCModule) -> None:
        self.module = module
        self.progress = module.progress
        self.bar: tqdm[Any] | None = None
        self.last_line = time.monotonic()

    def stepped(self, loss: float) -> None:
        progress = self.progress
        steps = progress.expected_steps(self.module.config) or progress.step
        status = f"loss {loss:.3f}, {progress.audio_seconds / progress.seconds:.0f}x real time"
        if self.bar is None:
            self.bar = tqdm(
                total=steps, initial=progress.step - 1, unit="step", disable=None, smoothing=0.02
            )
        self.bar.total = steps
        self.bar.set_postfix_str(status, refresh=False)
        self.bar.update()
        if self.bar.disable and time.monotonic() > self.last_line + STATUS_SECONDS:
            left = (steps - progress.step) * progress.seconds / progress.step / 60
            log.info("Step %d of %d: %s, %.0f min left", progress.step, steps, status, left)
            self.last_line = time.monotonic()

    def validated(self) -> None:
        wer, cer = self.module.val_scores["val_wer"], self.module.val_scores["val_cer"]
        lines = [f"Step {self.progress.step}: greedy WER {wer:.1%}, CER {cer:.1%}"]
        for said, heard in self.module.val_samples:
            lines += [f"  said:  {said[:90]}", f"  heard: {heard[:90]}"]
        log.info("\n".join(lines))

    def ended(self, interrupted: bool) -> None:
        if self.bar is not None:
            self.bar.close()


class Files(Protocol):
    def save_checkpoint(self) -> None: ...
    def save_model(self) -> None: ...
    def save_curves(self) -> None: ...


class Saver:
    """Saves the best model, and a checkpoint: at intervals, at validations, and on a signal."""

    def __init__(self, module: CTCModule, files: Files) -> None:
        self.progress = module.progress
        self.every = module.config.checkpoint_steps
        self.files = files
        self.saved = time.monotonic()

    def stepped(self, loss: float) -> None:
        by_steps = self.every and self.progress.step % self.every == 0
        if by_steps or time.monotonic() > self.saved + CHECKPOINT_SECONDS:
            self._checkpoint()

    def validated(self) -> None:
        # By CER: it moves from the first steps, when greedy WER still sits at 100%.
        latest, best = self.progress.history[-1], self.progress.best
        if math.isfinite(latest["val_loss"]) and latest["val_cer"] <= best.get("val_cer", math.inf):
            self.progress.best = dict(latest)
            self.files.save_model()
        self._checkpoint()
        self.files.save_curves()

    def ended(self, interrupted: bool) -> None:
        if interrupted:
            self._checkpoint()
            log.info("Stopped after step %d; --resume goes on from there", self.progress.step)

    def _checkpoint(self) -> None:
        self.files.save_checkpoint()
        self.saved = time.monotonic()
