"""Several language models interpolated into one, and the shares that fit a text best."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from asr.compiling import compiled
from asr.lexicon.lexicon import Lexicon
from asr.lm.ngram import (
    END,
    NONE,
    START,
    UNKNOWN,
    Floats,
    Ints,
    Level,
    NGram,
    TrieBuilder,
    advance,
    pack,
    prune_to_size,
    unpack,
)
from asr.lm.store import LanguageModel

LEAST_SHARE = 0.05  # no model is silenced, however badly it fits the validation text
EM_ROUNDS = 50


class Mixture:
    """Models over one vocabulary: the first one's words, then those that the others add."""

    def __init__(self, models: Sequence[LanguageModel]) -> None:
        self.models = models
        self.words, self.ids = list(models[0].words), dict(models[0].ids)
        self.phones = models[0].phones
        self.mixed_ids = [np.arange(len(self.words), dtype=np.int32)]
        for lm in models[1:]:
            for word in lm.words:
                if self.ids.setdefault(word, len(self.words)) == len(self.words):
                    self.words.append(word)
            ids = np.array([self.ids[word] for word in lm.words], np.int32)
            theirs = Lexicon(ids[lm.phones.words], lm.phones.lengths, lm.phones.units)
            self.phones = self.phones.joined(theirs.without(self.phones.words))
            self.mixed_ids.append(ids)
        self.order = max(lm.ngram.order for lm in models)

    def best_shares(self, texts: Sequence[Sequence[str]]) -> list[float]:
        """Those with the lowest perplexity, by expectation maximisation.

        Each text is a list of normalised sentences, and counts the same, whatever its length.
        """
        by_text = [self._probabilities(self._positions(text)) for text in texts]
        shares = np.full(len(self.models), 1 / len(self.models))
        for _ in range(EM_ROUNDS):
            parts = [shares[:, None] * each for each in by_text]
            shares = np.mean([(part / part.sum(0)).mean(1) for part in parts], axis=0)
        shares = np.maximum(shares, LEAST_SHARE)
        return (shares / shares.sum()).round(2).tolist()

    def merge(self, shares: Sequence[float], max_bytes: float = np.inf) -> LanguageModel:
        """Keeps the n-grams of all the models, or those that matter most if they do not fit."""
        weights = np.array(shares, np.float32) / sum(shares)
        builder, tables, contexts = TrieBuilder(), [], []
        for each in zip(*map(self._ngrams, self.models, self.mixed_ids), strict=True):
            rows = np.concatenate(each)
            chosen, context = builder.add(rows)
            tables.append(rows[chosen])
            contexts.append(context)
        probs = [weights @ self._probabilities(rows) for rows in tables]
        levels, worth = _with_backoffs(tables, contexts, probs)

        named = [f"{w:.0%} {lm.description}" for w, lm in zip(weights, self.models, strict=True)]
        lm = LanguageModel(pack(levels), self.words, self.phones, f"a mix of {'; '.join(named)}")
        if lm.size <= max_bytes:
            return lm
        for n in range(len(worth) - 1, 1, -1):  # an n-gram needs its context
            np.maximum.at(worth[n - 1], contexts[n], worth[n])
        kept = prune_to_size(worth, max_bytes - (lm.size - lm.ngram.size))
        renumbered = [np.zeros(1, np.int32), *(np.cumsum(k, dtype=np.int32) - 1 for k in kept)]
        levels, _ = _with_backoffs(
            [rows[k] for rows, k in zip(tables, kept, strict=True)],
            [new[context[k]] for new, context, k in zip(renumbered, contexts, kept, strict=False)],
            [prob[k] for prob, k in zip(probs, kept, strict=True)],
        )
        return LanguageModel(pack(levels), lm.words, lm.phones, lm.description)

    def _positions(self, sentences: Sequence[str]) -> Ints:
        """A row for each word and each sentence's end, with the words before it."""
        order, start = self.order, [START] * (self.order - 1)
        padded = [[*start, *(self.ids.get(w, UNKNOWN) for w in s.split()), END] for s in sentences]
        rows = [s[end - order : end] for s in padded for end in range(order, len(s) + 1)]
        return np.array(rows, np.int32)

    def _probabilities(self, rows: Ints) -> Floats:
        """(models, rows): of each row's last word. A word that a model lacks has none there."""
        result = np.empty((len(self.models), len(rows)), np.float32)
        for out, lm, mixed_ids in zip(result, self.models, self.mixed_ids, strict=True):
            local = np.full(len(self.words), UNKNOWN, np.int32)
            local[mixed_ids] = np.arange(len(mixed_ids))
            known = (local[rows[:, -1]] != UNKNOWN) | (rows[:, -1] == UNKNOWN)
            out[:] = np.exp(_score_rows(lm.ngram, local[rows])) * known
        return result

    def _ngrams(self, lm: LanguageModel, mixed_ids: Ints) -> list[Ints]:
        """For each order, the model's n-grams as rows of word ids."""
        tables = [np.zeros((1, 0), np.int32)]
        for level in unpack(lm.ngram, len(lm.words)):
            tables.append(np.column_stack([tables[-1][level.context], mixed_ids[level.word]]))
        return tables[1:] + [np.zeros((0, n), np.int32) for n in range(len(tables), self.order + 1)]


def _with_backoffs(
    tables: list[Ints], contexts: list[Ints], probs: list[Floats]
) -> tuple[list[Level], list[NDArray[np.floating]]]:
    """The levels, and each n-gram's worth: what backing off instead would add to the entropy."""
    levels: list[Level] = []
    worth: list[NDArray[np.floating]] = [np.full(len(probs[0]), np.inf)]
    joint = probs[0].copy()  # of all of an n-gram's words
    joint[START] = joint[END]
    for rows, context, prob in zip(tables, contexts, probs, strict=True):
        if levels:  # what a context's n-grams leave over goes to the other words, in proportion
            shorter = np.exp(_score_rows(pack(levels), np.ascontiguousarray(rows[:, 1:])))
            left, below = (1 - np.bincount(context, p, len(joint)) for p in (prob, shorter))
            levels[-1].backoff[:] = np.log(np.maximum(left, 1e-4) / np.maximum(below, 1e-4))
            joint = joint[context] * prob
            gain = np.log(prob / shorter) - levels[-1].backoff[context]
            worth.append(joint * (gain - 1 + np.exp(-gain)))
        levels.append(Level(context, rows[:, -1], np.log(prob), np.zeros_like(prob)))
    return levels, worth


@compiled
def _score_rows(ngram: NGram, rows: Ints) -> Floats:
    log_probs = np.empty(len(rows), np.float32)
    state = np.empty(ngram.order - 1, np.int32)
    for row in range(len(rows)):
        state[:] = NONE
        for word in rows[row]:
            log_probs[row] = advance(ngram, state, word)
    return log_probs
