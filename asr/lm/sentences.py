"""Text files to the token ids that an n-gram is estimated from."""

import logging
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

import numpy as np

from asr.errors import InputError
from asr.files import files_below, require_rereadable
from asr.lm.ngram import END, MARKERS, START, UNKNOWN, Ints
from asr.text.dictionary import cmudict
from asr.text.normalise import is_english, normalise
from asr.text.subtitles import spoken_lines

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


def tokenise(
    passages: Iterable[str], language: str, max_words: int, max_tokens: int
) -> tuple[Ints, list[str]]:
    """Ids from START to END for each passage, and their words. The rarest words become UNKNOWN."""
    ids: dict[str, int] = defaultdict(count(len(MARKERS)).__next__)
    stream = array("i")
    for passage in passages:
        if words := normalise(passage, language).split():
            stream.extend((START, *map(ids.__getitem__, words), END))
            if len(stream) > max_tokens:
                raise MemoryError
    tokens = np.frombuffer(stream, np.int32)
    words = [*MARKERS, *ids]

    rank = np.bincount(tokens, minlength=len(words)).astype(np.float64)
    if is_english(language):  # of two rare words, the one in the dictionary is less often a typo
        rank += [1.5 * (word in cmudict()) for word in words]
    rank[: len(MARKERS)] = np.inf
    kept = np.argsort(-rank, kind="stable")[: max_words + len(MARKERS)]
    renumbered = np.full(len(words), UNKNOWN, np.int32)
    renumbered[kept] = np.arange(len(kept))
    return renumbered[tokens], [words[index] for index in kept]
