"""Uploads take turns at being transcribed, a slice of time each, off the event loop."""

import asyncio
import time
import wave
from collections.abc import AsyncGenerator, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import lru_cache

from asr.audio import Mixer, as_pcm, read_channels
from asr.config import SAMPLE_RATE
from asr.errors import InputError, UsageError
from asr.inference.recognizer import Recognizer
from asr.media import open_track
from asr.serving.errors import APIError
from asr.serving.limits import Limits, require_short
from asr.serving.protocol import TranscriptionRequest
from asr.transcript import Segment, Transcript

PROMPTS_KEPT = 8  # each has a lexicon tree of its own, and clients tend to repeat theirs
TURN = 0.1  # seconds of work before a request goes to the back of the queue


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

    async def transcribe(self, request: TranscriptionRequest) -> AsyncGenerator[Transcript, None]:
        """The transcript so far, after each turn. The upload is closed when this ends."""
        turns = self._turns(request)

        def let_go(_: object) -> None:
            turns.close()
            request.upload.file.close()

        self.require_room()
        self.depth += 1
        try:
            while part := await asyncio.wrap_future(turn := self._pool.submit(next, turns, None)):
                yield part
        finally:
            self.depth -= 1
            turn.add_done_callback(let_go)  # one that is running still reads the file

    def _turns(self, request: TranscriptionRequest) -> Generator[Transcript, None, None]:
        try:
            recognizer = self._with_hotwords(request.hotwords, request.prose)
            yield from self._transcribe(recognizer, request)
        except UsageError as error:
            raise APIError(400, "invalid_value", str(error), "prompt") from None
        except InputError as error:
            raise APIError(400, "invalid_file", str(error), "file") from None

    def _transcribe(
        self, recognizer: Recognizer, request: TranscriptionRequest
    ) -> Generator[Transcript, None, None]:
        with open_track(request.upload, self._language) as track:
            require_short(track.stated_seconds or 0.0, self._limits)
        stream, mixer = recognizer.channel_stream(request.channels), Mixer()
        segments: list[Segment] = []
        with ExitStack() as held:
            sound = held.enter_context(wave.open(request.sound, "wb")) if request.sound else None
            if sound:
                sound.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            ends = time.monotonic() + TURN
            for block in held.enter_context(closing(read_channels(request.upload, self._language))):
                segments += stream.feed(block)
                require_short(stream.seconds, self._limits)  # a header may say nothing, or lie
                if sound:
                    sound.writeframesraw(as_pcm(mixer(block)))
                if time.monotonic() > ends:
                    yield Transcript(tuple(segments), stream.seconds)
                    ends = time.monotonic() + TURN
        yield Transcript((*segments, *stream.finish()), stream.seconds)
