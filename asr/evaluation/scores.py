"""Word and character error rates of a corpus, kept as counts so that they add up exactly."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import jiwer
import numpy as np

RESAMPLES = 2000  # of the bootstrap


class Counts(NamedTuple):
    """The errors of one utterance, or the sums over many."""

    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    words: int = 0
    character_errors: int = 0
    characters: int = 0

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    # With no reference words at all, each inserted word counts as 100%, as it does in jiwer.
    @property
    def wer(self) -> float:
        return self.errors / max(self.words, 1)

    @property
    def cer(self) -> float:
        return self.character_errors / max(self.characters, 1)


def count_errors(reference: str, hypothesis: str) -> Counts:
    """Both texts are already normalised. Spaces count as characters."""
    words = jiwer.process_words(reference, hypothesis)
    letters = jiwer.process_characters(reference, hypothesis)
    return Counts(
        words.substitutions,
        words.deletions,
        words.insertions,
        len(reference.split()),
        letters.substitutions + letters.deletions + letters.insertions,
        len(reference),
    )


def total(counts: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))


@dataclass(frozen=True)
class Score:
    counts: Counts
    utterances: int
    wer_interval: tuple[float, float]


def score(counts: list[Counts]) -> Score:
    """Sums the utterances' counts, and draws them with replacement for a 95% interval."""
    errors, words = np.array([(each.errors, each.words) for each in counts]).T
    random = np.random.default_rng(0)
    draws = (random.integers(len(counts), size=len(counts)) for _ in range(RESAMPLES))
    rates = [errors[draw].sum() / max(words[draw].sum(), 1) for draw in draws]
    low, high = np.percentile(rates, [2.5, 97.5])
    return Score(total(counts), len(counts), (float(low), float(high)))
