"""Word and character error rates of a corpus, kept as counts so that they add up exactly."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jiwer
import numpy as np
from rapidfuzz.distance import Levenshtein

from asr.corpora.utterance import Utterance
from asr.text.normalise import is_english, normalise, normaliser_name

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


def are_right(reference: str, heard: list[str]) -> list[bool]:
    """For each word that was heard, whether the alignment finds it in the reference."""
    edits = Levenshtein.editops(reference.split(), heard)
    wrong = {edit.dest_pos for edit in edits if edit.tag != "delete"}
    return [at not in wrong for at in range(len(heard))]


def total(counts: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))


@dataclass(frozen=True, slots=True)
class Scored:
    utterance: Utterance
    reference: str  # normalised, like the hypothesis
    hypothesis: str
    counts: Counts


def scored_as(utterance: Utterance, heard: str, normaliser: Callable[[str], str]) -> Scored:
    texts = normaliser(utterance.text), normaliser(heard)
    return Scored(utterance, *texts, count_errors(*texts))


def choose_normaliser(kind: str, language: str) -> tuple[str, Callable[[str], str]]:
    """Ours or Whisper's, with its name."""
    if kind == "asr":
        return normaliser_name(language), partial(normalise, language=language)
    from whisper_normalizer.basic import BasicTextNormalizer
    from whisper_normalizer.english import EnglishTextNormalizer

    theirs = EnglishTextNormalizer() if is_english(language) else BasicTextNormalizer()
    name = f"whisper-{'english' if is_english(language) else 'basic'}"
    return name, lambda text: " ".join(theirs(text).split())


@dataclass(frozen=True)
class Score:
    counts: Counts
    utterances: int
    wer_interval: tuple[float, float]


def score(counts: list[Counts]) -> Score:
    interval = _bootstrap([each.errors for each in counts], [each.words for each in counts])
    return Score(total(counts), len(counts), interval)


class Difference(NamedTuple):
    wer: float
    interval: tuple[float, float]
    is_real: bool


def difference(first: list[Counts], second: list[Counts]) -> Difference:
    """The second model's WER less the first's, by the paired bootstrap.

    Both are scored on the same draws, so that hard and easy utterances cancel out.
    """
    extra = [b.errors - a.errors for a, b in zip(first, second, strict=True)]
    low, high = _bootstrap(extra, [each.words for each in first])
    # Even if all of fewer than six point one way, a coin does as well more than one time in twenty.
    is_real = not low <= 0 <= high and sum(map(bool, extra)) >= 6
    return Difference(total(second).wer - total(first).wer, (low, high), is_real)


def _bootstrap(errors: list[int], words: list[int]) -> tuple[float, float]:
    """A 95% interval of errors a word, from drawing the utterances with replacement."""
    above, below, random = np.array(errors), np.array(words), np.random.default_rng(0)
    draws = (random.integers(len(errors), size=len(errors)) for _ in range(RESAMPLES))
    rates = [above[draw].sum() / max(below[draw].sum(), 1) for draw in draws]
    low, high = np.percentile(rates, [2.5, 97.5])
    return float(low), float(high)
