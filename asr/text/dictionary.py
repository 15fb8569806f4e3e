"""CMUdict: how English words are pronounced, as indices into `PHONES`."""

from functools import cache
from pathlib import Path

from asr.files import read_lines
from asr.text.units import PHONES

Pronunciation = bytes  # one byte a phone


@cache
def cmudict() -> dict[str, list[Pronunciation]]:
    """Each word's pronunciations, the usual one first."""
    index = {phone: i for i, phone in enumerate(PHONES)}
    entries: dict[str, list[Pronunciation]] = {}
    for line in read_lines(Path(__file__).with_name("cmudict.txt.gz")):
        word, *phones = line.split()
        entries.setdefault(word, []).append(bytes(map(index.__getitem__, phones)))
    return entries
