"""Reading a grammar: a list of phrases, or JSGF (the JSpeech Grammar Format)."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from asr.errors import InputError
from asr.files import read_lines
from asr.text.normalise import TAG, normalise

LARGEST = 1_000_000  # characters
_IS_JSGF = re.compile(
    r"^[ \t]*(#JSGF\b|grammar \S+;|(public\s+)?<[^<>\n]+>\s*=)", re.MULTILINE | re.IGNORECASE
)
_TOKEN = re.compile(
    r"""(?P<ignored>\s+|//.*|/\*[\s\S]*?\*/|(?i:\#JSGF)[^;\n]*;?|/\s*[\d.]+(?:e-?\d+)?f?\s*/)
    |(?P<rule><[^<>\n]+>)|(?P<tag>\{(?:\\.|[^\\{}])*\})|(?P<quoted>"(?:\\.|[^\\"\n])*")
    |(?P<sign>[=;|()\[\]*+])|(?P<word>[^\s=;|()\[\]*+<>{}"/]+)|(?P<stray>.)""",
    re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]"}


class Expression(NamedTuple):
    kind: str  # word, rule, tag, sequence, choice or repeat (once or more)
    text: str = ""
    parts: tuple["Expression", ...] = ()


NOTHING = Expression("sequence")


@dataclass(frozen=True)
class Grammar:
    name: str
    start: Expression
    rules: dict[str, Expression]
    lines: dict[str, int]  # where each word is first used, and each rule defined

    def error(self, about: str, cause: str) -> InputError:
        return InputError(f"{self.name}:{self.lines.get(about, 1)}: {cause}")


def read_grammar(source: str | Path | Sequence[str]) -> Grammar:
    """From a file, or from its lines. A string that cannot be a file's name is its text."""
    name, lines, size = "the grammar", [], 0
    if isinstance(source, str) and ("\n" in source or _IS_JSGF.search(source)):
        source = [source]
    for line in (
        read_lines(Path(name := str(source))) if isinstance(source, str | os.PathLike) else source
    ):
        lines.append(line)
        if (size := size + len(line) + 1) > LARGEST:
            raise InputError(f"{name}: the grammar is over the limit of {LARGEST:,} characters")
    text = "\n".join(lines)
    if not _IS_JSGF.search(text):
        return _phrase_list(text.splitlines(), name)
    try:
        return _Parser(text, name).grammar()
    except RecursionError:
        raise InputError(f"{name}: the grammar's brackets are nested too deeply") from None


def _phrase_list(lines: Iterable[str], name: str) -> Grammar:
    phrases, places = [], dict[str, int]()
    for number, line in enumerate(lines, 1):
        if (line := re.sub(r"^\s*#.*|\s#(?!\d).*", "", line)).strip().lower() in ("", "[unk]"):
            continue  # Vosk's lists name other speech; here it is always refused
        if TAG.search(line) or "|" in line:
            raise InputError(
                f"{name}:{number}: a list holds plain phrases; JSGF needs `public <rule> = ...;`"
            )
        phrases.append(
            Expression("sequence", parts=tuple(Expression("word", w) for w in _words(line)))
        )
        for word in _words(line):
            places.setdefault(word, number)
    return Grammar(name, Expression("choice", parts=tuple(phrases)), {}, places)


class _Parser:
    def __init__(self, text: str, name: str) -> None:
        self.name, self.tokens, line = name, list[tuple[str, str, int]](), 1
        for match in _TOKEN.finditer(text):
            if match.lastgroup != "ignored":
                self.tokens.append((str(match.lastgroup), match[0], line))
            line += match[0].count("\n")
        self.tokens.append(("end", "the end of the file", self.tokens[-1][2] if self.tokens else 1))
        self.tokens.reverse()
        self.lines: dict[str, int] = {}
        self.used: dict[str, int] = {}
        self.own = ""  # the grammar's name, which may stand before a rule's

    def grammar(self) -> Grammar:
        rules = {"<NULL>": NOTHING, "<VOID>": Expression("choice")}
        public = []
        while self.tokens[-1][0] != "end":
            kind, text, line = self.tokens.pop()
            if text.lower() == "grammar":
                self.own = self.tokens.pop()[1] if len(self.tokens) > 1 else ""
                self.expect(";")
                continue
            if is_public := text.lower() == "public":
                kind, text, line = self.tokens.pop()
            if text.lower() == "import":
                raise self.error(line, "import is not supported; put the rules into this file")
            if kind != "rule":
                raise self.error(line, f"expected a rule such as `<name> = ...;`, not {text}")
            if text in rules:
                raise self.error(line, f"{text} is defined twice")
            self.expect("=")
            rules[text], self.lines[text] = self.choice(), line
            self.expect(";")
            public += [Expression("rule", text)] * is_public
        for rule, line in self.used.items():
            if rule not in rules:
                alike = "".join(f"; did you mean {r}?" for r in rules if r.lower() == rule.lower())
                raise self.error(line, f"{rule} is not defined{alike}")
        if not public:
            raise self.error(1, "no rule is public; write `public` before those that may be said")
        return Grammar(self.name, Expression("choice", parts=tuple(public)), rules, self.lines)

    def choice(self) -> Expression:
        parts = [self.sequence()]
        while self.take("|"):
            parts.append(self.sequence())
        return parts[0] if len(parts) == 1 else Expression("choice", parts=tuple(parts))

    def sequence(self) -> Expression:
        parts = []
        while part := self.item():
            parts.append(part)
        if not parts:
            _, text, line = self.tokens[-1]
            raise self.error(line, f"expected a word, a rule or a bracket before {text}")
        return Expression("sequence", parts=tuple(parts))

    def item(self) -> Expression | None:
        kind, text, line = self.tokens[-1]
        if kind not in ("word", "quoted", "rule") and text not in _CLOSERS:
            return None
        self.tokens.pop()
        if kind == "rule":
            if self.tokens[-1][1] == "=":
                raise self.error(line, f"a ; is missing before the rule {text}")
            item = Expression("rule", self.local(text))
            self.used.setdefault(item.text, line)
        elif kind == "sign":
            item = self.choice()
            self.expect(_CLOSERS[text], f" to close the {text} of line {line}")
            item = _optional(item) if text == "[" else item
        else:
            words = _words(_unescaped(text)) if kind == "quoted" else [text]
            while (
                kind == self.tokens[-1][0] == "word"
                and len(_words(f"{words[0]} {self.tokens[-1][1]}")) == 1
            ):
                words[0] += f" {self.tokens.pop()[1]}"
            self.lines.update((word, line) for word in words if word not in self.lines)
            item = Expression("sequence", parts=tuple(Expression("word", word) for word in words))
        while (kind := self.tokens[-1][0]) == "tag" or self.tokens[-1][1] in ("*", "+"):
            text = self.tokens.pop()[1]
            if kind == "tag":
                item = Expression(
                    "sequence", parts=(item, Expression("tag", _unescaped(text).strip()))
                )
            else:
                item = Expression("repeat", parts=(item,))
                item = _optional(item) if text == "*" else item
        return item

    def local(self, rule: str) -> str:
        for own in (self.own, self.own.rpartition(".")[2]):
            rule = rule.replace(f"<{own}.", "<")
        return rule

    def take(self, sign: str) -> bool:
        return self.tokens[-1][1] == sign and bool(self.tokens.pop())

    def expect(self, sign: str, why: str = "") -> None:
        if not self.take(sign):
            kind, text, line = self.tokens[-1]
            cause = (
                f"this {text} has no partner"
                if kind == "stray"
                else f"expected {sign}{why}, not {text}"
            )
            raise self.error(line, cause)

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.name}:{line}: {cause}")


def _words(phrase: str) -> list[str]:
    """Those that are only read together, such as "$5 million" or "10 km", count as one."""
    words: list[str] = []
    for word in phrase.split():
        if words and words[-1][-1].isdigit():
            apart = " ".join(normalise(each, "en") for each in (words[-1], word))
            if normalise(f"{words[-1]} {word}", "en") != apart:
                word = f"{words.pop()} {word}"
        words.append(word)
    return words


def _optional(expression: Expression) -> Expression:
    return Expression("choice", parts=(expression, NOTHING))


def _unescaped(enclosed: str) -> str:
    return re.sub(r"\\(.)", r"\1", enclosed[1:-1])
