"""A back-off n-gram model as a trie in three flat arrays, and the compiled query on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asr.compiling import compiled

START, END, UNKNOWN = range(3)
MARKERS = ("<s>", "</s>", "<unk>")

PROB_BITS = 12  # of an entry's 32; the word has the rest
MAX_WORDS = 1 << (32 - PROB_BITS)
PROB_STEP = 0.006  # nats, so probabilities reach down to 2e-11
BACKOFF_STEP = 0.001  # nats
LEAF_BYTES, INNER_BYTES = 4, 10  # of an n-gram of the highest order, and of any other
NONE = -1

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]


class Level(NamedTuple):
    """The n-grams of one order, sorted by context and then by word. Logarithms are natural."""

    context: Ints  # index of the first n - 1 words in the level before
    word: Ints
    log_prob: Floats
    backoff: Floats


class NGram(NamedTuple):
    """All levels end to end. A node is an index into them, and a word's unigram node is its id."""

    order: int
    entries: NDArray[np.uint32]  # word << PROB_BITS | -log probability in steps
    children: NDArray[np.uint32]  # node n's are children[n] to children[n + 1]
    backoffs: NDArray[np.int16]  # in steps; neither array covers the highest order

    @property
    def size(self) -> int:
        """In bytes."""
        return self.entries.nbytes + self.children.nbytes + self.backoffs.nbytes


class TrieBuilder:
    """Sorts rows of word ids into levels, one order after another."""

    def __init__(self) -> None:
        self._keys: list[NDArray[np.int64]] = []  # of each level: context * MAX_WORDS + word

    def add(self, rows: Ints) -> tuple[NDArray[np.intp], Ints]:
        """The different rows in the level's order, and their contexts. KeyError if one has none."""
        context = np.zeros(len(rows), np.int64)
        for column, known in enumerate(self._keys):
            wanted = context * MAX_WORDS + rows[:, column]
            context = np.searchsorted(known, wanted)
            if (context == len(known)).any() or (known[context] != wanted).any():
                raise KeyError
        keys, chosen = np.unique(context * MAX_WORDS + rows[:, -1], return_index=True)
        self._keys.append(keys)
        return chosen, context[chosen].astype(np.int32)


def packed_size(ngrams: Sequence[int]) -> int:
    """In bytes, from the number of n-grams of each order."""
    return INNER_BYTES * sum(ngrams[:-1]) + LEAF_BYTES * (ngrams[-1] + 1)


def prune_to_size(worth: Sequence[NDArray[np.floating]], max_bytes: float) -> list[Mask]:
    """For each order, the n-grams above the lowest threshold at which they fit."""
    low, high = 1e-20, 1e10
    for _ in range(26):
        middle = (low * high) ** 0.5
        too_big = packed_size([int(np.count_nonzero(each > middle)) for each in worth]) > max_bytes
        low, high = (middle, high) if too_big else (low, middle)
    return [each > high for each in worth]


def pack(levels: Sequence[Level]) -> NGram:
    starts = np.cumsum([0, *(len(level.word) for level in levels)])
    entries = np.empty(starts[-1], np.uint32)
    children = np.full(starts[-2] + 1, starts[-1], np.uint32)
    backoffs = np.empty(starts[-2], np.int16)
    for n, level in enumerate(levels):
        here = slice(starts[n], starts[n + 1])
        steps = np.rint(level.log_prob / -PROB_STEP).clip(0, (1 << PROB_BITS) - 1)
        entries[here] = level.word.astype(np.uint32) << PROB_BITS | steps.astype(np.uint32)
        if n + 1 < len(levels):
            nodes = np.arange(len(level.word), dtype=np.int32)
            children[here] = starts[n + 1] + np.searchsorted(levels[n + 1].context, nodes)
            backoffs[here] = np.rint(level.backoff / BACKOFF_STEP).clip(-32767, 32767)
    return NGram(len(levels), entries, children, backoffs)


def unpack(ngram: NGram, words: int) -> list[Level]:
    levels = []
    start, end, context = 0, words, np.zeros(words, np.int32)
    for n in range(1, ngram.order + 1):
        entries, backoff = ngram.entries[start:end], np.zeros(end - start, np.float32)
        levels.append(
            Level(context, (entries >> PROB_BITS).astype(np.int32), _log_probs(entries), backoff)
        )
        if n < ngram.order:
            backoff += ngram.backoffs[start:end] * np.float32(BACKOFF_STEP)
            context = np.arange(end - start, dtype=np.int32).repeat(
                np.diff(ngram.children[start : end + 1])
            )
            start, end = end, end + len(context)
    return levels


def unigram_log_probs(ngram: NGram, words: int) -> Floats:
    return _log_probs(ngram.entries[:words])


def _log_probs(entries: NDArray[np.uint32]) -> Floats:
    return (entries & ((1 << PROB_BITS) - 1)).astype(np.float32) * -PROB_STEP


@compiled
def advance(ngram: NGram, state: Ints, word: int) -> float:
    """The log-probability of `word` after `state`, which is moved on past the word.

    `state[k]` is the node of the last k + 1 words. It is NONE where the model lacks them, and also
    where they can change no later score, so that histories with the same future have equal states.
    """
    entries, children, backoffs = ngram.entries, ngram.children, ngram.backoffs
    node = word
    log_prob = -PROB_STEP * (entries[node] & ((1 << PROB_BITS) - 1))
    for k in range(ngram.order - 1):
        context = state[k]
        matters = node != NONE and (children[node] < children[node + 1] or backoffs[node] != 0)
        state[k] = node if matters else NONE
        node = NONE
        if context != NONE:
            low, high = np.int64(children[context]), np.int64(children[context + 1])
            end = high
            while low < high:
                middle = (low + high) >> 1
                if entries[middle] >> PROB_BITS < word:
                    low = middle + 1
                else:
                    high = middle
            if low < end and entries[low] >> PROB_BITS == word:
                node = int(low)
                log_prob = -PROB_STEP * (entries[node] & ((1 << PROB_BITS) - 1))
            else:
                log_prob += BACKOFF_STEP * backoffs[context]
    return float(log_prob)


@compiled
def start_state(ngram: NGram) -> Ints:
    state = np.full(ngram.order - 1, NONE, np.int32)
    advance(ngram, state, START)
    return state


@compiled
def state_key(state: Ints) -> int:
    """The longest context, which decides all the shorter ones. Longer n-grams have higher nodes."""
    key = NONE
    for node in state:
        key = max(key, node)
    return key
