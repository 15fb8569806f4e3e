"""OpenAI's transcription API: the fields of a request, and the body of each response format."""

import json
import math
import re
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing
from dataclasses import asdict, dataclass
from functools import partial
from statistics import fmean
from tempfile import TemporaryFile
from typing import IO, Any, cast

from fastapi.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.datastructures import FormData, UploadFile

from asr.inference.channels import MODES
from asr.media import Upload
from asr.output.formats import SUBTITLES, one_line, render, segment_entry, word_entries
from asr.output.paragraphs import paragraphs, speaker
from asr.output.subtitles import Cue, in_order
from asr.serving.errors import APIError, error_body
from asr.text.normalise import normalise, same_language
from asr.transcript import Segment, Transcript

FORMATS = ("json", "text", "verbose_json", *SUBTITLES)
PAGE_FORMAT = "page"  # for our own page alone
LONGEST_PROMPT = 2000  # characters
LONGEST_NAME = 4  # words; a longer piece of a prompt is prose, and each of its words counts alone
_NOT_SHORT = r"(?<!\b[A-Z])(?<!\b(?:Dr|Mr|Ms|St))(?<!\bMrs)"  # a title or an initial ends nothing
_SENTENCE = re.compile(rf".+?(?:[!?]|{_NOT_SHORT}\.(?!\S)|$)", re.MULTILINE)
_BETWEEN_NAMES = re.compile(r";|:(?!\S)|,(?!\d)")


@dataclass(frozen=True)
class TranscriptionRequest:
    """What a client asks for."""

    upload: Upload
    format: str
    granularities: list[str]
    hotwords: tuple[str, ...]  # as they were typed
    prose: tuple[str, ...]  # a prompt's other words
    channels: str
    is_streamed: bool
    sound: IO[bytes] | None  # where to put what was heard, as WAV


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
    is_streamed = "true" in values("stream", "true", "false")
    for name in ("language", "languages"):
        if (codes := values(name)) and not any(same_language(c, language) for c in codes):
            message = f"this model knows only the language {language}"
            raise APIError(400, "unsupported_language", message, name)
    for_page = values("response_format") == [PAGE_FORMAT]
    format = PAGE_FORMAT if for_page else [*values("response_format", *FORMATS), "json"][0]
    if is_streamed and format not in ("json", "text"):
        raise APIError(400, "invalid_value", "stream needs the format json or text", "stream")
    return TranscriptionRequest(
        Upload(file.file),
        format,
        values("timestamp_granularities", "segment", "word") or ["segment"],
        *_hotwords("\n".join([*values("prompt"), *values("keywords")]), language),
        [*values("channels", *MODES), "auto"][0],
        is_streamed,
        TemporaryFile() if for_page else None,
    )


def respond(transcript: Transcript, request: TranscriptionRequest, language: str) -> Response:
    if request.sound:
        return _for_page(transcript, request.sound)
    if request.format == "text":
        return PlainTextResponse(render(transcript, "", "txt"))
    if request.format in SUBTITLES:
        media_type = "text/vtt" if request.format == "vtt" else "text/plain"
        return Response(render(transcript, "", request.format), media_type=media_type)
    usage = {"type": "duration", "seconds": math.ceil(transcript.duration)}
    body: dict[str, Any] = {"text": one_line(transcript), "usage": usage}
    if request.format == "verbose_json":
        body |= {"task": "transcribe", "language": language, "duration": transcript.duration}
        if "segment" in request.granularities:
            body["segments"] = [_segment(*each) for each in enumerate(transcript.segments)]
        if "word" in request.granularities:
            body["words"] = [word for each in transcript.segments for word in word_entries(each)]
    return JSONResponse(body)


async def events(first: Transcript, later: AsyncGenerator[Transcript, None]) -> AsyncIterator[str]:
    """Server-sent events: each piece of the text as it is settled, and then all of it."""
    text, transcript = "", cast(Transcript | None, first)
    async with aclosing(later):
        try:
            while transcript:
                if delta := one_line(transcript)[len(text) :]:
                    text += delta
                    yield _event({"type": "transcript.text.delta", "delta": delta})
                transcript = await anext(later, None)
        except APIError as error:
            yield _event(error_body(error))
        else:
            yield _event({"type": "transcript.text.done", "text": text})


def _event(body: dict[str, object]) -> str:
    return f"data: {json.dumps(body)}\n\n"


def _for_page(transcript: Transcript, sound: IO[bytes]) -> Response:
    """JSON, and then the sound: a browser cannot play every file, or seek in a fresh recording.

    Paragraphs and cues name their words by number, so that the page's edits reach them.
    """
    numbers = {id(word): number for number, word in enumerate(transcript.words)}

    def span(part: Segment | Cue) -> dict[str, object]:
        return {
            "first": numbers[id(part.words[0])],
            "count": len(part.words),
            "label": speaker(part.channel),
        }

    head = json.dumps(
        {
            "duration": transcript.duration,
            "words": [asdict(word) for word in transcript.words],
            "paragraphs": list(map(span, paragraphs(transcript.segments))),
            "cues": [
                span(c) | {"start": c.start, "end": c.end}
                for c in in_order(transcript.segments)
                if c.words
            ],
        }
    ).encode()

    def body() -> Iterator[bytes]:
        with sound:
            sound.seek(0)
            yield head
            yield from iter(partial(sound.read, 1 << 20), b"")

    return StreamingResponse(
        body(),
        headers={"X-Transcript-Bytes": str(len(head))},
        media_type="application/octet-stream",
    )


def _hotwords(prompt: str, language: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names, and the words of the prose between them. There, only a capital marks a name."""
    if len(prompt) > LONGEST_PROMPT:
        message = f"the prompt is longer than the limit of {LONGEST_PROMPT} characters"
        raise APIError(400, "string_above_max_length", message, "prompt")
    names: list[str] = []
    prose: list[str] = []
    for sentence in _SENTENCE.findall(prompt):
        for number, piece in enumerate(map(str.strip, _BETWEEN_NAMES.split(sentence))):
            words = normalise(piece, language).split()
            if len(words) > LONGEST_NAME:
                prose += words
                names += re.findall(r"(?<=\S )\w*[A-Z]\w+", piece)
            elif words and not number and sentence[-1] in ".!?" and piece[1:].islower():
                prose.append(" ".join(words))  # its capital only starts the sentence: "Well, ..."
            elif words:
                names.append(piece.rstrip(".!?") if piece.endswith(sentence[-2:]) else piece)
    return tuple(names), tuple(prose)


def _segment(number: int, segment: Segment) -> dict[str, Any]:
    text = segment.text.encode()
    return {
        "id": number,
        **segment_entry(segment),
        "avg_logprob": fmean(math.log(max(word.confidence, 1e-3)) for word in segment.words),
        "compression_ratio": len(text) / len(zlib.compress(text)),
        # Clients require these, which describe Whisper's decoder and have no counterpart in ours.
        "seek": 0,
        "tokens": [],
        "temperature": 0.0,
        "no_speech_prob": 0.0,
    }
