"""The lexicon that a head is searched with: pronunciations for phones, spellings for letters."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asr.lm.ngram import Ints
from asr.text.units import BOUNDARY, PHONES

PHRASE_VARIANTS = 8  # pronunciations kept of a phrase, whose words' alternatives multiply


class Lexicon(NamedTuple):
    """Ways to say words, as runs of a head's units. A word may have several, or none."""

    words: Ints
    lengths: NDArray[np.uint8]
    units: NDArray[Any]  # all the runs, end to end

    @classmethod
    def of(cls, pairs: Iterable[tuple[int, Iterable[int]]]) -> "Lexicon":
        runs = [(word, run) for word, units in pairs if 0 < len(run := list(units)) < 256]
        units = np.array([unit for _, run in runs for unit in run], np.int32)
        return cls(
            np.array([word for word, _ in runs], np.int32),
            np.array([len(run) for _, run in runs], np.uint8),
            units.astype(np.min_scalar_type(units.max(initial=0))),
        )

    def joined(self, other: "Lexicon") -> "Lexicon":
        return Lexicon(
            np.append(self.words, other.words),
            np.append(self.lengths, other.lengths),
            np.append(self.units, other.units),
        )

    def without(self, words: ArrayLike) -> "Lexicon":
        kept = ~np.isin(self.words, words)
        return Lexicon(self.words[kept], self.lengths[kept], self.units[kept.repeat(self.lengths)])

    def runs(self) -> Iterator[tuple[int, list[int]]]:
        units = iter(self.units.tolist())
        for word, length in zip(self.words.tolist(), self.lengths.tolist(), strict=True):
            yield word, list(islice(units, length))


def make_lexicon(phrases: Sequence[str], units: Sequence[str], first_id: int) -> Lexicon:
    """Boundaries part a phrase's words. A phrase that the units cannot write is left out."""
    if tuple(units) != PHONES:
        index = {letter: unit for unit, letter in enumerate(units) if unit >= BOUNDARY}
        return Lexicon.of(
            (number, map(index.__getitem__, phrase))
            for number, phrase in enumerate(phrases, first_id)
            if index.keys() >= set(phrase)
        )

    from asr.lexicon.g2p import pronounce  # a search without hotwords starts without it

    known = pronounce({word for phrase in phrases for word in phrase.split()})
    return Lexicon.of(
        (number, bytes([BOUNDARY]).join(way))
        for number, phrase in enumerate(phrases, first_id)
        for way in islice(product(*(known.get(w, []) for w in phrase.split())), PHRASE_VARIANTS)
    )
