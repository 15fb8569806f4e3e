"""A transcript as the text of each output format."""

import json
from dataclasses import asdict

from asr.output.paragraphs import paragraphs, speaker
from asr.output.subtitles import srt, vtt
from asr.transcript import Segment, Transcript, Word

SUBTITLES = {"srt": srt, "vtt": vtt}
FORMATS = ("txt", "json", *SUBTITLES)


def render(transcript: Transcript, path: str, format: str) -> str:
    if format in SUBTITLES:
        return "".join(SUBTITLES[format](transcript.segments))
    if format == "txt":
        return (
            "\n\n".join(speaker(p.channel) + p.text for p in paragraphs(transcript.segments)) + "\n"
        )
    entry = {"path": path, "duration": round(transcript.duration, 3), "text": transcript.text}
    segments = [segment_entry(segment) for segment in transcript.segments]
    words = [word for segment in transcript.segments for word in word_entries(segment)]
    return json_line(entry | {"segments": segments, "words": words})


def one_line(transcript: Transcript) -> str:
    return render(transcript, "", "txt").replace("\n\n", " ").rstrip("\n")


def segment_entry(segment: Segment) -> dict[str, object]:
    tags = {} if segment.tags is None else {"tags": segment.tags}
    return _timed(segment) | {"text": segment.text} | _channel(segment) | tags


def word_entries(segment: Segment) -> list[dict[str, object]]:
    return [asdict(word) | _timed(word) | _channel(segment) for word in segment.words]


def _timed(part: Segment | Word) -> dict[str, object]:
    return {"start": round(part.start, 3), "end": round(part.end, 3)}


def _channel(segment: Segment) -> dict[str, object]:
    return {"channel": segment.channel} if segment.channel else {}


def json_line(entry: dict[str, object]) -> str:
    # A file name that is not valid Unicode keeps its bytes as JSON escapes.
    return json.dumps(entry, ensure_ascii=False).encode(errors="backslashreplace").decode() + "\n"
