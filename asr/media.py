"""Audio and video files: finding them, choosing a sound track, and decoding it with FFmpeg."""

import io
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from asr.errors import InputError, UsageError
from asr.files import files_below

STDIN = "-"
_EXTENSIONS = (
    "3g2 3ga 3gp 3gp2 3gpp aac ac3 adts aif aifc aiff amr ape asf au avi awb bwf caf dss dts eac3 "
    "ec3 f4v flac flv gsm m2ts m2a m4a m4b m4r m4v mka mkv mov mp2 mp3 mp4 mpc mpeg mpg mpga mts "
    "mxf oga ogg ogv oma opus qcp qt qta ra rf64 rm rmvb snd sph spx ts tta vob voc w64 wav wave "
    "weba webm wma wmv wv"
)
MEDIA_SUFFIXES = frozenset(f".{extension}" for extension in _EXTENSIONS.split())
# FFmpeg's readers of the usual files. None is a playlist or a script, which names other files.
_SELF_CONTAINED = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,"
    "ogg,w64,wav,wv"
)
# PyAV 18, the last for Python 3.11, fails on a tag that is not UTF-8. Later ones lack the option.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}
SLACK = 0.25  # seconds by which a header's length may be out, for the padding of lossy codecs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Upload:
    """Bytes from a stranger. Reading them opens no other file or address, whatever they say."""

    file: BinaryIO
    name: str = "the upload"

    def __str__(self) -> str:
        return self.name


Source = str | Path | Upload
TrackChoice = int | str | None  # a number from 1, or the code of the language to prefer


def as_source(audio: Any) -> Source | None:
    """Of a path, a file's bytes or an open file; None of anything else."""
    if isinstance(audio, str | os.PathLike):
        return Path(audio)
    if isinstance(audio, io.TextIOBase):
        raise UsageError('the file is open as text; open it with "rb"')
    if isinstance(audio, bytes | bytearray):
        return Upload(io.BytesIO(audio), "the bytes")
    if not hasattr(audio, "read"):
        return None
    is_whole = getattr(audio, "seekable", bool)() and audio.tell() == 0
    file = audio if is_whole else io.BytesIO(audio.read())
    return Upload(file, str(getattr(audio, "name", "the file")))


def is_media(path: Path) -> bool:
    return path.suffix.lower() in MEDIA_SUFFIXES


def find_media(folder: Path) -> list[Path]:
    """Audio and video files anywhere below a folder, sorted; hidden ones are passed over."""
    return list(filter(is_media, files_below(folder)))


@dataclass(frozen=True)
class Track:
    """One sound track of an open file. Times are seconds from the start of the file."""

    source: Source
    container: InputContainer
    stream: av.AudioStream
    missing_bytes: int  # of sound that a WAV header promises and the file lacks

    @property
    def origin(self) -> float:
        return (self.container.start_time or 0) / av.time_base

    @property
    def estimated_seconds(self) -> float:
        """FFmpeg's figure, which may come from the bit rate, or be that of a video's pictures."""
        if self.stream.duration and self.stream.time_base:
            return float(self.stream.duration * self.stream.time_base)
        return (self.container.duration or 0) / av.time_base

    @property
    def stated_seconds(self) -> float | None:
        """The length of this track, if the header states it."""
        format, stream = self.container.format.name, self.stream
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", stream.metadata.get("DURATION", "")):
            return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) - self.origin  # Matroska
        # The one MP3 header that holds the length also holds the encoder's delay.
        by_bit_rate = format in ("aac", "ac3", "eac3", "amr") or (
            format == "mp3" and not stream.start_time
        )
        by_others = not stream.duration and len(self.container.streams) > 1
        return None if by_bit_rate or by_others else self.estimated_seconds

    def is_cut_off(self, end: float) -> bool:
        """Whether the header promises sound after `end`, where it ran out."""
        return self.missing_bytes > 1024 or end < (self.stated_seconds or 0.0) - SLACK

    def time(self, frame: av.AudioFrame) -> float | None:
        return None if frame.time is None else frame.time - self.origin

    def frames(self, start: float = 0.0) -> Iterator[av.AudioFrame]:
        """From a little before `start`, because a lossy decoder needs a few frames to settle."""
        stream = self.stream
        stream.codec_context.thread_count = 1
        if start > 0.5 and stream.time_base:
            try:
                place = int((self.origin + start - 0.5) / stream.time_base)
                self.container.seek(place, stream=stream)
            except av.FFmpegError:
                return  # there is no sound that far in
        good = damaged = 0
        try:
            for packet in self.container.demux(stream):
                try:
                    frames = stream.decode(packet)
                except av.FFmpegError:
                    damaged += 1
                else:
                    good += len(frames)
                    yield from frames
        except av.InvalidDataError:
            damaged += 1
        # FFmpeg falls back on the extension, and so opens some files that have no header at all.
        if damaged > good or not (good or stream.codec_context.sample_rate):
            hint = ", or its format cannot be read from a pipe" if self.source == STDIN else ""
            raise InputError(f"{self.source}: the sound track is damaged{hint}")
        if damaged:
            log.warning("%s: skipped %d damaged audio packets", self.source, damaged)


