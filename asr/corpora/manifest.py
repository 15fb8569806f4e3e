"""NeMo-style manifests: one JSON object a line."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asr.corpora.utterance import Utterance, parse_seconds
from asr.errors import InputError
from asr.files import read_lines


def read_manifest(path: Path, needs_text: bool = True) -> Iterator[Utterance]:
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                yield _utterance(json.loads(line), needs_text)
            except json.JSONDecodeError as error:
                cause = f"not one JSON object a line ({error.msg.lower()})"
                raise InputError(f"{path}:{number}: {cause}") from None
            except ValueError as error:
                raise InputError(f"{path}:{number}: {error}") from None


def _utterance(entry: Any, needs_text: bool) -> Utterance:
    if not isinstance(entry, dict):
        raise ValueError("not one JSON object a line")
    entry = {key.strip().lower(): value for key, value in entry.items()}
    if not needs_text and entry.get("text") is None:
        entry["text"] = ""
    for key in ("audio_filepath", "text"):
        if not isinstance(entry.get(key), str):
            raise ValueError(f'"{key}" is missing, or is not a string')
    speaker = entry.get("speaker")
    return Utterance(
        path=entry["audio_filepath"],
        text=entry["text"],
        duration=parse_seconds(entry.get("duration"), "duration") or None,
        offset=parse_seconds(entry.get("offset"), "offset"),
        speaker=None if speaker is None else str(speaker),
        track=track if type(track := entry.get("track")) is int else None,
    )


def manifest_entry(utterance: Utterance) -> dict[str, object]:
    """With an absolute path, so that it may be saved anywhere."""
    entry = {
        "audio_filepath": os.path.abspath(utterance.path),
        "offset": utterance.offset,
        "duration": utterance.duration,
        "text": utterance.text,
        "speaker": utterance.speaker,
        "track": utterance.track if isinstance(utterance.track, int) else None,
    }
    return {key: value for key, value in entry.items() if value is not None}
