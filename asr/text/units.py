"""The units that a CTC head predicts: letters or phones, after the blank and the word boundary."""

import operator
from collections.abc import Iterable, Sequence

BLANK = 0
BOUNDARY = 1
_RESERVED = ("<blank>", " ")

ENGLISH_LETTERS = (*_RESERVED, *"'abcdefghijklmnopqrstuvwxyz")
_ARPABET = (
    "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K "
    "L M N NG OW OY P R S SH T TH UH UW V W Y Z ZH"
)
PHONES = (*_RESERVED, *_ARPABET.split())


def alphabet_of(texts: Iterable[str]) -> tuple[str, ...]:
    """The units that spell these normalised texts."""
    letters: set[str] = set()
    for text in texts:
        letters.update(text)
    return (*_RESERVED, *sorted(letters - {" "}))


def frames_needed(units: Sequence[object]) -> int:
    """CTC gives each unit a frame, and needs a blank between two that are equal."""
    return len(units) + sum(map(operator.eq, units, units[1:]))
