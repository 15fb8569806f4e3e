"""Written text as what is spoken, with a mark and a letter case for each word."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from asr.text.normalise import TAG, normalise

NO_MARK, COMMA, FULL_STOP, QUESTION = range(4)  # after a word
LOWER, TITLE, UPPER = range(3)
UNKNOWN_CASE = -1  # where a capital says nothing about the word, as at a sentence's start

SIGNS = {
    **dict.fromkeys(",:—–،，、", COMMA),
    **dict.fromkeys(".!;…。！।۔։።", FULL_STOP),
    **dict.fromkeys("?؟？", QUESTION),
}
_ABBREVIATION = re.compile(r"\W*((\w\.)*[A-Z]|(\w\.)+\w|Mr?s?|Dr|St|Prof|Mt|Gen|Rev|Capt|No|vs)\.")
_TOKEN = re.compile(r"[^\s—]+—?")


class Label(NamedTuple):
    word: str  # normalised
    mark: int
    case: int
    spelling: str  # as it was written, if that is the same word in another case
    sign: str  # the character of its mark


def label(passage: str, language: str) -> Iterator[Label]:
    """Of the marks that have no label, colons and dashes count as commas, the rest as stops."""
    tokens: list[str] = []
    for token in _TOKEN.findall(TAG.sub(" ", passage).replace("--", "—").replace("_", "")):
        if tokens and not _read(token, language)[0]:  # a mark that stands alone
            tokens[-1] += token
        else:
            tokens.append(token)
    opens = True
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        words, sign, is_abbreviation = _read(token, language)
        mark = SIGNS.get(sign, NO_MARK)
        if sign == ";" and following[:1].islower():
            mark = COMMA
        elif mark >= FULL_STOP and following and (is_abbreviation or following[0].islower()):
            mark = NO_MARK if is_abbreviation else COMMA
        for at, word in enumerate(words, 1):
            if opens and word.case == TITLE:
                word = word._replace(case=UNKNOWN_CASE)
            yield word._replace(mark=mark, sign=sign) if mark and at == len(words) else word
            opens = False
        opens = mark >= FULL_STOP or following[:1] in '"“' or sign == ":"


def ends_sentence(written: str) -> bool:
    is_abbreviation = _ABBREVIATION.fullmatch(written) and not re.fullmatch(
        r"No\.|I\.|.*\d\.", written
    )
    return SIGNS.get(last_sign(written), NO_MARK) >= FULL_STOP and not is_abbreviation


def last_sign(written: str) -> str:
    """The strongest of the marks that a token ends with, or none."""
    tail = re.search(r"\W*$", written[-6:])
    assert tail
    return max((c for c in tail[0] if c in SIGNS), key=SIGNS.__getitem__, default="")


@lru_cache(1 << 19)
def _read(token: str, language: str) -> tuple[tuple[Label, ...], str, bool]:
    spellings = {
        each.lower(): each for each in re.findall(r"\w+(?:'\w+)*", token.replace("’", "'"))
    }
    words = []
    for word in normalise(token, language).split():
        spelling = spellings.get(word, word)
        case = LOWER if spelling == word else UPPER if spelling[1:].isupper() else TITLE
        if word not in spellings and token.istitle() and token.rstrip(".").isalpha():
            case = TITLE  # Mr.
        words.append(Label(word, NO_MARK, case, spelling, ""))
    return tuple(words), last_sign(token), bool(_ABBREVIATION.fullmatch(token))