@contextmanager
def open_track(source: Source, choice: TrackChoice = None) -> Iterator[Track]:
    """Standard input for "-". Whatever goes wrong in the block's reading is an InputError."""
    # With the protocol spelt out, a name such as "http:take 2.wav" is still only a file's name.
    piped = source == STDIN
    opened: str | BinaryIO = "pipe:0" if piped else f"file:{source}"
    options = {"protocol_whitelist": "pipe" if piped else "file"}
    options["max_probe_packets"] = "4"  # or searching a WAV for hidden DTS outlasts decoding it
    if piped:  # by default FFmpeg would listen to five seconds of a live stream before it starts
        options |= {"probesize": "4096", "analyzeduration": "100000"}
    if isinstance(source, Upload):
        opened = source.file
        options |= {"protocol_whitelist": "none", "format_whitelist": _SELF_CONTAINED}
    try:
        surplus = _surplus_bytes(source)
        if surplus is None or surplus > 0:
            options["ignore_length"] = "1"  # of a WAV header: read on to the end of the file
        with av.open(opened, "r", options=options, **_ANY_TAGS) as container:
            stream = _choose(container, source, choice)
            yield Track(source, container, stream, max(-(surplus or 0), 0))
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None
    except av.FFmpegError:
        where = " from a pipe" if piped else ""
        raise InputError(f"{source}: not audio or video that FFmpeg can read{where}") from None


def _choose(container: InputContainer, source: Source, choice: TrackChoice) -> av.AudioStream:
    """The track of that number; or one in that language, else the default one, else the first."""
    streams = container.streams.audio
    if not streams:
        raise InputError(f"{source}: there is no sound track")
    if isinstance(choice, int):
        if not 1 <= choice <= len(streams):
            raise InputError(f"{source}: there is no sound track {choice}; it has {len(streams)}")
        streams = streams[choice - 1 : choice]
    if not (readable := [stream for stream in streams if stream.codec_context]):
        raise InputError(f"{source}: the sound track is protected, or in an unknown codec")
    if len(readable) == 1:
        return readable[0]

    def fitness(stream: av.AudioStream) -> tuple[bool, bool]:
        in_language = isinstance(choice, str) and _language(stream.language) == _language(choice)
        return in_language, av.stream.Disposition.default in stream.disposition

    return max(readable, key=fitness)


def _language(tag: str | None) -> str | None:
    """Files use three-letter codes, of two kinds: "ger" and "deu" are both "de"."""
    import langcodes  # few files have several tracks

    return langcodes.get(tag).language if tag and langcodes.tag_is_valid(tag) else None


def _surplus_bytes(source: Source) -> int | None:
    """How much more sound a WAV file holds than its header says; None for a pipe, which hides it.

    A recorder that dies leaves more than the header says, and an interrupted copy leaves less.
    FFmpeg notices neither.
    """
    if not isinstance(source, Upload) and (source == STDIN or not os.path.isfile(source)):
        return None
    with nullcontext(source.file) if isinstance(source, Upload) else open(source, "rb") as file:
        try:
            if not (size := file.seek(0, os.SEEK_END)):
                raise InputError(f"{source}: the file is empty")
            file.seek(0)
            if not re.fullmatch(b"RIFF....WAVE", file.read(12), re.DOTALL):
                return 0
            name, length = b"", 0
            for _ in range(100):  # chunks, each a name and a length; "data" holds the sound
                file.seek(length + length % 2, os.SEEK_CUR)
                name, length = file.read(4), int.from_bytes(file.read(4), "little")
                if name == b"data":
                    break
            if name != b"data" or length in (0, 0xFFFFFFFF) or 0x7FFF0000 <= length <= 1 << 31:
                return 0  # what programs write when they cannot seek back, and FFmpeg knows
            surplus = size - file.seek(length, os.SEEK_CUR)
            return 0 if _is_metadata(file.read(9), surplus) else surplus
        finally:
            file.seek(0)


def _is_metadata(start: bytes, size: int) -> bool:
    """Whether these first of `size` bytes begin a tag or one more chunk, rather than sound."""
    if re.match(rb"\0?(ID3|TAG|APETAGEX)", start):
        return True
    chunk = re.match(rb"\0?(?!RIFF)[\w ]{4}(....)", start, re.DOTALL)
    return bool(chunk and int.from_bytes(chunk[1], "little") <= size)
