"""Keyword spotting: where a phrase's best path comes near the best path of all."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from asr.config import FRAME_RATE
from asr.decoding.decoder import LogProbs
from asr.decoding.viterbi import FILLER, GraphBuilder, best_path, in_pause, shortfalls
from asr.errors import UsageError
from asr.lexicon.lexicon import make_lexicon
from asr.text.normalise import normalise
from asr.text.units import BLANK, BOUNDARY
from asr.transcript import Detection

# The nats by which a phrase may fall short: so many for each unit beyond the first few. With
# these, three in four random English phrases had under one false alarm in three hours of speech.
NATS_A_UNIT, FREE_UNITS, LEAST_NATS = 2.6, 2.5, 2.0
FEWEST_UNITS, MOST_UNITS = 5, 100
EDGE = 2  # frames of silence on each side that part two words as a boundary does
INSIDE_A_WORD = 5.0  # nats at most, for starting or ending at neither
LONG_PAUSE, PAUSE_COST = 8, 1.0  # frames on each side; nats for each such frame inside a phrase
MMI_BLANK_BONUS = 1.4  # nats, against the faint units that MMI leaves; plain CTC loses by it
PADDING = 2  # frames of silence before and after a recording

log = logging.getLogger(__name__)


class Keyword:
    def __init__(
        self, phrase: str, units: Sequence[str], language: str, sensitivity: float
    ) -> None:
        self.phrase = phrase
        ways = [way for _, way in make_lexicon([normalise(phrase, language)], units, 0).runs()]
        lengths = [sum(unit != BOUNDARY for unit in way) for way in ways]
        if not ways or max(lengths) > MOST_UNITS:
            raise UsageError(
                f"the keyword {phrase[:60]!r} is empty, too long, or not in this model's alphabet"
            )
        self.length = min(lengths)
        if self.length < FEWEST_UNITS:
            log.warning(
                "the keyword %r is too short to be told apart: expect misses and false alarms, "
                "or add a word",
                phrase,
            )
        self.threshold = 2 * sensitivity * max(NATS_A_UNIT * (self.length - FREE_UNITS), LEAST_NATS)

        # The filler is the best path. Entering the phrase earns the threshold, so the phrase is on
        # the winning path just where it falls short by less.
        builder = GraphBuilder()
        builder.state(len(units))
        opening = builder.state(len(units) + 1, [FILLER])
        start = builder.state(
            after=[opening, builder.state(BLANK, [opening])], bonus=self.threshold + 1e-3
        )
        self._closing = builder.state(len(units) + 1, builder.word(start, ways))
        builder.arcs += [(self._closing, FILLER), (self._closing, start)]
        self._start, self._graph = start, builder.build()

    def find(self, scores: np.ndarray, first_frame: int) -> Iterator[Detection]:
        """`scores` come from `keyword_scores`."""
        steps = best_path(scores, self._graph)
        states, frames = steps.T
        columns = self._graph.columns[states]
        for start in np.flatnonzero(states == self._start):
            end = start + np.argmax(states[start:] == self._closing)
            inside = slice(start + 1, end)
            said = frames[inside][columns[inside] > BOUNDARY] + first_frame - PADDING
            shortfall = -float(scores[frames[inside], columns[inside]].sum())
            score = round(float(np.exp(-shortfall / self.length)), 3)
            yield Detection(
                self.phrase, int(said[0]) / FRAME_RATE, int(said[-1] + 1) / FRAME_RATE, score
            )


def keyword_scores(log_probs: LogProbs, sharpness: float, *, ends: bool) -> np.ndarray:
    """The units' columns, the filler's, and a word's edge. `ends`: no more sound will come."""
    log_probs = log_probs / sharpness
    if sharpness < 1:
        log_probs[:, BLANK] += MMI_BLANK_BONUS
    scores = shortfalls(log_probs)
    scores[:, BLANK] -= PAUSE_COST * in_pause(log_probs, LONG_PAUSE)
    edge = np.where(in_pause(log_probs, EDGE), 0, np.maximum(scores[:, BOUNDARY], -INSIDE_A_WORD))
    silence = np.full((PADDING, scores.shape[1] + 2), -np.inf)
    silence[:, [BLANK, -2, -1]] = 0
    if not ends:
        edge[-EDGE:] = -np.inf
    scores = np.column_stack([scores, np.zeros(len(scores)), edge])
    return np.concatenate([silence, scores, silence[: PADDING * ends]], dtype=np.float32)
