"""The one normalisation of text: for training, language models, references and hypotheses."""

import re
import unicodedata
from functools import cache

from num2words import num2words

VERSION = 1  # stored in each model folder, and reported with each score

_APOSTROPHES = str.maketrans(dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'"))
_FRACTIONS = re.compile("(?=[¼-¾⅐-⅞])")  # NFKC would join 1½ into 11/2
_LIGATURES = str.maketrans({"æ": "ae", "œ": "oe", "ß": "ss", "ø": "o", "ł": "l", "đ": "d"})
_SPOKEN = {"mr": "mister", "mrs": "missus", "dr": "doctor", "&": " and ", "%": " percent "}
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
_SHORTHAND = re.compile(r"\b(?:mrs?|dr)\b|[&%]")
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(
    r"(?P<currency>[$£€])?(?P<whole>\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
    r"(?:\.(?P<fraction>\d+)|(?P<suffix>st|nd|rd|th|'?s)\b)?"
    r"(?P<scale> (?:thousand|[mb]illion|trillion)\b)?"
)
_FULL_HOUR = re.compile(r"(?<=\d):00\b")
_LOOSE_APOSTROPHE = re.compile(r"'(?:(?<![^ ']')|(?![^ ']))")


class _Characters(dict[int, str]):
    """A table for `str.translate`: letters, marks and digits stay; the rest part words."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        kept = category[0] in "LMN" or character == "'"
        self[code] = character if kept else "" if category == "Cf" else " "
        return self[code]


_CHARACTERS = _Characters()


def same_language(first: str, second: str) -> bool:
    """Regions do not count: en-GB is en."""
    return re.split("[-_]", first.lower())[0] == re.split("[-_]", second.lower())[0]


@cache
def is_english(language: str) -> bool:
    return same_language(language, "en")


def normaliser_name(language: str) -> str:
    return f"{'english' if is_english(language) else 'basic'}-{VERSION}"


def normalise(text: str, language: str) -> str:
    """Lower-case words with single spaces between them, and apostrophes only inside them.

    English also loses its accents, and has numbers, titles and a few signs spelt out.
    """
    if not text.isascii() or "`" in text:
        text = unicodedata.normalize("NFKC", _FRACTIONS.sub(" ", text.translate(_APOSTROPHES)))
    text = text.lower()
    if is_english(language):
        if not text.isascii():
            decomposed = unicodedata.normalize("NFD", text)
            text = re.sub(r"(?<=[a-zæø])[\u0300-\u036f]+", "", decomposed).translate(_LIGATURES)
            text = unicodedata.normalize("NFC", text)
        if _DIGIT.search(text):  # much quicker than looking for whole numbers
            text = _NUMBER.sub(_spell_number, _FULL_HOUR.sub("", text))
        text = _SHORTHAND.sub(lambda match: _SPOKEN[match[0]], text.replace("_", " "))
    return " ".join(_LOOSE_APOSTROPHE.sub(" ", text.translate(_CHARACTERS)).split())


def _spell_number(match: re.Match[str]) -> str:
    whole, fraction, suffix = match["whole"], match["fraction"], match["suffix"] or ""
    digits, unit = whole.replace(",", ""), _CURRENCIES.get(match["currency"])
    if len(digits) > 15 or (len(digits) > 1 and digits[0] == "0"):
        words = _spell_digits(digits)
    elif suffix in ("st", "nd", "rd", "th"):
        words = num2words(int(digits), to="ordinal")
    elif len(whole) == 4 and 1100 <= int(digits) < 2100 and not (unit or fraction):
        words = num2words(int(digits), to="year")
    else:
        words = num2words(int(digits))
    words = words.replace(" and ", " ")
    if suffix in ("s", "'s"):
        words = re.sub("y$", "ie", words) + ("es" if words.endswith("x") else "s")
    cents = fraction if unit and fraction and len(fraction) == 2 and not match["scale"] else None
    if fraction and not cents:
        words += f" point {_spell_digits(fraction)}"
    words += match["scale"] or ""
    if unit:
        words += f" {unit}" if words == "one" else f" {unit}s"
    if cents and int(cents):
        words += f" {num2words(int(cents))}"
    return f" {words} "


def _spell_digits(digits: str) -> str:
    return " ".join(num2words(int(digit)) for digit in digits)
