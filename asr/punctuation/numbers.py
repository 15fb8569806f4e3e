"""Spoken English numbers as they are written. What could be read in two ways stays in words."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from text_to_num import alpha2digit

_DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_DIGIT = {word: str(value) for value, word in enumerate(_DIGITS)} | {"oh": "0"}
_TEENS = [
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_DECADES = {f"{word[:-1]}ies": tens for tens, word in enumerate(_TENS, 2)}
_LARGE = ("million", "billion", "trillion")
_SCALES = ("hundred", "thousand", *_LARGE)
_ORDINALS = {
    *[
        "first",
        "second",
        "third",
        "fourth",
        "fifth",
        "sixth",
        "seventh",
        "eighth",
        "ninth",
        "twelfth",
    ],
    *(f"{word}th" for word in (*_TEENS, "hundred")),
    *(f"{word[:-1]}ieth" for word in _TENS),
}
_CARDINALS = {*_DIGITS, *_TEENS, *_TENS, *_SCALES}
_MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
_CURRENCIES = {"dollar": "$", "dollars": "$", "euro": "€", "euros": "€"}
_BEFORE_TIME = [
    "at",
    "by",
    "until",
    "till",
    "from",
    "to",
    "about",
    "around",
    "before",
    "after",
    "since",
    "is",
    "was",
    "it's",
]
_RANKED = ["of", "century", "street", "avenue", "floor", "birthday", "anniversary", "time", "place"]
LONGEST = 24  # words in one number


class Span(NamedTuple):
    start: int
    end: int
    text: str


def find_numbers(written: Sequence[str]) -> Iterator[Span]:
    """In one sentence, whose words have their capitals (May is a month) but no marks."""
    words, at, written_to = [word.lower() for word in written], 0, -9
    while at < len(words):
        end = at + 1
        if words[at] in _CARDINALS or words[at] in _ORDINALS or words[at] == "a":
            said, before = words[at : at + LONGEST], ["", "", *written[max(at - 2, 0) : at]][-2:]
            length, text = _number(said, before[1], written[at + 1 : at + 4])
            if _leans_on([word.lower() for word in before], said[:length], written_to == at - 1):
                text = ""
            end = at + max(length, 1)
            if text:
                yield Span(at, written_to := end, text)
        at = end


def _leans_on(before: list[str], number: list[str], follows_digits: bool) -> bool:
    """Whether digits would mislead after these two words: "five to ten thousand", "point five"."""
    far, near = before
    has_scale = not set(number).isdisjoint(_SCALES)
    if near in ("point", "half", *_SCALES):
        return True
    if near == "and" and far in _SCALES:
        return not (has_scale or follows_digits)
    is_range = near in ("to", "or", "and") and far in _CARDINALS and far not in _SCALES
    return is_range and (not follows_digits or has_scale)


def _counts(word: str) -> bool:
    """Whether it looks like what a number counts."""
    is_plural = word.endswith("s") and word not in ("was", "is", "has", "as", "his", "this", "its")
    return is_plural or word in (*_SCALES, "percent", "people", "men", "women", "children", "feet")


def _number(said: list[str], before: str, after: Sequence[str]) -> tuple[int, str]:
    """How many of these words belong together, and their text, unless they stay as they are."""
    if telephone := _telephone(said):
        return telephone
    length, digits = _whole(said)
    rest = said[length:]
    if not digits.isdigit():  # an ordinal, or nothing
        is_date = before in _MONTHS or ("of" in after and not set(after).isdisjoint(_MONTHS))
        if said[length - 1] == "second" and not is_date and "".join(rest[:1]) not in _RANKED:
            return length, ""  # a twenty second delay
        return length, digits if is_date or len(digits) > 3 else ""
    if before in _MONTHS and int(digits) <= 31 and _pair(rest, "")[1]:
        return length, digits  # the day, with a year after it
    if (pair := _pair(said, before))[1]:
        return pair
    if rest and rest[0] in _CARDINALS:  # "ten thirty", "one two three"
        return length + len(list(takewhile(_CARDINALS.__contains__, rest))), ""
    if [before.lower(), *said[:2]] == ["at", "one", "point"]:
        return 1, ""
    if rest[:1] and rest[0].removesuffix("s") in _ORDINALS - {"second", "first"}:
        return length + 1, ""  # a fraction
    return _amount(said, length, digits)


def _amount(said: list[str], length: int, digits: str) -> tuple[int, str]:
    if said[0] == "a" and said[1] in _LARGE:
        return length, ""
    is_year = said[:2] == ["two", "thousand"] and 2000 < int(digits) < 2100
    is_hundreds = len(digits) == 4 and "thousand" not in said[:length]
    text = digits if is_year or is_hundreds else f"{int(digits):,}"
    if said[length - 1] in _LARGE and (count := _whole(said[: length - 1])[1]) and len(count) < 4:
        text = f"{count} {said[length - 1]}"
    elif said[length : length + 1] == ["point"] and (places := _places(said[length + 1 :]))[0]:
        text, length = f"{text}.{places[1]}", length + 1 + places[0]
        if said[length : length + 1] and said[length] in _LARGE:
            text, length = f"{text} {said[length]}", length + 1
    unit, *rest = said[length:] or [""]
    if unit == "percent" or [unit, *rest[:1]] == ["per", "cent"]:
        return length + 1 + (unit == "per"), f"{text}%"
    if unit in _CURRENCIES:
        joint = rest[:1] == ["and"]
        words, cents = _whole(rest[joint:])
        following = "".join(rest[joint + words :][:1])
        is_named = following in ("cent", "cents")
        is_bare = len(cents) == 2 and not (joint or _counts(following) or following in _CARDINALS)
        if (
            (is_named or is_bare)
            and cents.isdigit()
            and len(cents) <= 2
            and text.replace(",", "").isdigit()
        ):
            return (
                length + 1 + joint + words + is_named,
                f"{_CURRENCIES[unit]}{text}.{int(cents):02}",
            )
        return length + 1, _CURRENCIES[unit] + text
    is_vague = said[0] == "a" and length == 2  # a hundred times
    return length, text if len(text) > 1 and not is_vague else ""


def _whole(said: list[str]) -> tuple[int, str]:
    """The longest whole number or ordinal at the start, such as 105 or 21st."""
    if said[:1] == ["a"] and said[1:2] and said[1] in _SCALES:
        said = ["one", *said[1:]]
    if not said or said[0] in _SCALES or said[0] == "zero":
        return (1, "0") if said[:1] == ["zero"] else (0, "")
    found = 0, ""
    for length, word in enumerate(said, 1):
        if word == "and" and found[0] == length - 1:
            continue
        if word not in _CARDINALS and word not in _ORDINALS:
            break
        digits = alpha2digit(" ".join(said[:length]), "en", threshold=0)
        if not (digits[0].isdigit() and digits.isalnum()):
            # In "one hundred and two hundred", the second "hundred" shows where the first ended.
            if word in _SCALES and "and" in said[:length]:
                return _whole(said[: length - 1 - said[length - 1 :: -1].index("and")])
            break
        found = length, digits
    return found


def _pair(said: list[str], before: str) -> tuple[int, str]:
    """A year or a time of day, which are both said as two numbers."""
    first, head = _whole(said[:1])
    if not head.isdigit() or not (rest := said[first:]):
        return 0, ""
    second, tail = _whole(rest[:2])
    if rest[0] == "oh" and _digits(rest[1:2]):
        second, tail = 2, _digits(rest[:2])
    elif rest[0] in _DECADES:
        second, tail = 1, f"{_DECADES[rest[0]]}0s"
    elif not (tail.isdigit() and len(tail) == 2):
        return 0, ""
    after = said[first + second : first + second + 2]
    may_be_range = int(head) < 13 or (
        tail.isdigit() and int(tail) % 5 == 0 and int(tail) <= 2 * int(head)
    )
    if after and (
        after[0] in (*_SCALES, *_CURRENCIES, "percent") or (may_be_range and _counts(after[0]))
    ):
        return 0, ""
    if 13 <= int(head) <= 20 or (10 <= int(head) <= 12 and before.lower() == "in"):
        return first + second, head + tail
    is_time = before.lower() in _BEFORE_TIME or "".join(after)[:2] in ("am", "pm")
    if is_time and 1 <= int(head) <= 12 and tail.isdigit() and int(tail) < 60:
        return first + second, f"{head}:{tail}"
    return 0, ""


def _telephone(said: list[str]) -> tuple[int, str] | None:
    digits = _digits(said)
    if len(digits) not in (7, 10) or digits in "01234567890" or digits in "9876543210":
        return None
    return len(digits), "-".join(filter(None, (digits[:-7], digits[-7:-4], digits[-4:])))


def _places(said: list[str]) -> tuple[int, str]:
    """After "point": "one four", or "fourteen"."""
    if digits := _digits(said):
        return len(digits), digits
    length, digits = _whole(list(takewhile(lambda word: word not in _SCALES, said[:2])))
    return (length, digits) if digits.isdigit() else (0, "")


def _digits(said: Sequence[str]) -> str:
    return "".join(_DIGIT.get(word, " ") for word in said).partition(" ")[0]
