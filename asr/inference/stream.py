"""The one path of all transcription: samples -> log-probabilities -> phrases -> segments."""

from concurrent.futures import Future
from copy import copy
from dataclasses import replace

from asr.audio import Samples
from asr.config import SAMPLE_RATE
from asr.decoding.decoder import Decoder, timed_words
from asr.inference.phrases import Phrase, PhraseCutter
from asr.inference.windows import WindowedNetwork
from asr.transcript import Segment


class Stream:
    """One recording, fed in blocks of any size. Each call returns the segments it completed."""

    def __init__(self, network: WindowedNetwork, decoder: Decoder, alternatives: int = 0) -> None:
        self._network, self._decoder, self._workers = network, decoder, network.workers
        self._alternatives = alternatives
        self._cutter = PhraseCutter()
        self._pending: list[Future[Segment]] = []

    @property
    def seconds(self) -> float:
        return self._network.samples / SAMPLE_RATE

    @property
    def partial(self) -> str:
        """The text after the completed segments, if the recording were to end now."""
        twin = copy(self)
        twin._network, twin._cutter = copy(self._network), copy(self._cutter)
        twin._pending = list(self._pending)
        return " ".join(segment.text for segment in twin.finish())

    def feed(self, block: Samples) -> list[Segment]:
        return self._decode(self._cutter.feed(self._network.feed(block)), all=False)

    def finish(self) -> list[Segment]:
        phrases = self._cutter.feed(self._network.finish()) + self._cutter.finish()
        return self._decode(phrases, all=True)

    def _decode(self, phrases: list[Phrase], *, all: bool) -> list[Segment]:
        self._pending += [self._workers.submit(self._segment, phrase) for phrase in phrases]
        return [each for each in self._workers.collect(self._pending, all=all) if each.words]

    def _segment(self, phrase: Phrase) -> Segment:
        best, *others = self._decoder(phrase.log_probs, 1 + self._alternatives)
        words = timed_words(best, phrase.log_probs, phrase.first_frame)
        if words:  # the last frame reaches past the last sample
            words[-1] = replace(words[-1], end=min(words[-1].end, self.seconds))
        return Segment(tuple(words), tuple(" ".join(other.words) for other in others))
