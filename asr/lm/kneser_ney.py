"""Interpolated modified Kneser-Ney (Chen and Goodman, 1998), pruned to a size in bytes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from asr.lm.ngram import (
    END,
    START,
    Floats,
    Ints,
    Level,
    Mask,
    NGram,
    pack,
    packed_size,
    prune_to_size,
)

FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)  # for a text too small to estimate them from


@dataclass
class Counted:
    """The n-grams of one order. `context` and `suffix` index the order below."""

    context: Ints  # without the last word
    suffix: Ints  # without the first word
    word: Ints
    count: Ints
    kept: Mask


def estimate(tokens: Ints, words: int, order: int, max_bytes: float = np.inf) -> NGram:
    """`tokens` is a run of sentences, each from START to END. Unigrams are never pruned."""
    counted = _count(tokens, words, order)
    discounts = [_discounts(counts) for counts in _adjusted_counts(counted)]
    if packed_size([len(grams.word) for grams in counted]) > max_bytes:
        _prune(counted, discounts, max_bytes)

    levels: list[Level] = []
    below = np.ones(1, np.bool_)
    for grams, (prob, gamma) in zip(counted, _interpolate(counted, discounts), strict=True):
        if levels:
            levels[-1].backoff[:] = np.log(gamma[below])
        context = (np.cumsum(below, dtype=np.int32) - 1)[grams.context[grams.kept]]
        log_prob = np.log(prob[grams.kept])
        levels.append(Level(context, grams.word[grams.kept], log_prob, np.zeros_like(log_prob)))
        below = grams.kept
    return pack(levels)


def _count(tokens: Ints, words: int, order: int) -> list[Counted]:
    zeros, ids = np.zeros(words, np.int32), np.arange(words, dtype=np.int32)
    frequency = np.bincount(tokens, minlength=words).astype(np.int32)
    counted = [Counted(zeros, zeros, ids, frequency, np.ones(words, np.bool_))]
    starts = np.arange(len(tokens), dtype=np.int32)
    gram_at = tokens  # for each position, the n-gram that starts there
    for n in range(1, order):
        starts = starts[tokens[starts + (n - 1)] != END]
        keys = gram_at[starts].astype(np.int64) * words + tokens[starts + n]
        by_key = starts[np.argsort(keys)]
        keys.sort()
        is_first = np.ones(len(keys), np.bool_)
        is_first[1:] = keys[1:] != keys[:-1]
        del keys
        example = by_key[is_first]
        count = np.diff(np.flatnonzero(is_first), append=len(is_first)).astype(np.int32)
        kept = np.ones(len(example), np.bool_)
        counted.append(
            Counted(gram_at[example], gram_at[example + 1], tokens[example + n], count, kept)
        )
        gram_at = np.empty_like(tokens)
        gram_at[by_key] = np.cumsum(is_first, dtype=np.int32) - 1
    return counted


def _adjusted_counts(counted: list[Counted]) -> list[Ints]:
    """Below the highest order, an n-gram counts the different words that come before it.

    A pruned n-gram hands its whole count down instead of 1, since the shorter one now stands in for
    it (revised Kneser pruning: Siivola, Hirsimäki and Virpioja, 2007).
    """
    adjusted = [counted[-1].count.copy()]
    for grams, longer in zip(counted[-2::-1], counted[:0:-1], strict=True):
        counts = _sums(longer.suffix, np.where(longer.kept, 1, adjusted[0]), len(grams.word))
        # Nothing comes before the start of a sentence, so such an n-gram keeps its plain count.
        adjusted.insert(0, np.where(counts > 0, counts.astype(np.int32), grams.count))
    adjusted[0][START] = 0
    return adjusted


def _discounts(counts: Ints) -> Floats:
    """What is taken off a count of 0, 1, 2, and 3 or more."""
    n = np.bincount(np.minimum(counts, 5), minlength=6).astype(np.float64)
    if n[1:5].all():
        y = n[1] / (n[1] + 2 * n[2])
        discounts = [0.0, *(k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3))]
        if min(discounts[1:]) > 0:
            return np.array(discounts, np.float32)
    return np.array(FALLBACK_DISCOUNTS, np.float32)


def _interpolate(
    counted: list[Counted], discounts: list[Floats]
) -> Iterator[tuple[Floats, Floats]]:
    """For each order: its n-grams' probabilities, and each context's weight on the order below."""
    prob = np.array([1 / (len(counted[0].word) - 1)], np.float32)  # uniform, START aside
    for grams, counts, discount in zip(counted, _adjusted_counts(counted), discounts, strict=True):
        given_up = np.where(grams.kept, discount[np.minimum(counts, 3)], counts.astype(np.float32))
        totals = _sums(grams.context, counts, len(prob))
        gamma = _sums(grams.context, given_up, len(prob))
        gamma /= np.maximum(totals, 1)
        gamma[totals == 0] = 1
        own = (counts.astype(np.float32) - given_up) / totals[grams.context]
        prob = own + gamma[grams.context] * prob[grams.suffix]
        yield prob, gamma


def _prune(counted: list[Counted], discounts: list[Floats], max_bytes: float) -> None:
    """Keeps the n-grams that add most to the text's likelihood, and the shorter ones in them."""
    worth: list[Floats] = []
    below = np.ones(1, np.float32)
    for grams, discount, (prob, gamma) in zip(
        counted, discounts, _interpolate(counted, discounts), strict=True
    ):
        gain = np.log(prob / (gamma[grams.context] * below[grams.suffix]))
        worth.append(gain * (grams.count.astype(np.float32) - discount[np.minimum(grams.count, 3)]))
        below = prob
    worth[0][:] = np.inf
    for n in range(len(counted) - 1, 1, -1):
        np.maximum.at(worth[n - 1], counted[n].context, worth[n])
        np.maximum.at(worth[n - 1], counted[n].suffix, worth[n])

    for grams, kept in zip(counted, prune_to_size(worth, max_bytes), strict=True):
        grams.kept = kept


def _sums(groups: Ints, values: NDArray[np.number], size: int) -> Floats:
    return np.bincount(groups, values, size).astype(np.float32)
