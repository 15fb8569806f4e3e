"""From a path through the frames to words with times and confidences. Every decoder ends here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from asr.config import FRAME_RATE
from asr.text.units import BLANK, BOUNDARY
from asr.transcript import Word

LogProbs = NDArray[np.float32]  # (frames, units)
Units = NDArray[np.integer]


@dataclass(frozen=True)
class Hypothesis:
    words: Sequence[str]
    path: Units  # (frames,): the unit chosen in each frame
    score: float


def word_spans(path: Units) -> list[tuple[int, int]]:
    """For each word, its first frame and the frame after its last. Boundaries part the words."""
    spoken = np.flatnonzero(path > BOUNDARY)
    word_numbers = np.cumsum(path == BOUNDARY)[spoken]
    groups = np.split(spoken, np.flatnonzero(np.diff(word_numbers)) + 1)
    return [(int(frames[0]), int(frames[-1]) + 1) for frames in groups if len(frames)]


def greedy(log_probs: LogProbs, letters: Sequence[str]) -> Hypothesis:
    """Takes the likeliest letter in each frame, then merges repeats and drops blanks."""
    path = log_probs.argmax(axis=1)
    kept = (np.diff(path, prepend=BLANK) != 0) & (path != BLANK)
    words = "".join(letters[unit] for unit in path[kept]).split()
    return Hypothesis(words, path, float(log_probs.max(axis=1).sum()))


def timed_words(hypothesis: Hypothesis, log_probs: LogProbs, first_frame: int = 0) -> list[Word]:
    """A word's confidence is the geometric mean of its path's probability over its frames."""
    chosen = log_probs[np.arange(len(log_probs)), hypothesis.path]
    return [
        Word(
            word,
            start=(first_frame + start) / FRAME_RATE,
            end=(first_frame + end) / FRAME_RATE,
            confidence=round(float(np.exp(chosen[start:end].mean())), 3),
        )
        for word, (start, end) in zip(hypothesis.words, word_spans(hypothesis.path), strict=True)
    ]
