"""CSV and TSV tables with a header, and LJSpeech's `metadata.csv`, which has none."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from asr.corpora.utterance import Utterance, parse_seconds
from asr.errors import InputError
from asr.files import read_lines

SEPARATORS = "\t,;|"
PREAMBLE = 30  # lines in which the header is looked for, below any title
LONGEST_HEADER = 10_000  # characters
COLUMNS = {  # in lower case, without spaces and punctuation
    "audio": "path|file(name|path)?|audio(file)?(path)?|wav(path|filename)?",
    "text": "text|transcript(ion)?|sentence",
    "speaker": "speaker(id)?|clientid",
    "offset": "offset|start(time)?",
    "duration": "duration",
    "end": "end(time)?",
}


class Header(NamedTuple):
    line: int
    separator: str
    width: int
    columns: dict[str, int]


def read_table(path: Path) -> Iterator[Utterance]:
    if (header := _find_header(path)) is None:
        yield from _read_ljspeech(path)
        return
    for number, cells in _rows(path, header):
        try:
            row = _named(cells, header)
            file = row["audio"].replace("\\", "/")  # as Windows writes it
            offset, duration, end = (
                parse_seconds(row.get(name, "").replace(",", "."), name)
                for name in ("offset", "duration", "end")
            )
            if end is not None and (duration := end - (offset := offset or 0.0)) <= 0:
                raise ValueError("the clip must end after it starts")
            yield Utterance(file, row["text"], duration or None, offset, row.get("speaker") or None)
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None


def _find_header(path: Path) -> Header | None:
    for number, line in enumerate(islice(read_lines(path), PREAMBLE), 1):
        for separator in SEPARATORS:
            cells = next(
                csv.reader([line[:LONGEST_HEADER]], delimiter=separator, skipinitialspace=True)
            )
            names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
            found = {
                role: [at for at, n in enumerate(names) if re.fullmatch(known, n)]
                for role, known in COLUMNS.items()
            }
            if found["audio"] and found["text"]:
                for role, places in found.items():
                    if len(places) > 1:
                        both = " and ".join(cells[at].strip() for at in places)
                        raise InputError(
                            f"{path}:{number}: {both} could each be the {role}; rename one"
                        )
                width = 1 + max(at for at, name in enumerate(names) if name)
                return Header(
                    number, separator, width, {role: at[0] for role, at in found.items() if at}
                )
    return None


def _rows(path: Path, header: Header) -> Iterator[tuple[int, list[str]]]:
    # Common Voice's tab-separated sentences open quotes that they never close.
    quoted = header.separator in ",;"
    reader = csv.reader(
        (f"{line}\n" for line in islice(read_lines(path), header.line, None)),
        delimiter=header.separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    number = header.line + 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield number, cells if quoted else [_unquote(cell) for cell in cells]
            number = header.line + reader.line_num + 1
    except csv.Error:
        cause = 'a quote is not closed, or is not doubled ("") inside its cell'
        raise InputError(f"{path}:{number}: {cause}") from None


def _unquote(cell: str) -> str:
    is_quoted = re.fullmatch(r'"(?:[^"]|"")*"', cell)
    return cell[1:-1].replace('""', '"') if is_quoted else cell


def _named(cells: list[str], header: Header) -> dict[str, str]:
    if any(cells[header.width :]):
        raise ValueError(
            f"{len(cells)} cells under a header of {header.width}; "
            f"put quotes around a text that holds {header.separator!r}"
        )
    row = {role: cells[at] for role, at in header.columns.items() if at < len(cells)}
    if not row.get("audio") or "text" not in row:
        raise ValueError("the row lacks its audio file or its text")
    return row


def _read_ljspeech(path: Path) -> Iterator[Utterance]:
    """`id|text` or `id|text|text with the numbers spelt out`."""
    for number, line in enumerate(read_lines(path), 1):
        key, *texts = (cell.strip() for cell in line.split("|"))
        if not key and not any(texts):
            continue
        if not key or len(texts) not in (1, 2) or "".join(texts[1:]).isdigit():
            raise InputError(
                f"{path}:{number}: no header names a column of audio (path, file, audio) and one "
                "of text (text, transcript, sentence), and the line is not LJSpeech's id|text"
            )
        name = key if key.lower().endswith(".wav") else f"{key}.wav"
        yield Utterance(name, texts[-1] or texts[0])
