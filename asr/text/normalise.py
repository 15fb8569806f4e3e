"""The one normalisation of text: for training, language models, references and hypotheses."""

import re
import unicodedata
from functools import cache

from asr.text.numbers import spell_numbers

VERSION = 2  # stored in each model folder, and reported with each score

# A transcriber's note, such as [noise], <unk> or {breath}. Round brackets hold spoken words.
TAG = re.compile(r"\[[^][]{1,40}\]|\{[^{}]{1,40}\}|<(?![\s\d=])[^<>]{1,40}(?<!\s)>")
_NOT_SPEECH = re.compile(
    r".\W*((background|loud|soft|white)\W*)?"
    r"(sil(ence)?|noises?|music|(breath|cough|laugh)(s|ter|ing)?|applause|no.?speech)\W*."
)
_APOSTROPHES = str.maketrans(dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'"))
_FRACTIONS = re.compile("(?=[¼-¾⅐-⅞])")  # NFKC would join 1½ into 11/2
_LIGATURES = str.maketrans(
    {"æ": "ae", "œ": "oe", "ß": "ss", "ø": "o", "ł": "l", "đ": "d", "ı": "i"}
)
_SPOKEN = {"mr": "mister", "mrs": "missus", "dr": "doctor", "&": " and ", "%": " percent "}
_DOTLESS_I = str.maketrans({"I": "ı"})  # in Turkish and Azerbaijani; the capital of i is İ
_SHORTHAND = re.compile(r"\b(?:mrs?|dr)\b|[&%]")
_DIGIT = re.compile(r"\d")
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

    Tags go. English also loses its accents, and has numbers, titles and a few signs spelt out.
    """
    text = TAG.sub(" ", text)
    if not text.isascii() or "`" in text:
        text = unicodedata.normalize("NFKC", _FRACTIONS.sub(" ", text.translate(_APOSTROPHES)))
    if "I" in text and has_dotless_i(language):
        text = text.translate(_DOTLESS_I)
    text = text.lower().replace("i\u0307", "i")  # Python's small İ has two dots
    if is_english(language):
        if not text.isascii():
            decomposed = unicodedata.normalize("NFD", text)
            text = re.sub(r"(?<=[a-zæø])[\u0300-\u036f]+", "", decomposed).translate(_LIGATURES)
            text = unicodedata.normalize("NFC", text)
        if _DIGIT.search(text):  # much quicker than looking for whole numbers
            text = spell_numbers(text)
        text = _SHORTHAND.sub(lambda match: _SPOKEN[match[0]], text.replace("_", " "))
    return " ".join(_LOOSE_APOSTROPHE.sub(" ", text.translate(_CHARACTERS)).split())


def is_untranscribed(text: str) -> bool:
    """A text with no words says that its clip has none only by a tag such as [silence]."""
    tags = TAG.findall(text.lower())
    declared = tags and all(map(_NOT_SPEECH.fullmatch, tags))
    return not declared and not any(map(str.isalnum, TAG.sub("", text)))


@cache
def has_dotless_i(language: str) -> bool:
    return same_language(language, "tr") or same_language(language, "az")
