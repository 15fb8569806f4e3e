"""A transcript as the text of each output format."""

import json
from dataclasses import asdict

from asr.output.subtitles import srt, vtt
from asr.transcript import Transcript

SUBTITLES = {"srt": srt, "vtt": vtt}
FORMATS = ("txt", "json", *SUBTITLES)


def render(transcript: Transcript, path: str, format: str) -> str:
    if format in SUBTITLES:
        return "".join(SUBTITLES[format](transcript.segments))
    if format == "txt":
        return transcript.text + "\n"
    words = [
        asdict(word) | {"start": round(word.start, 3), "end": round(word.end, 3)}
        for word in transcript.words
    ]
    duration = round(transcript.duration, 3)
    return json_line({"path": path, "duration": duration, "text": transcript.text, "words": words})


def json_line(entry: dict[str, object]) -> str:
    # A file name that is not valid Unicode keeps its bytes as JSON escapes.
    return json.dumps(entry, ensure_ascii=False).encode(errors="backslashreplace").decode() + "\n"
