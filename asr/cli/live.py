"""Audio from a pipe: results are printed as they come, and Ctrl-C ends the audio."""

import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from threading import Event

from asr.audio import Channels, until
from asr.cli.batch import show
from asr.inference.chunks import REFRESH
from asr.inference.recognizer import Recognizer
from asr.media import STDIN
from asr.output.formats import SUBTITLES, json_line, segment_entry, word_entries
from asr.output.paragraphs import speaker
from asr.transcript import Segment


class Interruptible:
    """Blocks that end at the first Ctrl-C, so that the last words are not lost."""

    def __init__(self, blocks: Iterable[Channels]) -> None:
        self._blocks, self._stop = blocks, Event()

    def __iter__(self) -> Iterator[Channels]:
        def interrupt(*_: object) -> None:
            self._stop.set()
            signal.signal(signal.SIGINT, signal.default_int_handler)  # a second one stops at once

        signal.signal(signal.SIGINT, interrupt)
        return until(self._stop, self._blocks)

    @property
    def status(self) -> int:
        return 128 + signal.SIGINT if self._stop.is_set() else 0


def transcribe(
    recognizer: Recognizer, blocks: Iterable[Channels], format: str, channels: str
) -> int:
    stream, sound = recognizer.channel_stream(channels, live=True), Interruptible(blocks)
    is_watched = sys.stderr.isatty()

    def spoken() -> Iterator[Segment]:
        shown_at = 0.0
        try:
            for block in sound:
                if (segments := stream.feed(block)) and is_watched:
                    _provisional("")
                yield from segments
                if is_watched and stream.seconds >= shown_at + REFRESH - 1e-6:
                    _provisional(stream.partial)
                    shown_at = stream.seconds
        finally:
            if is_watched:
                _provisional("")
        yield from stream.finish()

    lines = (_line(segment, format) for segment in spoken())
    for text in SUBTITLES[format](spoken()) if format in SUBTITLES else lines:
        show(text)
    return sound.status


def _line(segment: Segment, format: str) -> str:
    if format == "txt":
        return f"{speaker(segment.channel)}{segment.text}\n"
    return json_line({"path": STDIN} | segment_entry(segment) | {"words": word_entries(segment)})


def _provisional(text: str) -> None:
    """Rewrites the terminal's last line, with as much of the text's end as fits."""
    width = shutil.get_terminal_size().columns - 1
    print(f"\r\x1b[K\x1b[2m{text[-width:]}\x1b[0m", end="", file=sys.stderr, flush=True)
