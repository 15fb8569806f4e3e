"""Any file that FFmpeg reads, as blocks of 16 kHz mono float32 samples."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from asr.config import SAMPLE_RATE
from asr.errors import InputError, UsageError
from asr.files import files_below

Samples = NDArray[np.float32]

STDIN = "-"
BLOCK = SAMPLE_RATE // 4  # samples that a reader gathers before it hands them on
LONGEST_GAP = 600  # seconds; a larger jump in the timestamps is a clock that was reset
_EXTENSIONS = (
    "3gp aac ac3 aif aifc aiff amr ape au avi caf flac flv m4a m4b m4v mka mkv mov mp2 mp3 mp4 "
    "mpeg mpg mts oga ogg ogv opus sph spx ts w64 wav wave webm wma wmv wv"
)
MEDIA_SUFFIXES = frozenset(f".{extension}" for extension in _EXTENSIONS.split())
# FFmpeg's readers of those files. None of them is a playlist or a script, which names other files.
_SELF_CONTAINED = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,"
    "ogg,w64,wav,wv"
)

# PyAV 18, the last for Python 3.11, fails on a tag that is not UTF-8. Later ones lack the option.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Upload:
    """Bytes from a stranger. Reading them opens no other file or address, whatever they say."""

    file: BinaryIO

    def __str__(self) -> str:
        return "the upload"


Source = str | Path | Upload


def find_media(folder: Path) -> list[Path]:
    """Audio and video files anywhere below a folder, sorted; hidden ones are passed over."""
    return [path for path in files_below(folder) if path.suffix.lower() in MEDIA_SUFFIXES]


def read_blocks(source: Source, start: float = 0.0) -> Iterator[Samples]:
    """The first sound track of a file, or of standard input for "-", from `start` seconds on."""
    with _open(source) as container:
        frames = _decode(container, source, start)
        if not start:
            yield from _resample(_with_gaps(container, frames))
        elif first := next(frames, None):
            early = round((start - _time(container, first)) * SAMPLE_RATE)  # a seek lands early
            for block in _resample(
                _with_gaps(container, chain([first], frames), _time(container, first))
            ):
                yield block[max(early, 0) :]
                early -= len(block)


def read(source: Source, start: float = 0.0, seconds: float | None = None) -> Samples:
    """A whole recording, or `seconds` of it, in one array."""
    limit = sys.maxsize if seconds is None else round(seconds * SAMPLE_RATE)
    blocks, size = [np.zeros(0, np.float32)], 0
    for block in read_blocks(source, start):
        blocks.append(block)
        if (size := size + len(block)) >= limit:
            break
    return np.concatenate(blocks)[:limit]


def array_blocks(array: NDArray[Any], sample_rate: int) -> Iterator[Samples]:
    """The same blocks from (samples,) or (samples, channels), floats in [-1, 1] or integers."""
    array = np.asarray(array)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
        raise UsageError("audio must be an array of numbers: (samples,) or (samples, channels)")
    if array.ndim == 2 and array.shape[1] > max(len(array), 8):
        raise UsageError(f"audio of shape {array.shape} must be transposed to (samples, channels)")
    if sample_rate < 1000:
        raise UsageError(f"sample_rate is in hertz, and {sample_rate} is too low for speech")
    rate = int(sample_rate)

    return _resample(_mono(array[at : at + rate], rate) for at in range(0, len(array), rate))


def read_live() -> Iterator[Samples]:
    """Standard input, read by a thread of its own, so that Ctrl-C is heard in a silent pipe too."""
    queue: Queue[Samples | Exception | None] = Queue(maxsize=64)

    def fill() -> None:
        try:
            for block in read_blocks(STDIN):
                queue.put(block)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    Thread(target=fill, daemon=True).start()
    while (item := queue.get()) is not None:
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
        container.mux([*stream.encode(_mono(wave, SAMPLE_RATE)), *stream.encode()])


def declared_seconds(source: Source, *, guess: bool = True) -> float | None:
    """The length that a file's header states, or else FFmpeg's guess, which can be far out."""
    with _open(source) as container:
        return None if _is_guessed(container) and not guess else _declared(container)


def measure(path: Path) -> float:
    """Seconds of sound in a file, found by decoding only its end. A cut-off file is an error."""
    with _open(path) as container:
        declared = _declared(container) or 0.0
        end = 0.0
        for frame in _decode(container, path, max(declared - 0.5, 0.0)):
            end = _time(container, frame) + frame.samples / frame.sample_rate
        guessed = _is_guessed(container)
    if guessed and end < declared - 0.25:
        return sum(map(len, read_blocks(path))) / SAMPLE_RATE
    if end < declared - 0.25 or _is_cut_off_wav(path):
        raise InputError(f"{path}: the file is cut off: it holds less sound than its header says")
    return end


@contextmanager
def _open(source: Source) -> Iterator[InputContainer]:
    # With the protocol spelt out, a name such as "http:take 2.wav" is still only a file's name.
    piped = source == STDIN
    opened: str | BinaryIO = "pipe:0" if piped else f"file:{source}"
    options = {"protocol_whitelist": "pipe" if piped else "file"}
    options["max_probe_packets"] = "4"  # or searching a WAV for hidden DTS outlasts decoding it
    if piped:  # by default FFmpeg would listen to five seconds of a live stream before it starts
        options |= {"probesize": "4096", "analyzeduration": "100000"}
    if isinstance(source, Upload):
        opened = source.file
        opened.seek(0)
        options |= {"protocol_whitelist": "none", "format_whitelist": _SELF_CONTAINED}
    try:
        with av.open(opened, "r", options=options, **_ANY_TAGS) as container:
            if not container.streams.audio:
                raise InputError(f"{source}: there is no sound track")
            if not container.streams.audio[0].codec_context:
                raise InputError(f"{source}: the sound track is protected, or in an unknown codec")
            yield container
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None
    except av.FFmpegError:
        where = " from a pipe" if piped else ""
        raise InputError(f"{source}: not audio or video that FFmpeg can read{where}") from None


def _declared(container: InputContainer) -> float | None:
    stream = container.streams.audio[0]
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None


def _is_guessed(container: InputContainer) -> bool:
    """FFmpeg's length may come from the bit rate, or be that of a video's pictures."""
    return container.format.name in ("mp3", "aac") or bool(
        container.streams.video and not container.streams.audio[0].duration
    )


def _time(container: InputContainer, frame: av.AudioFrame) -> float:
    return (frame.time or 0.0) - _origin(container)


def _origin(container: InputContainer) -> float:
    return (container.start_time or 0) / av.time_base


def _with_gaps(
    container: InputContainer, frames: Iterable[av.AudioFrame], expected: float = 0.0
) -> Iterator[av.AudioFrame]:
    """Silence stands in where the sound starts late or drops out, so later times stay right."""
    origin = _origin(container)
    for frame in frames:
        now = expected if frame.time is None else frame.time - origin
        if 0.1 < now - expected < LONGEST_GAP:
            for left in range(round((now - expected) * SAMPLE_RATE), 0, -SAMPLE_RATE):
                yield _mono(np.zeros(min(left, SAMPLE_RATE)), SAMPLE_RATE)
        expected = now + frame.samples / frame.sample_rate
        yield frame


def _decode(container: InputContainer, source: Source, start: float) -> Iterator[av.AudioFrame]:
    stream = container.streams.audio[0]
    stream.codec_context.thread_count = 1
    if start > 0.5 and stream.time_base:
        try:  # early, because a lossy decoder needs a few frames to settle
            container.seek(
                int((_origin(container) + start - 0.5) / stream.time_base), stream=stream
            )
        except av.FFmpegError:
            return  # there is no sound that far in
    good = damaged = 0
    try:
        for packet in container.demux(stream):
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                damaged += 1
            else:
                good += len(frames)
                yield from frames
    except av.InvalidDataError:
        damaged += 1
    if damaged > good:
        hint = ", or its format cannot be read from a pipe" if source == STDIN else ""
        raise InputError(f"{source}: the sound track is damaged{hint}")
    if damaged:
        log.warning("%s: skipped %d damaged audio packets", source, damaged)


def _resample(frames: Iterable[av.AudioFrame]) -> Iterator[Samples]:
    resampler, shape = None, None
    for frame in frames:
        if (channels := frame.layout.nb_channels) > 8 and frame.format.is_packed:
            # FFmpeg knows no downmix for most microphone arrays.
            frame = _mono(frame.to_ndarray().reshape(-1, channels), frame.sample_rate)
        # A broadcast, or two files joined end to end, can change format on the way.
        if (new := (frame.sample_rate, frame.layout.name, frame.format.name)) != shape:
            if resampler:
                yield from map(_samples, resampler.resample(None))
            resampler, shape = av.AudioResampler("flt", "mono", SAMPLE_RATE, BLOCK), new
        assert resampler
        frame.pts = None
        yield from map(_samples, resampler.resample(frame))
    if resampler:
        yield from map(_samples, resampler.resample(None))


def _mono(array: NDArray[Any], rate: int) -> av.AudioFrame:
    piece = array.astype(np.float32)
    if array.dtype.kind != "f":
        piece = piece / 2.0 ** (8 * min(array.itemsize, 4) - 1) - (array.dtype.kind == "u")
    mono = piece.reshape(len(piece), -1).mean(axis=1)
    frame = av.AudioFrame.from_ndarray(mono[None], format="flt", layout="mono")
    frame.sample_rate = rate
    return frame


def _samples(frame: av.AudioFrame) -> Samples:
    samples = np.asarray(frame.to_ndarray()[0], np.float32)
    return samples if np.isfinite(samples).all() else np.where(np.isfinite(samples), samples, 0)


def _is_cut_off_wav(path: Path) -> bool:
    """FFmpeg takes a WAV file's length from its size on disk, and so misses that it was cut."""
    with open(path, "rb") as file:
        header = file.read(8)
    promised = int.from_bytes(header[4:], "little")
    unknown = promised >= 0x7FFF0000  # what programs write when they cannot seek back
    return header[:4] == b"RIFF" and not unknown and promised > path.stat().st_size + 1024
