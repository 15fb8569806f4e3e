"""What one request may cost, and the reading of an upload within that."""

import asyncio
import time
from dataclasses import dataclass

from fastapi import Request
from starlette.types import Message

from asr.serving.errors import APIError, abandonment

FIELDS = 65_536  # bytes that a request may hold beside its file
SLOWEST = 1000  # bytes a second that an upload must average


@dataclass(frozen=True)
class Limits:
    megabytes: float = 700  # of 2**20 bytes; an hour of CD-quality WAV is 606
    minutes: float = 120  # of an upload or a stream
    queue: int = 32  # requests that are waiting or being transcribed
    streams: int = 32
    stall_seconds: float = 30
    connections: int = 100
    unfinished_megabytes: float = 256  # of uploads that are still arriving, but the two largest
    uploads_held: float = 4  # of the largest size, that may be there beside those, whole or not


def require_short(seconds: float, limits: Limits) -> None:
    if seconds > 60 * limits.minutes:
        message = f"the audio is longer than the limit of {limits.minutes:g} minutes"
        raise APIError(413, "audio_too_long", message, "file")


def bounded(request: Request, limits: Limits) -> Request:
    """The same request, but its body is refused once it is too large or stops arriving."""
    received, started = 0, time.monotonic()

    def check(size: int) -> None:
        if size > limits.megabytes * 2**20 + FIELDS:
            message = f"the upload is larger than the limit of {limits.megabytes:g} MB"
            message += "; send it as MP3 or FLAC, or raise `asr serve --max-mb`"
            raise APIError(413, "file_too_large", message, "file")

    async def receive() -> Message:
        nonlocal received
        late = max(time.monotonic() - started - received / SLOWEST, 0.0)
        try:
            async with asyncio.timeout(limits.stall_seconds - late):
                message = await request.receive()
        except TimeoutError:
            raise APIError(408, "upload_stalled", "the upload stopped arriving") from None
        if message["type"] == "http.disconnect":
            raise abandonment()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)
