"""Finding typed phrases in a recording, or in sound that is still arriving."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from asr.audio import Channels, Mixer, Samples, boost_quiet, open_audio
from asr.config import FRAME, FRAME_RATE, SAMPLE_RATE
from asr.errors import UsageError
from asr.folder import ModelFolder
from asr.inference.chunks import ChunkStream
from asr.inference.live import is_steady
from asr.inference.recognizer import Recognizer
from asr.parallel import Workers
from asr.text.normalise import normalise
from asr.transcript import Detection

LIVE_STEP, FILE_STEP = 5, 600  # frames of new sound in each window
CONTEXT = 25  # frames that a window also holds before the longest phrase
FRAMES_A_UNIT = 4  # of slow speech
CUT = 8  # frames at a window's start, which may be the end of a longer word


class Spotter:
    """Finds each keyword once for each time that it is said, from any thread.

    Args:
        keywords: Words or phrases. Any will do, with no training.
        model: A model folder, "bundled" (the default) or "accurate".
        sensitivity: From 0 to 1. A higher one misses less, and has more false alarms.
        threads: How many cores to use. By default all.
    """

    def __init__(
        self,
        keywords: Sequence[str],
        model: str | Path | ModelFolder | None = None,
        *,
        sensitivity: float = 0.5,
        threads: int | None = None,
    ) -> None:
        from asr.decoding.keywords import Keyword  # importing the package does not load Numba

        if not 0 <= sensitivity <= 1:
            raise UsageError(f"sensitivity must be between 0 and 1, not {sensitivity}")
        self.recognizer = Recognizer(model, decoder="greedy", threads=threads, plain=True)
        folder = self.recognizer.folder
        typed = [keywords] if isinstance(keywords, str) else keywords
        phrases = {normalise(phrase, folder.language): phrase for phrase in typed}
        if not phrases:
            raise UsageError("give at least one keyword")
        units = folder.heads[folder.search_head]
        self.keywords = [
            Keyword(each, units, folder.language, sensitivity) for each in phrases.values()
        ]

    def spot(
        self,
        audio: str | Path | bytes | BinaryIO | ArrayLike,
        sample_rate: int | None = None,
        *,
        track: int | None = None,
    ) -> list[Detection]:
        """Takes what `Recognizer.transcribe` takes."""
        return self.spot_blocks(
            open_audio(audio, sample_rate, track, self.recognizer.folder.language)
        )

    def stream(self, sample_rate: float) -> ChunkStream[Detection]:
        """Its `feed` and `finish` return the new detections."""
        return ChunkStream(Scan(self, live=True), sample_rate)

    def spot_blocks(self, blocks: Iterable[Channels]) -> list[Detection]:
        scan = Scan(self, live=False)
        found = [each for block in blocks for each in scan.feed(block)] + scan.finish()
        return sorted(found, key=lambda each: each.start)


class Scan:
    """One recording, in windows that overlap by more than a phrase's length."""

    def __init__(self, spotter: Spotter, *, live: bool) -> None:
        self._spotter, self._mixer = spotter, Mixer()
        self._workers = Workers(1) if live else spotter.recognizer.workers
        self._step = LIVE_STEP if live else FILE_STEP
        self._overlap = CONTEXT + FRAMES_A_UNIT * max(each.length for each in spotter.keywords)
        self._blocks: list[Samples] = [np.zeros(0, np.float32)]
        self._first, self._end, self._samples = 0, self._step, 0  # of the next window, in frames
        self._pending: list[Future[list[Detection]]] = []
        self._said_until: dict[str, float] = {}

    def feed(self, block: Channels) -> list[Detection]:
        self._blocks.append(self._mixer(block))
        self._samples += len(block)
        found = []
        while self._samples >= self._end * FRAME:
            wave = np.concatenate(self._blocks)
            window = wave[: (self._end - self._first) * FRAME], self._first, False
            self._pending.append(self._workers.submit(self._search, window))
            first = max(self._end - self._overlap, 0)
            self._blocks = [wave[(first - self._first) * FRAME :]]
            self._first, self._end = first, self._end + self._step
            found += self._new(all=False)
        return found

    def finish(self) -> list[Detection]:
        window = np.concatenate(self._blocks), self._first, True
        self._pending.append(self._workers.submit(self._search, window))
        return self._new(all=True)

    def _search(self, window: tuple[Samples, int, bool]) -> list[Detection]:
        from asr.decoding.keywords import keyword_scores

        (wave, first, ends), recognizer = window, self._spotter.recognizer
        if is_steady(wave):
            return []
        log_probs = recognizer.engine(boost_quiet(wave), recognizer.folder.search_head)
        scores = keyword_scores(log_probs, recognizer.folder.search.sharpness, ends=ends)
        earliest = first and (first + CUT) / FRAME_RATE
        found = (each for keyword in self._spotter.keywords for each in keyword.find(scores, first))
        return sorted(
            (each for each in found if each.start >= earliest), key=lambda each: each.start
        )

    def _new(self, *, all: bool) -> list[Detection]:
        """Several windows hear the same words."""
        new = []
        for found in self._workers.collect(self._pending, all=all):
            for each in found:
                if (each.start + each.end) / 2 > self._said_until.get(each.keyword, -1.0):
                    self._said_until[each.keyword] = each.end
                    new.append(replace(each, end=min(each.end, self._samples / SAMPLE_RATE)))
        return new
