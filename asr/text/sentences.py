"""Text files as the passages that a language model learns from."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from asr.errors import InputError
from asr.files import files_below, require_rereadable
from asr.text.subtitle_text import spoken_lines

_PUNCTUATED = re.compile(r"[,;.!?]")
_ENDS_SENTENCE = re.compile(r"[.!?]\W*$")

log = logging.getLogger(__name__)


def find_texts(sources: Iterable[Path]) -> list[Path]:
    """Files as they are named, and the .txt and .txt.gz files anywhere below each folder."""
    files = []
    for source in sources:
        require_rereadable(source)
        found = [source]
        if source.is_dir():
            found = [p for p in files_below(source) if p.name.lower().endswith((".txt", ".txt.gz"))]
        if not found:
            raise InputError(f"{source}: no .txt file below it")
        files += found
    return files


def read_passages(path: Path) -> Iterator[str]:
    """Each line, except that prose which is wrapped in mid-sentence is joined up again.

    A passage may hold several sentences, as a spoken utterance does, so that the model also learns
    which words follow the end of one.
    """
    lines: list[str] = []
    damaged = 0
    for line in spoken_lines(path, errors="replace"):  # a stray byte in a library costs one word
        if "\0" in line:
            raise InputError(f"{path}: not UTF-8 text; save it as UTF-8")
        damaged += "\ufffd" in line
        lines.append(line)
        prose = len(lines) > 1 or _PUNCTUATED.search(line)
        if not (prose and line.strip()) or _ENDS_SENTENCE.search(line[-8:]):
            yield " ".join(lines)
            lines = []
    yield " ".join(lines)
    if damaged:
        log.warning("%s: lines with bytes that are not UTF-8, read as spaces: %d", path, damaged)
