"""What every decoder takes and gives, and how its path becomes words with times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from asr.config import FRAME_RATE, SearchWeights
from asr.text.units import BOUNDARY
from asr.transcript import Word

LogProbs = NDArray[np.float32]  # (frames, units)
Units = NDArray[np.integer]

MARGIN_SCALE, SOUND_POWER = 1.5, 0.25  # of confidences; chosen on validation speech
GREEDY_CALIBRATION = (1.75, -2.55)  # the scale and shift where no search gives margins
LATENESS = 0.04  # seconds from the start of a word to the frame in which CTC writes its first unit
RUNNING_ON = 0.22  # seconds; a shorter gap between two words is no pause


@dataclass(frozen=True)
class Hypothesis:
    words: Sequence[str]
    path: Units  # (frames,): the unit chosen in each frame
    score: float
    margins: Sequence[float] | None = None  # nats by which each word beat its best rival, if known
    spans: Sequence[tuple[int, int]] | None = None  # if the path's boundaries do not give them
    tags: tuple[str, ...] | None = None


class Decoder(Protocol):
    name: str
    head: str  # the CTC head whose log-probabilities it reads

    def __call__(self, log_probs: LogProbs, n_best: int = 1) -> list[Hypothesis]:
        """At least one hypothesis, best first. It may be called from many threads."""


def word_spans(path: Units) -> list[tuple[int, int]]:
    """For each word, its first frame and the frame after its last. Boundaries part the words."""
    spoken = np.flatnonzero(path > BOUNDARY)
    word_numbers = np.cumsum(path == BOUNDARY)[spoken]
    groups = np.split(spoken, np.flatnonzero(np.diff(word_numbers)) + 1)
    return [(int(frames[0]), int(frames[-1]) + 1) for frames in groups if len(frames)]


def timed_words(hypothesis: Hypothesis, log_probs: LogProbs, first_frame: int = 0) -> list[Word]:
    """A word's confidence is the geometric mean of its path's probability over its frames.

    After a beam search, its margin over rival words tells much more, and so weighs more.
    """
    spans = hypothesis.spans or word_spans(hypothesis.path)
    chosen = log_probs[np.arange(len(log_probs)), hypothesis.path]
    confidences = np.exp([chosen[start:end].mean() for start, end in spans])
    if hypothesis.margins is not None:
        won = 1 / (1 + np.exp(np.divide(hypothesis.margins, -MARGIN_SCALE)))
        confidences = won * confidences**SOUND_POWER
    return [
        Word(
            word,
            (first_frame + start) / FRAME_RATE,
            (first_frame + end) / FRAME_RATE,
            round(float(sure), 3),
        )
        for word, (start, end), sure in zip(hypothesis.words, spans, confidences, strict=True)
    ]


def logit(confidence: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.log((confidence + 1e-3) / (1 - confidence + 1e-3))


def calibrated(words: list[Word], tuned: SearchWeights | None) -> list[Word]:
    """With confidences that are probabilities, by Platt scaling."""
    scale, shift = (tuned.confidence_scale, tuned.confidence_shift) if tuned else GREEDY_CALIBRATION
    odds = np.exp(scale * logit(np.array([word.confidence for word in words])) + shift)
    pairs = zip(words, (odds / (1 + odds)).round(3).tolist(), strict=True)
    return [replace(word, confidence=probability) for word, probability in pairs]


def on_time(words: list[Word]) -> list[Word]:
    """With starts where the sound starts. After a pause, CTC is not late."""
    moved = words[:1]
    for before, word in pairwise(words):
        if 0 < word.start - before.end < RUNNING_ON:
            word = replace(word, start=round(max(word.start - LATENESS, before.end), 3))
        moved.append(word)
    return moved
