"""Audio of any length through a network that takes one clip: windows, joined at a blank."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from asr.audio import Samples, boost_quiet
from asr.config import FRAME
from asr.decoding.decoder import LogProbs
from asr.parallel import Workers
from asr.text.units import BLANK

SLACK = 10  # frames that a seam may move either way, to find a blank
SHORT, MARGIN, MARGIN_LEVEL = 30, 6, 0.003  # frames; frames of hiss on each side; -50 dB


@dataclass(frozen=True)
class Windows:
    """Each window is used for `step` frames, and has context before and after those."""

    step: int
    before: int
    after: int

    def start(self, number: int) -> int:
        return max(number * self.step - self.before, 0)


FOR_FILES = Windows(step=500, before=60, after=60)  # 20 s, with 2.4 s on each side
FOR_PRETRAINED = Windows(step=400, before=40, after=40)  # attention costs the square of the length


class WindowedNetwork:
    """Samples go in. The log-probabilities of every frame come out, once each, in pieces."""

    def __init__(
        self, network: Callable[[Samples], LogProbs], windows: Windows, workers: Workers
    ) -> None:
        self.samples = 0  # fed so far
        self._network, self._windows, self.workers = network, windows, workers
        self._blocks: list[Samples] = []  # from the start of the next window
        self._started = self._joined = 0  # windows
        self._pending: list[Future[LogProbs]] = []
        self._overlap: LogProbs | None = None  # the last window, from SLACK frames before its seam

    def feed(self, block: Samples) -> list[LogProbs]:
        self._blocks.append(block)
        self.samples += len(block)
        windows = self._windows
        pieces: list[LogProbs] = []
        while self.samples > FRAME * (end := (self._started + 1) * windows.step + windows.after):
            wave = self._blocks[0] if len(self._blocks) == 1 else np.concatenate(self._blocks)
            start, following = windows.start(self._started), windows.start(self._started + 1)
            window = boost_quiet(wave[: FRAME * (end - start)])
            self._pending.append(self.workers.submit(self._network, window))
            self._blocks = [wave[FRAME * (following - start) :]]
            self._started += 1
            pieces += map(self._join, self.workers.collect(self._pending))
        return pieces

    def finish(self) -> list[LogProbs]:
        if not self.samples:
            return []
        last = self.workers.submit_last(self._network, boost_quiet(np.concatenate(self._blocks)))
        pieces = list(map(self._join, self.workers.collect([*self._pending, last], all=True)))
        assert self._overlap is not None
        return [*pieces, self._overlap]

    def run(self, blocks: Iterable[Samples]) -> list[LogProbs]:
        """A whole recording."""
        return [piece for block in blocks for piece in self.feed(block)] + self.finish()

    def _join(self, log_probs: LogProbs) -> LogProbs:
        """The frames that this window settles: up to SLACK frames before its seam with the next."""
        number, step = self._joined, self._windows.step
        first = max(number * step - SLACK, 0)
        log_probs = log_probs[first - self._windows.start(number) :]
        if self._overlap is not None:
            at = seam(self._overlap[: 2 * SLACK], log_probs[: 2 * SLACK])
            log_probs = np.concatenate([self._overlap[:at], log_probs[at:]])
        settled, self._overlap = np.split(log_probs, [(number + 1) * step - SLACK - first])
        self._joined += 1
        return settled


def seam(old: LogProbs, new: LogProbs) -> int:
    """Two windows may put one sound a frame apart. Where both say blank, neither has one."""
    blank = old[:, BLANK] + new[:, BLANK]
    return int(np.argmax(blank[:-1] + blank[1:])) + 1


def with_margins(network: Callable[[Samples], LogProbs], wave: Samples) -> LogProbs:
    """A word that is cut close is heard badly, since features are scaled against what is around."""
    if not 0 < len(wave) < SHORT * FRAME:
        return network(wave)
    longer = np.pad(wave, MARGIN * FRAME)
    hiss = np.random.default_rng(0).standard_normal(len(longer), np.float32)
    log_probs = network(longer + hiss * MARGIN_LEVEL * wave.std())
    # The first or last unit may be written in a margin, so the frames with most of them are kept.
    frames = len(log_probs) - 2 * MARGIN
    spoken = np.convolve(log_probs.argmax(axis=1) != BLANK, np.ones(frames), "valid")
    first = max(range(len(spoken)), key=lambda at: (spoken[at], -abs(at - MARGIN)))
    return log_probs[first : first + frames]
