"""Audio of any length through a network that takes half a minute: windows, joined at a blank."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from asr.audio import Samples
from asr.config import FRAME
from asr.decoding.paths import LogProbs
from asr.inference.parallel import Workers
from asr.text.units import BLANK

SLACK = 10  # frames that a seam may move either way, to find a blank


@dataclass(frozen=True)
class Windows:
    """Each window is used for `step` frames, and hears more before and after those."""

    step: int
    before: int
    after: int


FOR_FILES = Windows(step=750, before=60, after=60)  # 30 s, with 2.4 s on each side
LIVE = Windows(step=40, before=100, after=40)  # 1.6 s, with 4 s before and 1.6 s after


def listen(
    blocks: Iterable[Samples],
    run: Callable[[Samples], LogProbs],
    windows: Windows,
    workers: Workers,
) -> Iterator[LogProbs]:
    """The log-probabilities of every frame, once each, in pieces."""

    def work(window: tuple[int, Samples]) -> tuple[int, LogProbs]:
        return window[0], run(window[1])

    held = None  # the end of the last window, from SLACK frames before the seam
    for number, (first, log_probs) in enumerate(workers.map(work, _cut(blocks, windows))):
        start = max(number * windows.step - SLACK, 0)
        log_probs = log_probs[start - first :]
        if held is not None:
            # Two windows may put one sound a frame apart. Where both say blank, neither has one.
            blank = held[: 2 * SLACK, BLANK] + log_probs[: 2 * SLACK, BLANK]
            seam = int(np.argmax(blank[:-1] + blank[1:])) + 1
            log_probs = np.concatenate([held[:seam], log_probs[seam:]])
        ready, held = np.split(log_probs, [(number + 1) * windows.step - SLACK - start])
        yield ready
    if held is not None and len(held):
        yield held


def _cut(blocks: Iterable[Samples], windows: Windows) -> Iterator[tuple[int, Samples]]:
    """Each window's first frame, and its samples."""
    pieces: list[Samples] = []
    size = first = seam = 0
    for block in blocks:
        pieces.append(block)
        size += len(block)
        while size > (needed := (seam + windows.step + windows.after - first) * FRAME):
            samples = np.concatenate(pieces)
            yield first, samples[:needed]
            seam += windows.step
            dropped = max(seam - windows.before, 0) - first
            first += dropped
            pieces = [samples[dropped * FRAME :]]
            size = len(pieces[0])
    if size:
        yield first, np.concatenate(pieces)
