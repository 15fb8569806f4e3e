"""Live sound as a program hands it over: chunks of any size and rate, as arrays or as bytes."""

from collections.abc import Iterable
from threading import Lock
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from asr.audio import Channels, Resampler, checked_array
from asr.errors import UsageError
from asr.inference.channels import ChannelStream
from asr.transcript import Segment

Result = TypeVar("Result")
Chunk = bytes | bytearray | memoryview | ArrayLike

REFRESH = 0.16  # seconds of new sound after which the provisional text is worked out again


class Listener(Protocol[Result]):
    def feed(self, block: Channels) -> list[Result]: ...
    def finish(self) -> list[Result]: ...


class ChunkStream(Generic[Result]):
    """One recording, which any thread may feed."""

    def __init__(self, listener: Listener[Result], sample_rate: float) -> None:
        self._listener, self._resampler = listener, Resampler(sample_rate)
        self._half_sample = b""
        self._finished, self._lock = False, Lock()

    def feed(self, chunk: Chunk) -> list[Result]:
        """Takes an array of floats or integers, or 16-bit little-endian bytes."""
        with self._lock:
            if self._finished:
                raise UsageError("the stream is finished; start a new one")
            return self._pass_on(self._resampler.feed(self._floats(chunk)))

    def finish(self) -> list[Result]:
        with self._lock:
            if self._finished:
                return []
            self._finished = True
            return self._pass_on(self._resampler.finish()) + self._listener.finish()

    def _pass_on(self, blocks: Iterable[Channels]) -> list[Result]:
        return [result for block in blocks for result in self._listener.feed(block)]

    def _floats(self, chunk: Any) -> Channels:
        """One chunk cannot tell its scale, and need not: the features ignore the level."""
        if isinstance(chunk, bytes | bytearray | memoryview):
            data = self._half_sample + bytes(chunk)
            self._half_sample = data[len(data) // 2 * 2 :]
            chunk = np.frombuffer(data, "<i2", len(data) // 2)
        array = checked_array(chunk)
        if array.dtype.kind != "f":
            zero = 2.0 ** (8 * array.itemsize - 1) if array.dtype.kind == "u" else 0.0
            array = (array - zero) / 2**15
        return (array[:, None] if array.ndim == 1 else array).astype(np.float32)


class LiveStream(ChunkStream[Segment]):
    """`feed` and `finish` return the segments that they completed."""

    def __init__(self, stream: ChannelStream, sample_rate: float) -> None:
        super().__init__(stream, sample_rate)
        self._stream = stream
        self._partial, self._partial_at = "", 0.0

    @property
    def partial(self) -> str:
        """The provisional text after the completed segments."""
        with self._lock:
            if self._finished:
                return ""
            if self._stream.seconds >= self._partial_at + REFRESH - 1e-6:
                self._partial, self._partial_at = self._stream.partial, self._stream.seconds
            return self._partial

    def _pass_on(self, blocks: Iterable[Channels]) -> list[Segment]:
        if segments := super()._pass_on(blocks):
            self._partial_at = -REFRESH
        return segments
