"""The compiled loop of the beam search.

A hypothesis is a node of the lexicon tree, a language-model state, and whether its last frame was
blank. Its score is that of its best path (Viterbi), with the look-ahead of its node included.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asr.compiling import compiled
from asr.decoding.tree import ROOT, Tree
from asr.lm.ngram import END, NONE, Floats, Ints, NGram, advance, start_state, state_key
from asr.text.units import BLANK, BOUNDARY

UNFINISHED = -1e6  # added to a hypothesis that ends inside a word, so that it only wins if all do

# The columns of a hypothesis. SOURCE is its row in the frame before, UNIT what it made of this
# frame, and WORD the word that this frame completed. Of the hypotheses with other words that were
# merged into it, the best is its rival, which was behind by MARGIN thousandths of a nat.
SOURCE, UNIT, WORD, NODE, RIVAL_SOURCE, RIVAL_WORD, MARGIN = range(7)
COLUMNS = 7
UNRIVALLED = 1_000_000


class Hotwords(NamedTuple):
    """Lexicon words from `first` on are phrases, each a run of the n-gram's words."""

    first: int
    starts: Ints
    words: Ints
    log_prob: float  # mixed into each phrase's probability, whatever its context


class Settings(NamedTuple):
    lm_weight: float
    word_bonus: float
    beam: int  # hypotheses that outlive a frame
    margin: float  # how far below the best one they may score
    unit_margin: float  # how far below a frame's best unit another is still tried
    by_history: bool  # merge only equal word sequences, instead of all equal states


@compiled
def _word_score(ngram: NGram, hot: Hotwords, state: Ints, word: int, settings: Settings) -> float:
    """What a finished word adds to a score. Moves the state on."""
    if word < hot.first:
        return settings.lm_weight * advance(ngram, state, word) + settings.word_bonus
    log_prob = 0.0
    start, end = hot.starts[word - hot.first], hot.starts[word - hot.first + 1]
    for index in range(start, end):
        log_prob += advance(ngram, state, hot.words[index])
    mixed = np.logaddexp(log_prob, hot.log_prob)
    return float(settings.lm_weight * mixed + settings.word_bonus * (end - start))


