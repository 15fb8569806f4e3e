"""What happens around the steps: counting them, showing them, and saving."""

import logging
import signal
import time
from collections.abc import Callable
from statistics import fmean
from typing import Any

import pytorch_lightning as pl
from tqdm import tqdm

from asr.config import HOP, SAMPLE_RATE
from asr.training.data import Batch
from asr.training.module import CTCModule

LOG_STEPS = 10  # steps that one row of the log averages
CHECKPOINT_SECONDS = 300
STATUS_SECONDS = 60  # between lines of progress, where there is no terminal for a bar

log = logging.getLogger(__name__)


class Interrupted(SystemExit):
    """Ctrl-C or SIGTERM ended the run, after a checkpoint was written."""


class Bookkeeper(pl.Callback):
    """Keeps the run's `Progress` up to date, and ends the run when its budget is spent."""

    def __init__(self, module: CTCModule) -> None:
        self.module = module
        self.progress = module.progress
        self.losses: list[float] = []

    def on_train_start(self, *_: Any) -> None:
        self.started = time.monotonic() - self.progress.seconds

    def on_train_batch_end(
        self, trainer: pl.Trainer, _: Any, outputs: Any, batch: Batch, *__: Any
    ) -> None:
        progress, config = self.progress, self.module.config
        rate = progress.learning_rate(config)
        progress.step += 1
        progress.seconds = time.monotonic() - self.started
        progress.audio_seconds += int(batch.lengths.sum()) * HOP / SAMPLE_RATE
        progress.watch_clock(config)
        self.losses.append(float(outputs["loss"]))
        if progress.step % LOG_STEPS == 0 or progress.finished:
            self._record(loss=fmean(self.losses), lr=rate)
            self.losses = []
        trainer.should_stop = progress.finished  # Lightning validates once more before it stops

    def on_validation_end(self, *_: Any) -> None:
        self._record(**self.module.validation_scores())

    def _record(self, **values: float) -> None:
        progress = self.progress
        if not progress.history or progress.history[-1]["step"] != progress.step:
            progress.history.append({"step": progress.step, "minutes": progress.seconds / 60})
        progress.history[-1].update(values)


class Display(pl.Callback):
    """A progress bar with loss, speed and time left, and the results of each validation."""

    def __init__(self, module: CTCModule) -> None:
        self.module = module
        self.progress = module.progress

    def on_train_start(self, *_: Any) -> None:
        self.bar = tqdm(initial=self.progress.step, unit="step", disable=None, smoothing=0.02)
        self.last_line = time.monotonic()

    def on_train_batch_end(self, _: pl.Trainer, __: Any, outputs: Any, *___: Any) -> None:
        progress = self.progress
        steps = progress.expected_steps(self.module.config) or progress.step
        speed = progress.audio_seconds / progress.seconds
        status = f"loss {float(outputs['loss']):.3f}, {speed:.0f}x real time"
        self.bar.total = steps
        self.bar.set_postfix_str(status, refresh=False)
        self.bar.update()
        if self.bar.disable and time.monotonic() > self.last_line + STATUS_SECONDS:
            left = (steps - progress.step) * progress.seconds / progress.step / 60
            log.info("Step %d of %d: %s, %.0f min left", progress.step, steps, status, left)
            self.last_line = time.monotonic()

    def on_validation_end(self, *_: Any) -> None:
        counts = self.module.val_counts
        lines = [f"Step {self.progress.step}: greedy WER {counts.wer:.1%}, CER {counts.cer:.1%}"]
        for said, heard in self.module.val_samples:
            lines += [f"  said:  {said[:90]}", f"  heard: {heard[:90]}"]
        log.info("\n".join(lines))

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()

    def on_exception(self, *_: Any) -> None:
        if hasattr(self, "bar"):
            self.bar.close()


class Saver(pl.Callback):
    """Saves the best model, and a checkpoint: at intervals, at validations, and on a signal."""

    def __init__(
        self,
        module: CTCModule,
        save_checkpoint: Callable[[], None],
        save_model: Callable[[], None],
        draw_curves: Callable[[], None],
    ) -> None:
        self.progress = module.progress
        self.every = module.config.checkpoint_steps
        self.save_checkpoint = save_checkpoint
        self.save_model = save_model
        self.draw_curves = draw_curves
        self.signal: int | None = None

    def on_train_start(self, *_: Any) -> None:
        self.saved = time.monotonic()
        # A signal only takes note, because in the middle of a step there is nothing fit to save.
        self.handlers = {n: signal.signal(n, self._note) for n in (signal.SIGINT, signal.SIGTERM)}

    def on_train_batch_end(self, *_: Any) -> None:
        by_steps = self.every and self.progress.step % self.every == 0
        if by_steps or self.signal or time.monotonic() > self.saved + CHECKPOINT_SECONDS:
            self._save()

    def on_validation_batch_end(self, *_: Any) -> None:
        if self.signal:
            self._save()

    def on_validation_end(self, *_: Any) -> None:
        # By CER: it moves from the first steps, when greedy WER still sits at 100%.
        latest, best = self.progress.history[-1], self.progress.best
        if not best or latest["val_cer"] <= best["val_cer"]:
            self.progress.best = dict(latest)
            self.save_model()
        self.draw_curves()
        self._save()

    def on_train_end(self, *_: Any) -> None:
        for number, handler in getattr(self, "handlers", {}).items():
            signal.signal(number, handler)

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()

    def _note(self, number: int, _: Any) -> None:
        self.signal = number

    def _save(self) -> None:
        self.save_checkpoint()
        self.saved = time.monotonic()
        if self.signal:
            log.info("Stopped after step %d; --resume goes on from there", self.progress.step)
            raise Interrupted(128 + self.signal)
