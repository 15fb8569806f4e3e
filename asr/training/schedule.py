"""How far a run has come, and the learning-rate schedule that follows from it."""

import math
from dataclasses import dataclass, field

from asr.config import TrainConfig


def lr_multiplier(step: int, warmup: int, decay_start: int | None, end: int | None) -> float:
    """Of the full learning rate: a linear warm-up, a constant, and a linear decay towards zero."""
    share = min(1.0, (step + 1) / (warmup + 1))
    if decay_start is not None and end is not None and step >= decay_start:
        share *= (end - step) / max(end - decay_start, 1)
    return share


@dataclass
class RunState:
    """With the weights and the optimiser's state, this is all that a run needs to go on."""

    step: int = 0  # steps done
    seconds: float = 0.0  # on the clock, validation included
    audio_seconds: float = 0.0  # trained on
    decay_start: int | None = None  # None until the budget has fixed it
    end: int | None = None
    best: dict[str, float] = field(default_factory=dict)  # the saved model's row of `history`
    history: list[dict[str, float]] = field(default_factory=list)
    recent: list[list[float]] = field(default_factory=list)  # steps that are not in a row yet

    @classmethod
    def fresh(cls, config: TrainConfig) -> "RunState":
        state = cls()
        state.start_budget(config)
        return state

    @property
    def finished(self) -> bool:
        return self.end is not None and self.step >= self.end

    def owes_validation(self, config: TrainConfig) -> bool:
        """Whether the run stopped between a step and the validation that follows it."""
        done = any(row["step"] == self.step and "val_cer" in row for row in self.history[-1:])
        due = self.finished or (self.step > 0 and self.step % config.validate_steps == 0)
        return due and not (done and self.best)

    def start_budget(self, config: TrainConfig) -> None:
        """Plans the rest of the run anew. A budget in steps fixes the decay at once."""
        self.decay_start = self.end = None
        if config.max_steps is not None:
            self.end = config.max_steps
            self.decay_start = self.end - round(config.optim.decay * self.end)
        self.watch_clock(config)

    def watch_clock(self, config: TrainConfig) -> None:
        """A budget in minutes starts the decay, and sets its length by the speed so far.

        From there on only steps count, so the clock never enters the learning rate.
        """
        if config.max_minutes is None or self.step == 0:
            return
        decaying = self.decay_start is not None and self.step >= self.decay_start
        budget = 60 * config.max_minutes
        if not decaying and self.seconds >= (1 - config.optim.decay) * budget:
            end = max(self.step, int(self.step * budget / self.seconds))
            self.decay_start, self.end = self.step, min(end, self.end or end)

    def learning_rate(self, config: TrainConfig) -> float:
        warmup = min(config.optim.warmup_steps, (config.max_steps or 1 << 60) // 4)
        return config.optim.lr * lr_multiplier(self.step, warmup, self.decay_start, self.end)

    def uses_mmi(self, config: TrainConfig) -> bool:
        done = self.step / (self.expected_steps(config) or math.inf)
        return config.mmi > 0 and done >= config.mmi_after

    def expected_steps(self, config: TrainConfig) -> int | None:
        """The length of the whole run, as well as it can be known now."""
        if config.max_minutes is None or not self.seconds:
            return self.end
        if self.decay_start is not None and self.step >= self.decay_start:
            return self.end
        by_clock = int(self.step * 60 * config.max_minutes / self.seconds)
        return min(by_clock, self.end or by_clock)
