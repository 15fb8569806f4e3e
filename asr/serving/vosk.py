"""Live recognition over a WebSocket, in the protocol of Vosk's server."""

import asyncio
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from statistics import fmean
from typing import Any, TypeVar

from starlette.websockets import WebSocket, WebSocketDisconnect

from asr.errors import InputError, UsageError
from asr.inference.chunks import LiveStream
from asr.inference.recognizer import Recognizer
from asr.serving.errors import APIError, error_body
from asr.serving.limits import Limits, require_short
from asr.transcript import Segment

DEFAULTS = {"sample_rate": 8000, "phrase_list": None, "words": True, "max_alternatives": 0}
GRAMMARS_KEPT = 4
SLOWEST = 0.25  # of real time, at which sound must arrive
SLICE = 1 << 15  # bytes of a large message that are worked on before other streams get a turn
BUSY = 2  # jobs for each thread, above which provisional text is not worked out again
POLICY_VIOLATION = 1008  # a WebSocket close code

Result = TypeVar("Result")


class Streams:
    """They have threads of their own, so that they never wait for an upload's turn to end."""

    def __init__(self, recognizer: Recognizer, limits: Limits) -> None:
        self.count = 0
        self._recognizer, self._limits = recognizer.as_plain(), limits  # as Vosk's words are
        self._with_grammar = lru_cache(GRAMMARS_KEPT)(self._recognizer.with_grammar)
        self._threads, self._jobs = recognizer.workers.threads + 1, 0
        self._pool = ThreadPoolExecutor(self._threads)

    async def serve(self, socket: WebSocket, subprotocol: str | None) -> None:
        if self.count >= self._limits.streams:
            message = (
                f"the server is at its limit of {self._limits.streams} streams; try again soon"
            )
            raise APIError(429, "too_many_streams", message)
        self.count += 1
        try:
            await socket.accept(subprotocol)
            error = await self._refusal(socket)
        finally:
            self.count -= 1
        with suppress(WebSocketDisconnect, RuntimeError, TimeoutError):  # the client has gone
            async with asyncio.timeout(1):
                if error:
                    await socket.send_json(error_body(error))
                await socket.close(*(POLICY_VIOLATION, error.code) if error else ())

    async def _refusal(self, socket: WebSocket) -> APIError | None:
        try:
            await self._converse(socket)
        except APIError as error:
            return error
        except (InputError, UsageError) as error:
            return APIError(400, "invalid_value", str(error))
        except TimeoutError:
            return APIError(408, "stream_stalled", "the sound stopped, or the answers are not read")
        except WebSocketDisconnect:
            pass
        return None

    async def _converse(self, socket: WebSocket) -> None:
        config: dict[str, Any] = dict(DEFAULTS)
        stream: LiveStream | None = None
        answer: dict[str, Any] = {}
        seconds, patience = 0.0, self._limits.stall_seconds
        while True:
            asked = time.monotonic()
            message = await asyncio.wait_for(socket.receive(), patience)
            patience -= time.monotonic() - asked
            if message["type"] == "websocket.disconnect":
                return
            command = (
                {} if (sound := message.get("bytes")) is not None else _command(message["text"])
            )
            if "config" in command:
                if stream is None:  # as at Vosk, one that comes after sound changes nothing
                    config |= command["config"]
                continue
            stream = stream or await self._run(self._open, config)
            if sound is None:
                answer, stream = _result(await self._run(stream.finish), config), None
            else:
                length = len(sound) / 2 / float(config["sample_rate"])
                require_short(seconds := seconds + length, self._limits)
                patience = min(patience + length / SLOWEST, self._limits.stall_seconds)
                answer = await self._feed(stream, sound, config, answer.get("partial", ""))
            text = json.dumps(answer, ensure_ascii=False)
            await asyncio.wait_for(socket.send_text(text), self._limits.stall_seconds)
            if "eof" in command:
                return

    def _open(self, config: dict[str, Any]) -> LiveStream:
        try:
            rate = float(config["sample_rate"])
        except (TypeError, ValueError):
            raise UsageError("sample_rate must be a number of hertz") from None
        phrases = config["phrase_list"] or []
        phrases = [phrases] if isinstance(phrases, str) else phrases  # never the name of a file
        if not (isinstance(phrases, list) and all(isinstance(each, str) for each in phrases)):
            raise UsageError("phrase_list must be a list of phrases")
        return (self._with_grammar(tuple(phrases)) if phrases else self._recognizer).stream(rate)

    async def _feed(
        self, stream: LiveStream, sound: bytes, config: dict[str, Any], shown: str
    ) -> dict[str, Any]:
        segments: list[Segment] = []
        while len(sound) > SLICE:
            segments += await self._run(stream.feed, sound[:SLICE])
            sound = sound[SLICE:]

        def last_slice() -> dict[str, Any]:
            if done := segments + stream.feed(sound):
                return _result(done, config)
            return {"partial": shown if self._jobs > BUSY * self._threads else stream.partial}

        return await self._run(last_slice)

    async def _run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        self._jobs += 1
        try:
            return await asyncio.wrap_future(self._pool.submit(work, *arguments))
        finally:
            self._jobs -= 1


def _command(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        command = json.loads(text)
        known = isinstance(command, dict) and command.keys() & {"config", "eof", "reset"}
        if known and isinstance(command.get("config", {}), dict):
            return command
    raise UsageError('send sound as binary messages, and as text {"config": {...}} or {"eof" : 1}')


def _result(segments: list[Segment], config: dict[str, Any]) -> dict[str, Any]:
    words = [word for segment in segments for word in segment.words]
    result: dict[str, Any] = {"text": " ".join(word.word for word in words)}
    if words and config["words"]:
        timed = [
            {"word": w.word, "start": w.start, "end": w.end, "conf": w.confidence} for w in words
        ]
        result = {"result": timed} | result
    if tags := [tag for segment in segments for tag in segment.tags or ()]:
        result["tags"] = tags
    if config["max_alternatives"]:  # such a client reads this shape; it gets the best alone
        confidence = fmean([word.confidence for word in words] or [1.0])
        return {"alternatives": [result | {"confidence": confidence}]}
    return result
