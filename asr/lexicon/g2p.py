"""Grapheme-to-phoneme conversion (G2P): an n-gram over pairs of a letter and its sounds."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from asr.compiling import compiled
from asr.lm.kneser_ney import estimate
from asr.lm.ngram import END, MARKERS, START, Ints, NGram, advance, start_state
from asr.text.dictionary import Pronunciation, cmudict
from asr.text.units import ENGLISH_LETTERS, PHONES

ORDER = 6
BEAM = 12
ALIGNMENT_ROUNDS = 4

# A letter sounds as no phone, one or two. A pair is letter * SOUNDS + first * UNITS + second.
UNITS = len(PHONES)
SOUNDS = UNITS * UNITS
_LETTERS = bytes.maketrans(
    "".join(ENGLISH_LETTERS[2:]).encode(), bytes(range(2, len(ENGLISH_LETTERS)))
)
_LEARNING = Lock()


class G2P:
    """Learns from a dictionary in a few seconds, so there is no model to store."""

    def __init__(self, dictionary: Mapping[str, Sequence[Pronunciation]]) -> None:
        # Initialisms ("w" with seven phones) cannot be aligned, and would teach nothing.
        entries = [(w, p) for w, known in dictionary.items() for p in known if len(p) <= 2 * len(w)]
        letters, letter_starts = _flatten(
            [word.encode().translate(_LETTERS) for word, _ in entries]
        )
        phones, phone_starts = _flatten([sounds for _, sounds in entries])

        # Hard EM. It starts from words with a phone for each letter, where the alignment is plain.
        sizes, phone_sizes = np.diff(letter_starts), np.diff(phone_starts)
        plain = sizes == phone_sizes
        pairs = letters[plain.repeat(sizes)] * SOUNDS + phones[plain.repeat(phone_sizes)] * UNITS
        counts = np.bincount(pairs, minlength=len(ENGLISH_LETTERS) * SOUNDS).reshape(-1, SOUNDS)
        counts[:, 0] = counts.sum(axis=1) // 10
        for _ in range(ALIGNMENT_ROUNDS):
            scores = np.log((counts + 0.1) / (counts + 0.1).sum(axis=1, keepdims=True)).ravel()
            pairs = _align(letters, letter_starts, phones, phone_starts, scores)
            counts = np.bincount(pairs, minlength=counts.size).reshape(counts.shape)

        self._pairs, ids = np.unique(pairs, return_inverse=True)
        by_letter = np.searchsorted(self._pairs, SOUNDS * np.arange(len(ENGLISH_LETTERS) + 1))
        self._first_token = (by_letter + len(MARKERS)).astype(np.int32)
        edges = np.stack([letter_starts[:-1], letter_starts[1:]], axis=1).ravel()
        tokens = np.insert(ids + len(MARKERS), edges, np.tile([START, END], len(entries)))
        self._ngram = estimate(tokens.astype(np.int32), len(self._pairs) + len(MARKERS), ORDER)

    def __call__(self, word: str) -> Pronunciation:
        """Empty if the word holds a letter that English lacks."""
        if not set(word) <= set(ENGLISH_LETTERS[2:]):
            return b""
        letters = np.frombuffer(word.encode().translate(_LETTERS), np.uint8).astype(np.int32)
        sounds = self._pairs[_best_tokens(self._ngram, self._first_token, letters) - len(MARKERS)]
        return bytes(
            phone for s in (sounds % SOUNDS).tolist() for phone in divmod(s, UNITS) if phone
        )


def pronounce(words: Iterable[str]) -> dict[str, list[Pronunciation]]:
    """CMUdict's pronunciations, or a guess. A word that has neither is left out."""
    found = {}
    for word in words:
        if known := cmudict().get(word):
            found[word] = known
        elif word.isascii() and (guess := _guess(word)):
            found[word] = [guess]
    return found


def _guess(word: str) -> Pronunciation:
    with _LEARNING:  # so that threads do not each learn one of their own
        g2p = _english()
    return g2p(word)


@cache
def _english() -> G2P:
    return G2P(cmudict())


def _flatten(rows: list[bytes]) -> tuple[Ints, Ints]:
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return np.frombuffer(b"".join(rows), np.uint8).astype(np.int32), starts


@compiled
def _align(
    letters: Ints,
    letter_starts: Ints,
    phones: Ints,
    phone_starts: Ints,
    scores: NDArray[np.float64],
) -> Ints:
    """The pair of each letter, in the best split of each word's phones among its letters."""
    pairs = np.zeros_like(letters)
    for entry in range(len(letter_starts) - 1):
        word = letters[letter_starts[entry] : letter_starts[entry + 1]]
        sounds = phones[phone_starts[entry] : phone_starts[entry + 1]]
        best = np.full((len(word) + 1, len(sounds) + 1), -np.inf)
        last_pair = np.zeros(best.shape, np.int32)
        best[0, 0] = 0
        for i in range(len(word)):
            for j in range(len(sounds) + 1):
                pair = word[i] * SOUNDS
                for taken in range(min(2, len(sounds) - j) + 1):
                    if taken:
                        pair += sounds[j + taken - 1] * (UNITS if taken == 1 else 1)
                    # The margin settles ties, as in "ll", the same way in every word.
                    if best[i, j] + scores[pair] > best[i + 1, j + taken] - 1e-9:
                        best[i + 1, j + taken] = best[i, j] + scores[pair]
                        last_pair[i + 1, j + taken] = pair
        j = len(sounds)
        for i in range(len(word), 0, -1):
            pair = pairs[letter_starts[entry] + i - 1] = last_pair[i, j]
            j -= int(pair % SOUNDS >= UNITS) + int(pair % UNITS > 0)
    return pairs


@compiled
def _best_tokens(ngram: NGram, first_token: Ints, letters: Ints) -> Ints:
    """A beam search that picks one of each letter's tokens."""
    states = start_state(ngram).reshape(1, -1)
    scores = np.zeros(1)
    paths = np.zeros((1, len(letters)), np.int32)
    for i, letter in enumerate(letters):
        choices = first_token[letter + 1] - first_token[letter]
        source = np.arange(len(scores) * choices) // choices
        tokens = first_token[letter] + np.arange(len(source)) % choices
        states, scores = states[source], scores[source]
        for row in range(len(source)):
            scores[row] += advance(ngram, states[row], tokens[row])
            if i == len(letters) - 1:
                scores[row] += advance(ngram, states[row], END)
        kept = np.argsort(-scores)[:BEAM]
        states, scores, paths = states[kept], scores[kept], paths[source[kept]]
        for row in range(len(kept)):
            paths[row, i] = tokens[kept[row]]
    best: Ints = paths[0]
    return best
