"""Any recording, from a file, a pipe or an array, as blocks of 16 kHz float32 samples."""

import logging
import sys
from collections.abc import Generator, Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any, BinaryIO

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray

from asr.config import FRAME, SAMPLE_RATE
from asr.errors import InputError, UsageError
from asr.media import SLACK, STDIN, Source, Track, TrackChoice, as_source, open_track

Samples = NDArray[np.float32]
Channels = NDArray[np.float32]  # (samples, channels)

BLOCK = SAMPLE_RATE // 4  # samples that a reader gathers before it hands them on
PIECES = 25  # in a second of live sound, which is handed on as it comes
RATES = (1000, 1_000_000)  # Hz: the lowest and the highest that is taken for a sample rate
LONGEST_GAP = 600  # seconds; a larger jump in the timestamps is a clock that was reset
OPPOSED = -0.2  # a channel that correlates less with the others has its polarity reversed
COVARIANCE_DECAY = 0.9  # share of the channels' covariance that outlasts a block
FAINT = 1e-3  # a peak of -60 dB, below which the features' floor starts to swallow speech
# Most corpora are like this, and a resampler takes longer to set up than a clip does to decode.
NO_RESAMPLING = {(SAMPLE_RATE, layout, "s16") for layout in ("mono", "1 channels")}

log = logging.getLogger(__name__)


def read_blocks(source: Source, track: TrackChoice = None) -> Iterator[Samples]:
    return mixed(read_channels(source, track))


def read_channels(source: Source, track: TrackChoice = None) -> Generator[Channels, None, None]:
    """A whole recording. The log says which of several tracks it is, and if sound is missing."""
    with open_track(source, track) as opened:
        if len(tracks := opened.container.streams.audio) > 1:
            number = 1 + tracks.index(opened.stream)
            log.info("%s: sound track %d of %d; --track picks another", source, number, len(tracks))
        seconds = 0.0
        for block in _blocks(opened):
            seconds += len(block) / SAMPLE_RATE
            yield block
        if opened.is_cut_off(seconds):
            if not seconds:
                raise InputError(f"{source}: the file is cut off before its sound starts")
            log.warning(
                "%s: the file is cut off: the sound after %.1f s is missing", source, seconds
            )


def read(
    source: Source, start: float = 0.0, seconds: float | None = None, track: TrackChoice = None
) -> Samples:
    """A whole recording, or `seconds` of it from `start`, in one array."""
    limit = sys.maxsize if seconds is None else round(seconds * SAMPLE_RATE)
    blocks, size = [np.zeros(0, np.float32)], 0
    with open_track(source, track) as opened:
        for block in mixed(_blocks(opened, start)):
            blocks.append(block)
            if (size := size + len(block)) >= limit:
                break
    return np.concatenate(blocks)[:limit]


def open_audio(
    audio: Any, sample_rate: int | None, track: int | None, language: str
) -> Iterator[Channels]:
    """Whatever a program may hand over: a path, a file's bytes, an open file, or an array."""
    if source := as_source(audio):
        if sample_rate is not None:
            raise UsageError("sample_rate is only for an array: a file states its own")
        return read_channels(source, language if track is None else track)
    if sample_rate is None:
        raise UsageError("give a file, or an array with its sample_rate")
    if track is not None:
        raise UsageError("track is only for a file")
    return array_channels(audio, sample_rate)


def array_channels(samples: ArrayLike, sample_rate: int) -> Iterator[Channels]:
    """The same blocks from (samples,) or (samples, channels), as floats or as integers."""
    array = checked_array(samples)
    rate, (zero, full) = checked_rate(sample_rate), _scale(array)
    pieces = ((array[at : at + rate] - zero) / full for at in range(0, len(array), rate))
    return _resample(_frame(piece, rate) for piece in pieces if piece.size)


def checked_array(samples: ArrayLike) -> NDArray[Any]:
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
        raise UsageError("audio must be an array of numbers: (samples,) or (samples, channels)")
    if array.ndim == 2 and array.shape[1] > max(len(array), 8):
        raise UsageError(f"audio of shape {array.shape} must be transposed to (samples, channels)")
    return array


def checked_rate(rate: float) -> int:
    if not RATES[0] <= rate <= RATES[1]:
        side = "high" if rate > RATES[1] else "low"
        raise UsageError(f"a sample_rate is in hertz, and {rate:g} is too {side} for speech")
    return round(rate)


