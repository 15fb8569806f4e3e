"""Spoken words as written text: marks, capitals, digits, and the user's own spellings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from asr.punctuation.labels import COMMA, FULL_STOP, LOWER, SIGNS, UPPER
from asr.punctuation.numbers import Span, find_numbers
from asr.punctuation.tagger import EDGE, Tagger
from asr.text.normalise import has_dotless_i, is_english, normalise
from asr.transcript import Segment, Word

CONTEXT = 24  # words on each side of a segment that the tagger also reads
# The tagger learnt from text alone. A pause of so many seconds adds this to the logit of each mark.
PAUSES = (0.1, 0.3, 0.6, 1.0, 2.0)
PAUSE_LOGITS = ((0, 0, 0, 0, 0), (-0.3, 1.0, 1.7, 2.0, 2.0), (-0.7, 1.0, 2.8, 4.0, 5.5))
NUMBER_PAUSE = 0.5  # seconds; words further apart are not one number


class Writer:
    """Writes one recording's segments in order. Each waits for the next, unless it is `live`."""

    def __init__(
        self, tagger: Tagger, language: str, hotwords: Sequence[str], *, live: bool
    ) -> None:
        self._tagger, self._language, self._live = tagger, language, live
        self._typed = {tuple(normalise(each, language).split()): each for each in hotwords}
        self._typed.pop(("a",), None)  # the grade A+ must not take every article
        self._before = [EDGE]
        self._opens = True  # whether the next word starts a sentence
        self._waiting: list[Segment] = []

    def feed(self, segments: Sequence[Segment]) -> list[Segment]:
        if self._live:
            return [self._write(each, None) for each in segments]
        queue = [*self._waiting, *segments]
        pairs, self._waiting = pairwise(queue), queue[-1:]
        return [self._write(each, following.words) for each, following in pairs]

    def finish(self, segments: Sequence[Segment] = ()) -> list[Segment]:
        self._live = False
        return self.feed(segments) + [self._write(each, ()) for each in self._waiting]

    def _write(self, segment: Segment, following: Sequence[Word] | None) -> Segment:
        """`following` is empty at the end of the recording, and None if it is still unknown."""
        words, spoken = segment.words, [word.word for word in segment.words]
        after = [word.word for word in following or ()][:CONTEXT]
        read = [*self._before, *spoken, *after, *[EDGE] * (following == ())]
        marks, cases = (x[len(self._before) :][: len(words)] for x in self._tagger(read))
        next_start = following[0].start if following else words[-1].end + PAUSES[-2]
        pauses = [b.start - a.end for a, b in pairwise(words)] + [next_start - words[-1].end]
        for mark in range(marks.shape[1]):
            marks[:, mark] += np.interp(pauses, PAUSES, PAUSE_LOGITS[min(mark, FULL_STOP)])
        if following == ():
            marks[-1, :FULL_STOP] = -np.inf
        chosen = marks.argmax(1).tolist()

        cased = list(map(self._cased, spoken, cases.argmax(1).tolist()))
        spans = self._spans(
            spoken,
            cased,
            [m >= FULL_STOP or p >= NUMBER_PAUSE for m, p in zip(chosen, pauses, strict=True)],
        )
        written = []
        for start, end, text in spans:
            if self._opens and text.islower():
                text = self._upper(text[0]) + text[1:]
            mark, parts = chosen[end - 1], words[start:end]
            sign = (
                "" if text[-1] in SIGNS and mark != COMMA else self._tagger.vocabulary.signs[mark]
            )
            confidence = min(word.confidence for word in parts)
            written.append(
                Word(text.removesuffix(sign) + sign, parts[0].start, parts[-1].end, confidence)
            )
            self._opens = mark >= FULL_STOP
        self._before = [*self._before, *spoken][-CONTEXT:]
        return replace(segment, words=tuple(written))

    def _spans(self, spoken: list[str], cased: list[str], breaks: list[bool]) -> list[Span]:
        """Each written word, and the spoken ones that it stands for."""
        special = list(_hotword_spans(spoken, self._typed, self._language))
        if special and is_english(self._language):  # "One" is no name inside "twenty one"
            numbers = list(find_numbers(cased))
            special = [
                each
                for each in special
                if not any(
                    a <= each.start and each.end <= b and b - a > 1 and each.text.isalpha()
                    for a, b, _ in numbers
                )
            ]
        free = list(cased)
        for start, end, _ in special:
            free[start:end] = [""] * (end - start)
        cuts = [0, *(at for at, is_break in enumerate(breaks, 1) if is_break), len(spoken)]
        for first, last in pairwise(cuts if is_english(self._language) else ()):
            special += (
                Span(first + a, first + b, text) for a, b, text in find_numbers(free[first:last])
            )
        covered = {at for start, end, _ in special for at in range(start, end)}
        others = (Span(at, at + 1, word) for at, word in enumerate(cased) if at not in covered)
        return sorted([*special, *others])

    def _cased(self, word: str, case: int) -> str:
        if is_english(self._language) and word.partition("'")[0] == "i":
            return word.capitalize()
        if case == LOWER:
            return word
        stem, apostrophe, ending = word.partition("'")
        if case == UPPER:
            return self._upper(stem) + apostrophe + ending
        return self._tagger.vocabulary.spellings.get(word) or self._upper(word[0]) + word[1:]

    def _upper(self, text: str) -> str:
        """A letter whose capital is another word's, such as ß, stays as it is."""
        text = text.replace("i", "İ") if has_dotless_i(self._language) else text
        return "".join(c.upper() if len(c.upper()) == 1 else c for c in text)


def _hotword_spans(
    spoken: list[str], typed: Mapping[tuple[str, ...], str], language: str
) -> Iterator[Span]:
    lengths, at = sorted({len(words) for words in typed}, reverse=True), 0
    while at < len(spoken):
        found = (tuple(spoken[at : at + length]) for length in lengths)
        if not (words := next((each for each in found if each in typed), ())):
            at += 1
            continue
        tokens = typed[words].split()
        sizes = [len(normalise(token, language).split()) for token in tokens]
        if sum(sizes) != len(words) or not all(sizes):  # its words are only read together
            tokens, sizes = [" ".join(tokens)], [len(words)]
        for token, size in zip(tokens, sizes, strict=True):
            yield Span(at, at := at + size, token)
