"""Kaldi data folders: `wav.scp` and `text`, with `segments` and `utt2spk` if they are there."""

from collections.abc import Iterator
from pathlib import Path

from asr.corpora.utterance import Utterance, parse_seconds
from asr.errors import InputError
from asr.files import read_lines

Entries = dict[str, tuple[str, str]]  # id -> ("file:line", the rest of the line)


def read_kaldi(folder: Path) -> Iterator[Utterance]:
    recordings = _entries(folder / "wav.scp")
    for where, audio in recordings.values():
        if audio.endswith("|"):
            raise InputError(
                f"{where}: commands are never run; convert the audio and name the file"
            )
    segments = _entries(folder / "segments") if (folder / "segments").exists() else None
    speakers = _entries(folder / "utt2spk") if (folder / "utt2spk").exists() else {}

    for key, (where, text) in _entries(folder / "text").items():
        recording, offset, duration = key, None, None
        if segments is not None:
            if key not in segments:
                raise InputError(f"{where}: {key} is not in segments")
            where, segment = segments[key]
            recording, offset, duration = _segment(where, segment)
        if recording not in recordings:
            raise InputError(f"{where}: {recording} is not in wav.scp")
        path = recordings[recording][1]
        yield Utterance(path, text, duration, offset, speakers[key][1] if key in speakers else None)


def _entries(path: Path) -> Entries:
    entries: Entries = {}
    for number, line in enumerate(read_lines(path), 1):
        if fields := line.strip().split(maxsplit=1):
            if fields[0] in entries:
                raise InputError(f"{path}:{number}: {fields[0]} is listed twice")
            entries[fields[0]] = (f"{path}:{number}", "".join(fields[1:]))
    return entries


def _segment(where: str, segment: str) -> tuple[str, float, float | None]:
    try:
        recording, start, end = segment.split()[:3]
        offset = parse_seconds(start, "start") or 0.0
        if float(end) == -1:  # to the end of the recording
            return recording, offset, None
        if float(end) > offset:
            return recording, offset, float(end) - offset
    except ValueError:
        pass
    raise InputError(
        f"{where}: a segment is an id, a recording, a start and a later end in seconds"
    )
