"""The path of all transcription: samples -> log-probabilities -> phrases -> segments -> text."""

from collections.abc import Callable
from concurrent.futures import Future
from copy import copy
from dataclasses import replace
from itertools import chain

from asr.audio import Samples
from asr.config import SAMPLE_RATE
from asr.inference.live import LivePhrases
from asr.inference.phrases import Phrase, WindowedPhrases
from asr.parallel import Workers
from asr.punctuation.labels import SIGNS
from asr.punctuation.writer import Writer
from asr.transcript import Segment, Word


class Stream:
    """One recording, fed in blocks of any size. Each call returns the segments it completed."""

    def __init__(
        self,
        phrases: WindowedPhrases | LivePhrases,
        workers: Workers,
        decode: Callable[[Phrase], list[Segment]],
        writer: Writer | None = None,
        keep: Callable[[Word], bool] | None = None,
    ) -> None:
        self._phrases, self._workers = phrases, workers
        self._decode, self._writer, self._keep = decode, writer, keep
        self._pending: list[Future[list[Segment]]] = []

    @property
    def seconds(self) -> float:
        return self._phrases.samples / SAMPLE_RATE

    @property
    def partial(self) -> str:
        """Of live sound: the provisional text after the completed segments."""
        assert isinstance(self._phrases, LivePhrases)
        segments = self._segments(self._phrases.peek(), all=True)
        if not self._writer:
            return " ".join(segment.text for segment in segments)
        text = " ".join(segment.text for segment in copy(self._writer).feed(segments))
        return text.rstrip("".join(SIGNS))  # the sentence may go on

    def feed(self, block: Samples) -> list[Segment]:
        segments = self._segments(self._phrases.feed(block), all=False)
        return self._writer.feed(segments) if self._writer else segments

    def finish(self) -> list[Segment]:
        segments = self._segments(self._phrases.finish(), all=True)
        return self._writer.finish(segments) if self._writer else segments

    def _segments(self, phrases: list[Phrase], *, all: bool) -> list[Segment]:
        for phrase in phrases:
            is_last = all and phrase is phrases[-1]
            submit = self._workers.submit_last if is_last else self._workers.submit
            self._pending.append(submit(self._decode, phrase))
        segments = []
        for segment in chain.from_iterable(self._workers.collect(self._pending, all=all)):
            if words := list(filter(self._keep, segment.words)):
                # The last frame reaches past the last sample.
                words[-1] = replace(words[-1], end=min(words[-1].end, self.seconds))
                segments.append(replace(segment, words=tuple(words)))
        return segments
