"""Batches of clips of similar length, capped by seconds, as a pure function of their number."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from asr.config import TrainConfig
from asr.training.schedule import RunState

BUCKET_RATIO = 1.03  # of one bucket's longest clip to the next's, so padding costs about 1.5%


class BatchPlan:
    """Each epoch shuffles the clips inside their length buckets, and then the batches.

    The cuts between batches depend on the buckets alone, so every epoch has as many batches, and
    batch n can be found without replaying those before it. A clip above the cap is a batch alone.
    """

    def __init__(self, durations: Sequence[float], batch_seconds: float, seed: int) -> None:
        self._seed = seed
        self._buckets = np.ceil(np.log(np.maximum(durations, 0.1)) / np.log(BUCKET_RATIO))
        longest_first = BUCKET_RATIO ** -np.sort(-self._buckets)
        self._cuts = [0]
        while (start := self._cuts[-1]) < len(durations):
            self._cuts.append(start + max(1, int(batch_seconds / longest_first[start])))
        self._epoch = -1

    def __len__(self) -> int:
        """Batches in one epoch."""
        return len(self._cuts) - 1

    def __getitem__(self, number: int) -> NDArray[np.intp]:
        """The clips of a batch, which is counted from the start of the run."""
        epoch, position = divmod(number, len(self))
        if epoch != self._epoch:
            random = np.random.default_rng([self._seed, epoch])
            self._clips = np.lexsort((random.random(len(self._buckets)), -self._buckets))
            self._order = random.permutation(len(self))
            self._epoch = epoch
        batch = self._order[position]
        return self._clips[self._cuts[batch] : self._cuts[batch + 1]]


class RankSampler:
    """One rank's batches from the present step to the next validation: Lightning's "epoch"."""

    def __init__(self, state: RunState, config: TrainConfig, rank: int, ranks: int) -> None:
        self.state = state
        self.every = config.validate_steps
        self.rank, self.ranks = rank, ranks
        self.a_step = ranks * config.optim.accumulate

    def __iter__(self) -> Iterator[int]:
        step = self.state.step
        end = step - step % self.every + self.every
        return iter(range(step * self.a_step + self.rank, end * self.a_step, self.ranks))
