"""English numbers, with their units and signs, spelt out as people say them."""

import re
from functools import lru_cache

_CURRENCIES = {"$": ("dollar", "cent"), "£": ("pound", "penny"), "€": ("euro", "cent")}
_SCALES = {"k": "thousand", "m": "million", "mn": "million", "b": "billion", "bn": "billion"}
_UNITS = {
    **{"km": "kilometer", "cm": "centimeter", "mm": "millimeter", "ft": "foot", "mi": "mile"},
    **{"kg": "kilogram", "mg": "milligram", "lb": "pound", "lbs": "pound", "oz": "ounce"},
    **{"ml": "milliliter", "ms": "millisecond", "sec": "second", "min": "minute", "hr": "hour"},
    **{"hrs": "hour", "mph": "mile per hour", "km/h": "kilometer per hour", "kw": "kilowatt"},
    **{"kb": "kilobyte", "mb": "megabyte", "gb": "gigabyte", "tb": "terabyte", "db": "decibel"},
    **{"hz": "hertz", "khz": "kilohertz", "mhz": "megahertz", "ghz": "gigahertz", "¢": "cent"},
    **{"°c": "degree celsius", "°f": "degree fahrenheit", "°": "degree"},
    **{sign: names[0] for sign, names in _CURRENCIES.items()},
}
_PLURALS = {"foot": "feet", "penny": "pence", "half": "halves"}
_DENOMINATORS = {
    **{2: "half", 3: "third", 4: "quarter", 5: "fifth", 6: "sixth", 7: "seventh", 8: "eighth"},
    **{9: "ninth", 10: "tenth", 16: "sixteenth", 100: "hundredth"},
}

_ALONE, _END = r"(?<![\w/:.,-])", r"(?![\d/-]|[:.,]\d)"  # not a part of a date or a longer code
_TELEPHONE = re.compile(
    rf"{_ALONE}(?:(?:\+?\d{{1,2}}[- .])?(?:\(\d{{3}}\) ?|\d{{3}}[-.])\d{{3}}[-.]\d{{4}}"
    rf"|\d{{3}}-(?!(?<=0-)\d\d\d0|\d\d00)\d{{4}}){_END}"
)
_AMOUNT = r"\d+(?:[,.:]\d+)*"
_RANGE = re.compile(rf"{_ALONE}([$£€]?)({_AMOUNT})%?[-–]\1?({_AMOUNT}){_END}")
_SPACED_THOUSANDS = re.compile(r"(?<=\d) (?=000\b)")
_TIME = re.compile(r"(?<![\d:])([01]?\d|2[0-4]):([0-5]\d)(?![\d]|:\d)")
_FRACTION = re.compile(rf"{_ALONE}(?:(\d+)[ -]+)?(\d\d?)[/⁄](\d+)(?:(?:rd|th)s?\b)?(?![\d/])")
_MINUS = re.compile(r"(?:(?<![^\s(=])(?<!\d )-|−)(?=[$£€]?\.?\d)")
_ANY_UNIT = "|".join(map(re.escape, sorted(_UNITS, reverse=True)))
_NUMBER = re.compile(
    r"(?P<currency>[$£€])?(?P<whole>\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![^\s($£€])(?=\.\d))"
    r"(?:\.(?P<fraction>\d+)|(?P<suffix>st|nd|rd|th|'?s)\b)?"
    r"(?P<scale>\s(?:thousand|[mb]illion|trillion)\b|(?(currency)(?:k|[mb]n?)\b|(?!)))?"
    rf"(?:(?: (?!ms\.))?(?P<unit>{_ANY_UNIT})(?![\w']))?"  # "5 Ms. Ash" holds none
)


def spell_numbers(text: str) -> str:
    """The text is in lower case. The result keeps its punctuation, and has spare spaces."""
    text = _MINUS.sub(" minus ", _SPACED_THOUSANDS.sub(",", text))
    text = _TELEPHONE.sub(lambda match: f" {_digits(match[0])} ", text)
    text = _TIME.sub(_time, _FRACTION.sub(_fraction, _RANGE.sub(_range, text)))
    return _NUMBER.sub(_number, text)


@lru_cache(1 << 16)  # it is slow, and a long text repeats itself
def num2words(number: int, to: str = "cardinal") -> str:
    import num2words  # transcribing starts faster without it

    return num2words.num2words(number, to=to)


def _range(match: re.Match[str]) -> str:
    currency, low, high = match.groups()
    first, second = (".".join(re.sub("[,:]", "", each).split(".")[:2]) for each in (low, high))
    is_code = re.match(r"0\d", low) or re.match(r"0\d", high) or len(high) > 15
    rises = ":" in low or (not is_code and float(first) < float(second))
    return f"{low} to {currency}{high}" if rises else match[0]


def _time(match: re.Match[str]) -> str:
    hours, minutes = map(int, match.groups())
    return f" {hours} {'oh' * (0 < minutes < 10)} {minutes or ''} "


def _fraction(match: re.Match[str]) -> str:
    whole, above, below = match[1], int(match[2]), int(match[3][:4])
    if not 0 < above < below or below not in _DENOMINATORS:  # 24/7, 9/11
        return match[0]
    part = _counted(num2words(above), _DENOMINATORS[below])
    return f" {whole} and {re.sub('^one (?!eighth)', 'a ', part)} " if whole else f" {part} "


def _number(match: re.Match[str]) -> str:
    whole, fraction, suffix = match["whole"], match["fraction"], match["suffix"] or ""
    digits, scale = whole.replace(",", ""), (match["scale"] or "").strip()
    unit = _UNITS.get(match["currency"] or match["unit"])
    if not digits or len(digits) > 15 or (len(digits) > 1 and digits[0] == "0"):
        words = _digits(digits)
    elif suffix in ("st", "nd", "rd", "th"):
        words = num2words(int(digits), to="ordinal")
    elif len(whole) == 4 and 1100 <= int(digits) < 2100 and not (unit or fraction):
        words = num2words(int(digits), to="year")
    else:
        words = num2words(int(digits))
    words = words.replace(" and ", " ")
    if suffix in ("s", "'s"):
        words = re.sub("y$", "ie", words) + ("es" if words.endswith("x") else "s")

    currency = _CURRENCIES.get(match["currency"] or match["unit"])
    if currency and fraction and len(fraction) == 2 and not scale:
        cents = num2words(int(fraction))
        if int(fraction) and not digits.strip("0"):
            return f" {_counted(cents, currency[1])} "
        return f" {_counted(words, currency[0])} {cents if int(fraction) else ''} "
    if fraction:
        words += f" point {_digits(fraction)}"
    if scale:
        words += f" {_SCALES.get(scale, scale)}"
    also = _UNITS.get(match["unit"], "") if match["currency"] else ""
    return f" {_counted(words, unit) if unit else words} {also} "


def _counted(number: str, unit: str) -> str:
    noun, _, rest = unit.partition(" ")
    if number != "one" and not noun.endswith("z"):
        noun = _PLURALS.get(noun, f"{noun}s")
    return f"{number} {noun} {rest}"


def _digits(text: str) -> str:
    return " ".join(num2words(int(digit)) for digit in text if digit.isdecimal())
