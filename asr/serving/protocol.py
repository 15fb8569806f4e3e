"""OpenAI's transcription API: the fields of a request, and the body of each response format."""

import math
import re
import zlib
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from fastapi.responses import JSONResponse, PlainTextResponse, Response
from starlette.datastructures import FormData, UploadFile

from asr.media import Upload
from asr.output.formats import SUBTITLES, render
from asr.serving.errors import APIError
from asr.text.normalise import normalise, same_language
from asr.transcript import Segment, Transcript

FORMATS = ("json", "text", "verbose_json", *SUBTITLES)
LONGEST_PROMPT = 2000  # characters
LONGEST_NAME = 4  # words; a longer piece of a prompt is prose, and each of its words counts alone
_BETWEEN_NAMES = re.compile(r"[;!?\r\n]|[.:](?!\S)|,(?!\d)")


@dataclass(frozen=True)
class TranscriptionRequest:
    """What a client asks for."""

    upload: Upload
    format: str
    granularities: list[str]
    hotwords: tuple[str, ...]


def read_request(form: FormData, language: str) -> TranscriptionRequest:
    """`language` is the model's. Fields that mean nothing here, like `model`, are passed over."""

    def values(name: str, *allowed: str) -> list[str]:
        given = [*form.getlist(name), *form.getlist(f"{name}[]")]
        found = [value.strip() for value in given if isinstance(value, str) and value.strip()]
        if allowed and not {value.lower() for value in found} <= set(allowed):
            raise APIError(400, "invalid_value", f"{name} must be {' or '.join(allowed)}", name)
        return [value.lower() for value in found] if allowed else found

    if not isinstance(file := form.get("file"), UploadFile):
        message = "send the audio as a file named `file` in multipart/form-data"
        raise APIError(400, "missing_required_parameter", message, "file")
    values("stream", "false")
    for name in ("language", "languages"):
        if (codes := values(name)) and not any(same_language(c, language) for c in codes):
            message = f"this model knows only the language {language}"
            raise APIError(400, "unsupported_language", message, name)
    format = [*values("response_format", *FORMATS), "json"][0]
    granularities = values("timestamp_granularities", "segment", "word")
    hotwords = _hotwords("\n".join([*values("prompt"), *values("keywords")]), language)
    return TranscriptionRequest(Upload(file.file), format, granularities or ["segment"], hotwords)


def respond(transcript: Transcript, request: TranscriptionRequest, language: str) -> Response:
    if request.format == "text":
        return PlainTextResponse(render(transcript, "", "txt"))
    if request.format in SUBTITLES:
        media_type = "text/vtt" if request.format == "vtt" else "text/plain"
        return Response(render(transcript, "", request.format), media_type=media_type)
    body: dict[str, Any] = {"text": transcript.text}
    if request.format == "verbose_json":
        body |= {"task": "transcribe", "language": language, "duration": transcript.duration}
        if "segment" in request.granularities:
            body["segments"] = [_segment(*each) for each in enumerate(transcript.segments)]
        if "word" in request.granularities:
            body["words"] = [asdict(word) for word in transcript.words]
    return JSONResponse(body)


def _hotwords(prompt: str, language: str) -> tuple[str, ...]:
    if len(prompt) > LONGEST_PROMPT:
        message = f"the prompt is longer than the limit of {LONGEST_PROMPT} characters"
        raise APIError(400, "string_above_max_length", message, "prompt")
    found: list[str] = []
    for piece in _BETWEEN_NAMES.split(prompt):
        words = normalise(piece, language).split()
        found += [" ".join(words)] if 0 < len(words) <= LONGEST_NAME else words
    return tuple(found)


def _segment(number: int, segment: Segment) -> dict[str, Any]:
    text = segment.text.encode()
    return {
        "id": number,
        "start": segment.words[0].start,
        "end": segment.words[-1].end,
        "text": segment.text,
        "avg_logprob": fmean(math.log(max(word.confidence, 1e-3)) for word in segment.words),
        "compression_ratio": len(text) / len(zlib.compress(text)),
        # Clients require these, which describe Whisper's decoder and have no counterpart in ours.
        "seek": 0,
        "tokens": [],
        "temperature": 0.0,
        "no_speech_prob": 0.0,
    }