class Resampler:
    """Chunks go in, and blocks come out. It works in fixed pieces, so the cuts change nothing."""

    def __init__(self, sample_rate: float) -> None:
        self._rate = checked_rate(sample_rate)
        self._resampler = av.AudioResampler("flt", None, SAMPLE_RATE)
        self._rest: Channels | None = None

    def feed(self, chunk: Channels) -> Iterator[Channels]:
        if not chunk.size:
            return
        if self._rest is not None and chunk.shape[1] != self._rest.shape[1]:
            raise UsageError("every chunk of a stream must have the same number of channels")
        sound = chunk if self._rest is None else np.concatenate([self._rest, chunk])
        piece = self._rate // PIECES
        whole = len(sound) // piece * piece
        self._rest = sound[whole:]
        for at in range(0, whole, piece):
            yield from self._convert(sound[at : at + piece])

    def finish(self) -> Iterator[Channels]:
        if self._rest is not None and len(self._rest):
            yield from self._convert(self._rest)
        yield from map(_array, self._resampler.resample(None))

    def _convert(self, piece: Channels) -> Iterable[Channels]:
        if self._rate == SAMPLE_RATE:
            return [_finite(piece)]
        return map(_array, self._resampler.resample(_frame(piece, self._rate)))


def read_raw(source: str, sample_rate: int) -> Generator[Channels, None, None]:
    """Headerless 16-bit mono sound, from a file or a pipe, as soon as it is there."""
    resampler, data = Resampler(sample_rate), b""
    try:
        with open(0 if source == STDIN else source, "rb", 0, closefd=source != STDIN) as file:
            while more := file.read(1 << 16):
                data = data[len(data) // 2 * 2 :] + more
                samples = np.frombuffer(data, "<i2", len(data) // 2)[:, None]
                yield from resampler.feed(samples / np.float32(2**15))
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None
    yield from resampler.finish()


def as_pcm(wave: Samples) -> bytes:
    return (wave * 2**15).clip(-(2**15), 2**15 - 1).astype("<i2").tobytes()


def until(stop: Event, blocks: Iterable[Channels]) -> Iterator[Channels]:
    """Read by a thread of its own, so that `stop` ends a silent pipe too."""
    queue: Queue[Channels | Exception | None] = Queue(maxsize=64)

    def fill() -> None:
        try:
            for block in blocks:
                queue.put(block)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    Thread(target=fill, daemon=True).start()
    while not stop.is_set():
        try:
            item = queue.get(timeout=0.1)
        except Empty:
            continue
        if item is None:
            return
        if isinstance(item, Exception):
            raise item
        yield item


def write(
    wave: Samples, file: Path | BinaryIO, format: str, codec: str, rate: int = SAMPLE_RATE
) -> None:
    """`format` and `codec` are FFmpeg's names."""
    with av.open(file, "w", format) as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        container.mux([*stream.encode(_frame(wave, SAMPLE_RATE)), *stream.encode()])


def measure(path: Path, track: TrackChoice = None) -> float:
    """Seconds of sound in a file, found by decoding only its end. A cut-off file is an error."""
    with open_track(path, track) as opened:
        estimate, end = opened.estimated_seconds, 0.0
        for frame in opened.frames(max(estimate - 0.5, 0.0)):
            end = (opened.time(frame) or 0.0) + frame.samples / frame.sample_rate
        if opened.is_cut_off(end):
            raise InputError(f"{path}: the file is cut off: it holds less than its header says")
    if end < estimate - SLACK:  # the estimate was too high, so the end was never reached
        with open_track(path, track) as opened:
            return sum(map(len, _blocks(opened))) / SAMPLE_RATE
    return end


def boost_quiet(wave: Samples) -> Samples:
    """Raises a very faint recording, such as 16-bit values in a 32-bit file, to a usable level."""
    peak = np.abs(wave).max(initial=0)
    return wave / (10 * peak) if 0 < peak < FAINT else wave


def mixed(blocks: Iterable[Channels]) -> Iterator[Samples]:
    return map(Mixer(), blocks)


def levels(sound: NDArray[np.float32]) -> NDArray[np.float32]:
    """(samples, ...) -> (whole frames, ...), in dB. An offset or a hum hardly enters."""
    frames = sound[: len(sound) // FRAME * FRAME].reshape(-1, FRAME, *sound.shape[1:])
    return 10 * np.log10(np.square(np.diff(frames, axis=1)).mean(axis=1) + np.float32(1e-20))


def _blocks(track: Track, start: float = 0.0) -> Iterator[Channels]:
    frames = track.frames(start)
    if not start:
        size = SAMPLE_RATE // PIECES if track.source == STDIN else BLOCK
        yield from _resample(_with_gaps(track, frames, 0.0), size)
    elif first := next(frames, None):
        landed = track.time(first) or 0.0
        early = round((start - landed) * SAMPLE_RATE)
        for block in _resample(_with_gaps(track, chain([first], frames), landed)):
            yield block[max(early, 0) :]
            early -= len(block)


def _with_gaps(
    track: Track, frames: Iterable[av.AudioFrame], expected: float
) -> Iterator[av.AudioFrame]:
    """Silence stands in where the sound starts late or drops out, so later times stay right."""
    origin = track.origin
    for frame in frames:
        now = expected if frame.time is None else frame.time - origin
        if 0.1 < now - expected < LONGEST_GAP:
            for left in range(round((now - expected) * SAMPLE_RATE), 0, -SAMPLE_RATE):
                yield _frame(np.zeros(min(left, SAMPLE_RATE)), SAMPLE_RATE)
        expected = now + frame.samples / frame.sample_rate
        yield frame


def _resample(frames: Iterable[av.AudioFrame], size: int = BLOCK) -> Iterator[Channels]:
    # A broadcast, or two files joined end to end, can change format on the way.
    for kind, alike in groupby(frames, lambda f: (f.sample_rate, f.layout.name, f.format.name)):
        if kind in NO_RESAMPLING:
            yield from map(_from_pcm, alike)
            continue
        resampler = av.AudioResampler("flt", None, SAMPLE_RATE, size)
        for frame in alike:
            frame.pts = None
            yield from map(_array, resampler.resample(frame))
        yield from map(_array, resampler.resample(None))


def _array(frame: av.AudioFrame) -> Channels:
    """Of a frame of interleaved floats. `to_ndarray` would take as long as decoding it did."""
    plane: Any = frame.planes[0]
    samples = np.frombuffer(plane, np.float32, frame.samples * frame.layout.nb_channels)
    return _finite(samples.reshape(frame.samples, -1))


def _from_pcm(frame: av.AudioFrame) -> Channels:
    plane: Any = frame.planes[0]
    samples = np.frombuffer(plane, np.int16, frame.samples)
    return np.divide(samples[:, None], 2**15, dtype=np.float32)


def _finite(x: Channels) -> Channels:
    return x if np.isfinite(x).all() else np.where(np.isfinite(x), x, 0)


class Mixer:
    """Mixes channels to one, so that none is lost and none cancels another.

    FFmpeg's own mix drops the fourth of six, which it takes for a subwoofer.
    """

    def __init__(self) -> None:
        self.covariance: Any = 0.0

    def __call__(self, x: Channels) -> Samples:
        if x.shape[1] == 1:
            return x[:, 0]
        if np.shape(self.covariance) != (x.shape[1],) * 2:
            self.covariance = 0.0
        changes = np.diff(x, axis=0)  # which an offset or a hum hardly enters
        self.covariance = c = COVARIANCE_DECAY * self.covariance + (changes.T @ changes).astype(
            np.float64
        )
        signs = np.zeros(len(c), np.float32)
        for channel in range(len(c)):  # each against the sum of those before it
            spread = np.sqrt(abs(signs @ c @ signs) * c[channel, channel])
            signs[channel] = -1 if signs @ c[channel] < OPPOSED * spread else 1
        return np.asarray(x @ signs / len(c), np.float32)


def _scale(array: NDArray[Any]) -> tuple[float, float]:
    """The values of silence and of full scale. The type cannot tell: a list becomes int64."""
    if array.dtype.kind == "f" or not array.size:
        return 0.0, 1.0
    low, high = int(array.min()), int(array.max())
    zero = float(array.mean()) if low >= 0 else 0.0  # unsigned samples swing about their middle
    return zero, 2.0 ** max(15, (max(high, -low) - 1).bit_length())


def _frame(array: NDArray[Any], rate: int) -> av.AudioFrame:
    """From (samples,) or (samples, channels)."""
    layout = "mono" if array.size == len(array) else f"{array.shape[1]} channels"
    interleaved = np.ascontiguousarray(array, np.float32).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(interleaved, format="flt", layout=layout)
    frame.sample_rate = rate
    return frame
