"""ARPA files, the text format of KenLM, SRILM and LibriSpeech's own language models."""

import math
import re
from array import array
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from asr.errors import InputError
from asr.files import read_lines
from asr.lm.ngram import MARKERS, MAX_WORDS, UNKNOWN, Floats, Ints, Level, NGram, TrieBuilder, pack

ABSENT = -99.0  # ARPA's log10 of zero
PREAMBLE = 50  # lines in which \data\ is looked for

Lines = Iterator[tuple[int, str]]


def is_arpa(path: Path) -> bool:
    named = ".arpa" in path.name.lower()
    preamble = islice(read_lines(path, errors="replace"), PREAMBLE)
    return named or any(line.strip() == "\\data\\" for line in preamble)


def read_counts(path: Path) -> list[int]:
    """How many n-grams of each order the header promises."""
    return _header(path, _lines(path))


def read_arpa(path: Path) -> tuple[NGram, list[str]]:
    """The model and its words, spelt as in the file."""
    lines = _lines(path)
    counts = _header(path, lines)
    ids = {marker: index for index, marker in enumerate(MARKERS)}
    levels: list[Level] = []
    builder = TrieBuilder()
    for n, count in enumerate(counts, 1):
        rows, log_probs, backoffs = _section(path, lines, n, count, ids)
        unknown = (rows == UNKNOWN).any(axis=1)
        if unknown.sum() > 1:  # <unk> and <UNK> are one word, and the first of two rows is kept
            likeliest = np.argsort(-log_probs, kind="stable")
            rows, unknown = rows[likeliest], unknown[likeliest]
            log_probs, backoffs = log_probs[likeliest], backoffs[likeliest]
        try:
            order, context = builder.add(rows)
        except KeyError:
            raise InputError(
                f"{path}: a {n}-gram starts with words that are no {n - 1}-gram"
            ) from None
        if (~unknown[order]).sum() < (~unknown).sum():
            raise InputError(f"{path}: a {n}-gram is listed twice")
        levels.append(Level(context, rows[order, -1], log_probs[order], backoffs[order]))
        number, line = next(lines, (0, ""))
        expected = "\\end\\" if n == len(counts) else f"\\{n + 1}-grams:"
        if line != expected:
            where = f"{path}:{number}" if line else f"{path}: the file is cut off"
            raise InputError(f"{where}: {expected} should follow the {count:,} {n}-grams")
    return pack(levels), list(ids)


def _lines(path: Path) -> Lines:
    lines = enumerate(read_lines(path), 1)
    return ((n, text) for n, line in lines if (text := line.strip(" \t")))


def _header(path: Path, lines: Lines) -> list[int]:
    counts: list[int] = []
    if any(line == "\\data\\" for _, line in islice(lines, PREAMBLE)):
        for _, line in lines:
            if counts and line == "\\1-grams:":
                if counts[0] > MAX_WORDS - len(MARKERS):
                    raise InputError(f"{path}: more than {MAX_WORDS - len(MARKERS):,} words")
                return counts
            if not (match := re.fullmatch(rf"ngram\s+{len(counts) + 1}\s*=\s*(\d+)", line)):
                break
            counts.append(int(match[1]))
    raise InputError(f"{path}: not an ARPA file: its \\data\\ header is missing or incomplete")


def _section(
    path: Path, lines: Lines, n: int, count: int, ids: dict[str, int]
) -> tuple[Ints, Floats, Floats]:
    """One order's word ids (count, n), log-probabilities and back-offs. Unigrams fill `ids`."""
    words, numbers = array("i"), array("f")
    for number, line in islice(lines, count):
        line = line.replace("<UNK>", "<unk>")
        fields = line.split() if line.isascii() else re.split("[ \t]+", line)  # no other spaces
        try:
            if len(fields) - n not in (1, 2):
                raise ValueError
            numbers.extend((float(fields[0]), float(fields[-1]) if len(fields) > n + 1 else 0.0))
            if n == 1:
                ids.setdefault(fields[1], len(ids))
            words.extend(map(ids.__getitem__, fields[1 : n + 1]))
        except ValueError:
            raise InputError(f"{path}:{number}: not a {n}-gram: cut off or damaged") from None
        except KeyError as error:
            raise InputError(f"{path}:{number}: {error} is not among the 1-grams") from None
    if len(words) < n * count:
        raise InputError(f"{path}: the file is cut off after {len(words) // n:,} of its {n}-grams")
    if n == 1:
        for marker in set(range(len(MARKERS))).difference(words):
            words.append(marker)
            numbers.extend((ABSENT, 0.0))
    values = np.frombuffer(numbers, np.float32).reshape(-1, 2) * np.float32(math.log(10))
    if np.isnan(values).any():
        raise InputError(f"{path}: a {n}-gram's probability is not a number")
    return np.frombuffer(words, np.int32).reshape(-1, n), values[:, 0], values[:, 1]
