"""A stream of log-probabilities, cut at pauses into phrases that are decoded one by one."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from asr.audio import Samples
from asr.config import FRAME_RATE
from asr.decoding.decoder import LogProbs
from asr.inference.windows import WindowedNetwork
from asr.text.units import BOUNDARY

PAUSE = FRAME_RATE  # frames with no letter or phone that end a phrase: one second
LIVE_PAUSE = 20  # where somebody waits for the text
GRAMMAR_PAUSE = 3 * FRAME_RATE  # people stop to think in the middle of a command
LONGEST = 30 * FRAME_RATE  # frames; with no pause in that time, a phrase ends between two words


class Phrase(NamedTuple):
    first_frame: int
    log_probs: LogProbs


class PhraseCutter:
    """Gives each phrase as soon as its pause is over, wherever the pieces begin and end."""

    def __init__(self, pause: int = PAUSE) -> None:
        self._pause = pause
        self._open: Phrase | None = None

    def feed(self, pieces: Iterable[LogProbs]) -> list[Phrase]:
        phrases = []
        for piece in pieces:
            first, waiting = self._open or (0, piece[:0])
            waiting = np.concatenate([waiting, piece])
            while (cut := find_cut(waiting[:LONGEST], self._pause)) is not None:
                if spoken_frames(waiting[:cut]).size:
                    phrases.append(Phrase(first, waiting[:cut]))
                first, waiting = first + cut, waiting[cut:]
            self._open = Phrase(first, waiting)
        return phrases

    def finish(self) -> list[Phrase]:
        return [self._open] if self._open and spoken_frames(self._open.log_probs).size else []

    def run(self, pieces: Iterable[LogProbs]) -> list[Phrase]:
        """A whole recording."""
        return self.feed(pieces) + self.finish()


class WindowedPhrases:
    """Phrases from a recording that is all there, at the least cost."""

    def __init__(self, network: WindowedNetwork, pause: int) -> None:
        self._network, self._cutter = network, PhraseCutter(pause)

    @property
    def samples(self) -> int:
        return self._network.samples

    def feed(self, block: Samples) -> list[Phrase]:
        return self._cutter.feed(self._network.feed(block))

    def finish(self) -> list[Phrase]:
        return self._cutter.run(self._network.finish())


def spoken_frames(log_probs: LogProbs) -> np.ndarray:
    return np.flatnonzero(log_probs.argmax(axis=1) > BOUNDARY)


def find_cut(log_probs: LogProbs, pause: int) -> int | None:
    spoken = np.concatenate([[-1], spoken_frames(log_probs), [len(log_probs)]])
    silences = np.diff(spoken) - 1
    if (pauses := np.flatnonzero(silences >= pause)).size:
        return int(spoken[pauses[0]]) + 1 + pause // 2
    if len(log_probs) < LONGEST:
        return None
    # The surest word boundary in the second half, with long silences preferred.
    frames = np.arange(LONGEST // 2, LONGEST)
    silence = silences[np.searchsorted(spoken, frames) - 1]
    return int(frames[np.argmax(np.exp(log_probs[frames, BOUNDARY]) * (1 + silence))])
