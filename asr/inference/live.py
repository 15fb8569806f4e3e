"""Phrases from sound that is still arriving: the network reruns on the newest seconds."""

from collections.abc import Callable

import numpy as np

from asr.audio import Samples, boost_quiet, levels
from asr.config import FRAME
from asr.decoding.decoder import LogProbs
from asr.inference.phrases import LONGEST, Phrase, find_cut, spoken_frames
from asr.inference.windows import SLACK, seam

CONTEXT = 40  # frames that the network hears before those that are wanted of it
STEADY = 6  # dB within which a sound's level stays if it is only background
_NOTHING = np.zeros((0, 2), np.float32)


def is_steady(wave: Samples) -> bool:
    """Silence, a hum or a hiss, which the network need not hear."""
    heard = levels(wave)
    return len(heard) < 2 or bool(heard.max() < np.percentile(heard, 10) + STEADY)


class LivePhrases:
    """A rough pass looks for the pause, and then the whole phrase is heard once more.

    The rough pass runs at the first moment that a pause could be over. Those moments follow from
    the sound alone, so the phrases do not depend on how it was cut, or on who peeked.
    """

    def __init__(self, network: Callable[[Samples], LogProbs], pause: int) -> None:
        self.samples = 0  # fed so far
        self._network, self._pause = network, pause
        self._blocks: list[Samples] = [np.zeros(0, np.float32)]
        self._origin = 0  # the frame at which the blocks start
        self._open = Phrase(0, _NOTHING)  # as the rough pass has heard it
        self._due = pause  # the frame at which that runs next

    def feed(self, block: Samples) -> list[Phrase]:
        self._blocks.append(block)
        self.samples += len(block)
        phrases = []
        while (now := self._due * FRAME) <= self.samples:
            first, rough = self._rough(now)
            while (cut := find_cut(rough[:LONGEST], self._pause)) is not None:
                if spoken_frames(rough[:cut]).size:
                    phrases.append(Phrase(first, self._hear(first, now)[:cut]))
                first, rough = first + cut, rough[cut:]
            self._open = Phrase(first, rough)
            spoken = spoken_frames(rough)
            last = first + spoken[-1] if spoken.size else self._due
            self._due = max(int(last) + self._pause, self._due + 2)
            self._forget(max(first - CONTEXT, 0))
        return phrases

    def peek(self) -> list[Phrase]:
        """The open phrase, roughly."""
        phrase = self._rough(self.samples)
        return [phrase] if spoken_frames(phrase.log_probs).size else []

    def finish(self) -> list[Phrase]:
        return [Phrase(first, self._hear(first, self.samples)) for first, _ in self.peek()]

    def _rough(self, now: int) -> Phrase:
        """The open phrase up to this sample. Its last frames had no future, and are done again."""
        first, known = self._open
        kept = max(len(known) - 2 * SLACK, 0)
        if not spoken_frames(known).size and is_steady(self._sound(first + kept - SLACK, now)):
            return Phrase(max(first, now // FRAME - SLACK), _NOTHING)
        new = self._hear(first + kept, now)
        if not kept:
            return Phrase(first, new)
        at = seam(known[kept:][:SLACK], new[:SLACK])
        return Phrase(first, np.concatenate([known[: kept + at], new[at:]]))

    def _hear(self, first: int, now: int) -> LogProbs:
        start = max(first - CONTEXT, 0)
        return self._network(boost_quiet(self._sound(start, now)))[first - start :]

    def _sound(self, first: int, now: int) -> Samples:
        if len(self._blocks) > 1:
            self._blocks = [np.concatenate(self._blocks)]
        return self._blocks[0][max(first - self._origin, 0) * FRAME : now - self._origin * FRAME]

    def _forget(self, before: int) -> None:
        self._blocks, self._origin = [self._sound(before, self.samples)], before