@compiled
def search(
    log_probs: Floats, tree: Tree, ngram: NGram, hot: Hotwords, settings: Settings
) -> tuple[Ints, NDArray[np.float64], Ints]:
    """Returns backpointers (frames + 1, beam, columns), and the score and row of every ending.

    A row of endings is (row in the last frame, word that the end of the audio completed).
    """
    frames, units = log_probs.shape
    beam, weight = settings.beam, settings.lm_weight
    children, first_word, look_ahead = tree.children, tree.first_word, tree.look_ahead
    memory = ngram.order - 1

    backpointers = np.empty((frames + 1, beam, COLUMNS), np.int32)
    scores, keys = np.zeros(beam), np.zeros(beam, np.int64)
    states = np.empty((beam, memory), np.int32)
    backpointers[0, 0, UNIT], backpointers[0, 0, NODE], alive = BLANK, ROOT, 1
    states[0] = start_state(ngram)
    keys[0] = state_key(states[0])

    # The next frame's candidates, and a hash table that finds the one with a given identity.
    room = 32 * beam + units
    rows, new_scores = np.empty((room, COLUMNS), np.int32), np.empty(room)
    new_keys, new_states = np.empty(room, np.int64), np.empty((room, memory), np.int32)
    histories, new_histories = np.zeros(beam, np.int64), np.empty(room, np.int64)  # hashes of words
    slots = np.empty(room, np.int64)
    last_slot = (1 << int(np.log2(room) + 2)) - 1
    table = np.full(last_slot + 1, NONE, np.int32)
    state = np.empty(memory, np.int32)

    for t in range(frames):
        frame = log_probs[t]
        worst_unit = frame.max() - settings.unit_margin
        count, floor = 0, -np.inf
        for source in range(alive):
            node, last = backpointers[t, source, NODE], backpointers[t, source, UNIT]
            first_child, ending = children[node], first_word[node]
            branches = children[node + 1] - first_child
            words = first_word[node + 1] - ending if frame[BOUNDARY] >= worst_unit else 0

            # The moves: -2 a blank, -1 the same unit again, then each child, then each word's end.
            for move in range(-2, branches + words):
                target, word, key, score = node, NONE, keys[source], scores[source]
                history = histories[source]
                if move == -2:
                    unit = BLANK
                elif move == -1:
                    unit = tree.unit[node]
                    if last == BLANK and node != ROOT:
                        continue
                elif move < branches:
                    target = first_child + move
                    unit = tree.unit[target]
                    if unit == last or frame[unit] < worst_unit:
                        continue
                    score += weight * (look_ahead[target] - look_ahead[node])
                else:
                    target, unit, word = ROOT, BOUNDARY, tree.words[ending + move - branches]
                    for k in range(memory):
                        state[k] = states[source, k]
                    score += _word_score(ngram, hot, state, word, settings)
                    score -= weight * look_ahead[node]
                    history = history * 1000003 + word + 1
                    key = history if settings.by_history else state_key(state)
                score += frame[unit]
                if score <= floor:
                    continue
                floor = max(floor, score - settings.margin)

                slot = ((key * 7919 + target * 2 + (unit == BLANK)) * 2654435761 >> 15) & last_slot
                while True:
                    row = table[slot]
                    if row == NONE or (
                        new_keys[row] == key
                        and rows[row, NODE] == target
                        and rows[row, UNIT] == unit
                    ):
                        break
                    slot = (slot + 1) & last_slot
                if row == NONE:
                    if count == room:
                        continue  # sources come best first, so only the worst lose their turn
                    row = table[slot] = count
                    slots[row] = slot
                    rows[row, MARGIN] = UNRIVALLED
                    count += 1
                else:
                    gain = int(1000 * (score - new_scores[row]))
                    rivals = history != new_histories[row]
                    if score <= new_scores[row]:
                        if rivals and -gain < rows[row, MARGIN]:
                            rows[row, RIVAL_SOURCE], rows[row, RIVAL_WORD] = source, word
                            rows[row, MARGIN] = -gain
                        continue
                    if rivals:
                        rows[row, RIVAL_SOURCE] = rows[row, SOURCE]
                        rows[row, RIVAL_WORD], rows[row, MARGIN] = rows[row, WORD], 0
                    rows[row, MARGIN] += gain
                new_scores[row], new_keys[row], new_histories[row] = score, key, history
                rows[row, SOURCE], rows[row, UNIT] = source, unit
                rows[row, WORD], rows[row, NODE] = word, target
                for k in range(memory):
                    new_states[row, k] = states[source, k] if word == NONE else state[k]

        alive = 0
        for row in _best_first(new_scores[:count], floor, beam):
            scores[alive], keys[alive] = new_scores[row], new_keys[row]
            histories[alive] = new_histories[row]
            for k in range(COLUMNS):
                backpointers[t + 1, alive, k] = rows[row, k]
            for k in range(memory):
                states[alive, k] = new_states[row, k]
            alive += 1
        for row in range(count):
            table[slots[row]] = NONE

    # The end of the audio completes a word just as a boundary does.
    count = 0
    for source in range(alive):
        node = backpointers[frames, source, NODE]
        for index in range(first_word[node] - 1, first_word[node + 1]):
            word = tree.words[index] if index >= first_word[node] else NONE
            for k in range(memory):
                state[k] = states[source, k]
            score = scores[source] - weight * look_ahead[node]
            if word != NONE:
                score += _word_score(ngram, hot, state, word, settings)
            elif node != ROOT:
                score += UNFINISHED
            if count < room:
                new_scores[count] = score + weight * advance(ngram, state, END)
                rows[count, 0], rows[count, 1] = source, word
                count += 1
    return backpointers, new_scores[:count], rows[:count, :2].copy()


@compiled
def _best_first(scores: NDArray[np.float64], floor: float, most: int) -> NDArray[np.int64]:
    """Rows above the floor, ordered by a counting sort: near enough, in a tenth of the time."""
    bins = 128
    best, worst = -np.inf, np.inf
    for score in scores:
        best, worst = max(best, score), min(worst, score)
    scale = (bins - 1) / (best - max(worst, floor) + 1e-6)
    starts = np.zeros(bins + 1, np.int64)
    for score in scores:
        if score > floor:
            starts[int((best - score) * scale) + 1] += 1
    for index in range(bins):
        starts[index + 1] += starts[index]
    order = np.empty(starts[bins], np.int64)
    for row in range(len(scores)):
        if scores[row] > floor:
            index = int((best - scores[row]) * scale)
            order[starts[index]] = row
            starts[index] += 1
    return order[:most]
