"""Uploads waiting their turn, and their transcription off the event loop."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from threading import Event
from typing import Any

from asr.audio import Samples, read_blocks
from asr.config import SAMPLE_RATE
from asr.errors import InputError, UsageError
from asr.inference.recognizer import Recognizer
from asr.media import Upload, open_track
from asr.serving.errors import APIError, abandonment
from asr.serving.limits import Limits
from asr.serving.protocol import TranscriptionRequest
from asr.transcript import Transcript

PROMPTS_KEPT = 8  # each has a lexicon tree of its own, and clients tend to repeat theirs


class Queue:
    def __init__(self, recognizer: Recognizer, limits: Limits) -> None:
        self.depth = 0
        self._limits = limits
        self._language = recognizer.folder.language
        self._with_hotwords = lru_cache(PROMPTS_KEPT)(recognizer.with_hotwords)
        self._pool = ThreadPoolExecutor(recognizer.workers.threads)

    def require_room(self) -> None:
        if self.depth >= self._limits.queue:
            message = f"the queue is at its limit of {self._limits.queue} requests; try again soon"
            raise APIError(429, "queue_full", message)

    async def transcribe(
        self, request: TranscriptionRequest, left: asyncio.Future[Any]
    ) -> Transcript:
        """`left` is done when the client has gone."""
        self.require_room()
        self.depth += 1
        abandoned = Event()
        try:
            job = self._pool.submit(self._work, request, abandoned)
            result = asyncio.wrap_future(job)
            await asyncio.wait([result, left], return_when=asyncio.FIRST_COMPLETED)
            abandoned.set()
            if job.cancel():  # it was still waiting
                raise abandonment()
            return await result  # one that is running must let go of its file first
        finally:
            abandoned.set()
            self.depth -= 1

    def _work(self, request: TranscriptionRequest, abandoned: Event) -> Transcript:
        try:
            recognizer = self._with_hotwords(request.hotwords)
            return recognizer.transcribe_blocks(self._blocks(request.upload, abandoned))
        except UsageError as error:
            raise APIError(400, "invalid_value", str(error), "prompt") from None
        except InputError as error:
            raise APIError(400, "invalid_file", str(error), "file") from None

    def _blocks(self, upload: Upload, abandoned: Event) -> Iterator[Samples]:
        with open_track(upload, self._language) as track:
            self._require_short(track.stated_seconds or 0.0)
        samples = 0
        for block in read_blocks(upload, self._language):
            if abandoned.is_set():
                raise abandonment()
            samples += len(block)
            self._require_short(samples / SAMPLE_RATE)  # a header may say nothing, or lie
            yield block

    def _require_short(self, seconds: float) -> None:
        if seconds > 60 * self._limits.minutes:
            message = f"the audio is longer than the limit of {self._limits.minutes:g} minutes"
            raise APIError(413, "audio_too_long", message, "file")
