"""Two language models interpolated into one: a large general one, and one of the user's text."""

import numpy as np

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
    unpack,
)
from asr.lm.store import LanguageModel

SHARES = np.linspace(0.05, 0.95, 19)  # that the new text may get; neither model is ever silenced


def mix(
    general: LanguageModel, own: LanguageModel, validation: list[str], most: float = 1.0
) -> LanguageModel:
    """Keeps the n-grams of both. `own` gets the share, up to `most`, that best fits the texts."""
    words = [*general.words, *(word for word in own.words if word not in general.ids)]
    ids = {word: index for index, word in enumerate(words)}
    own_ids = np.array([ids[word] for word in own.words], np.int32)
    sides = [(general, np.arange(len(general.words), dtype=np.int32)), (own, own_ids)]
    order = max(general.ngram.order, own.ngram.order)

    def probabilities(rows: Ints) -> list[Floats]:
        """By each model, of each row's last word. A word that a model lacks has none there."""
        result = []
        for lm, mixed_ids in sides:
            local = np.full(len(words), UNKNOWN, np.int32)
            local[mixed_ids] = np.arange(len(mixed_ids))
            known = (local[rows[:, -1]] != UNKNOWN) | (rows[:, -1] == UNKNOWN)
            result.append(np.exp(_score_rows(lm.ngram, local[rows])) * known)
        return result

    padded = [
        [START] * (order - 1) + [ids.get(w, UNKNOWN) for w in text.split()] + [END]
        for text in validation
    ]
    rows = np.array(
        [s[end - order : end] for s in padded for end in range(order, len(s) + 1)], np.int32
    )
    by_general, by_own = probabilities(rows)
    shares = np.minimum(SHARES, most)
    share = float(max(shares, key=lambda s: np.log((1 - s) * by_general + s * by_own).sum()))

    builder = TrieBuilder()
    levels: list[Level] = []
    tables = [_rows(lm, mixed_ids, order) for lm, mixed_ids in sides]
    for pair in zip(*tables, strict=True):
        rows = np.concatenate(pair)
        chosen, context = builder.add(rows)
        rows = rows[chosen]
        by_general, by_own = probabilities(rows)
        prob = (1 - share) * by_general + share * by_own
        if levels:  # what a context's n-grams leave over goes to the other words, in proportion
            shorter = np.exp(_score_rows(pack(levels), np.ascontiguousarray(rows[:, 1:])))
            left, below = (
                1 - np.bincount(context, p, len(levels[-1].word)) for p in (prob, shorter)
            )
            levels[-1].backoff[:] = np.log(np.maximum(left, 1e-4) / np.maximum(below, 1e-4))
        levels.append(Level(context, rows[:, -1], np.log(prob), np.zeros_like(prob)))

    added = Lexicon.of(
        (own_ids[w], run) for w, run in own.phones.runs() if own_ids[w] >= len(general.words)
    )
    phones = general.phones.joined(added)
    description = f"{general.description}, mixed with {share:.0%} of a {own.description}"
    return LanguageModel(pack(levels), words, phones, description)


def _rows(lm: LanguageModel, mixed_ids: Ints, order: int) -> list[Ints]:
    """For each order, the model's n-grams as rows of word ids."""
    tables = [np.zeros((1, 0), np.int32)]
    for level in unpack(lm.ngram, len(lm.words)):
        tables.append(np.column_stack([tables[-1][level.context], mixed_ids[level.word]]))
    return tables[1:] + [np.zeros((0, n), np.int32) for n in range(len(tables), order + 1)]


@compiled
def _score_rows(ngram: NGram, rows: Ints) -> Floats:
    log_probs = np.empty(len(rows), np.float32)
    state = np.empty(ngram.order - 1, np.int32)
    for row in range(len(rows)):
        state[:] = NONE
        for word in rows[row]:
            log_probs[row] = advance(ngram, state, word)
    return log_probs
