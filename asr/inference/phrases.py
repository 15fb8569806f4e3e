"""A stream of log-probabilities, cut at pauses into phrases that are decoded one by one."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from asr.config import FRAME_RATE
from asr.decoding.decoder import LogProbs
from asr.text.units import BOUNDARY

PAUSE = FRAME_RATE  # frames with no letter or phone that end a phrase: one second
LONGEST = 30 * FRAME_RATE  # frames; with no pause in that time, a phrase ends between two words


class Phrase(NamedTuple):
    first_frame: int
    log_probs: LogProbs


class PhraseCutter:
    """Gives each phrase as soon as its pause is over, wherever the pieces begin and end."""

    def __init__(self) -> None:
        self._open: Phrase | None = None

    def feed(self, pieces: Iterable[LogProbs]) -> list[Phrase]:
        phrases = []
        for piece in pieces:
            first, waiting = self._open or (0, piece[:0])
            waiting = np.concatenate([waiting, piece])
            while (cut := _find_cut(waiting[:LONGEST])) is not None:
                if _spoken(waiting[:cut]).size:
                    phrases.append(Phrase(first, waiting[:cut]))
                first, waiting = first + cut, waiting[cut:]
            self._open = Phrase(first, waiting)
        return phrases

    def finish(self) -> list[Phrase]:
        return [self._open] if self._open and _spoken(self._open.log_probs).size else []

    def run(self, pieces: Iterable[LogProbs]) -> list[Phrase]:
        """A whole recording."""
        return self.feed(pieces) + self.finish()


def _spoken(log_probs: LogProbs) -> np.ndarray:
    return np.flatnonzero(log_probs.argmax(axis=1) > BOUNDARY)


def _find_cut(log_probs: LogProbs) -> int | None:
    spoken = np.concatenate([[-1], _spoken(log_probs), [len(log_probs)]])
    silences = np.diff(spoken) - 1
    if (pauses := np.flatnonzero(silences >= PAUSE)).size:
        return int(spoken[pauses[0]]) + 1 + PAUSE // 2
    if len(log_probs) < LONGEST:
        return None
    # The surest word boundary in the second half, with long silences preferred.
    frames = np.arange(LONGEST // 2, LONGEST)
    silence = silences[np.searchsorted(spoken, frames) - 1]
    return int(frames[np.argmax(np.exp(log_probs[frames, BOUNDARY]) * (1 + silence))])
