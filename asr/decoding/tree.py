"""The lexicon as a prefix tree in flat arrays, with the look-ahead that guides the search."""

from typing import NamedTuple

import numpy as np

from asr.lexicon.lexicon import Lexicon
from asr.lm.ngram import Floats, Ints
from asr.text.units import BOUNDARY

ROOT = 0


class Tree(NamedTuple):
    """Nodes are numbered breadth first, so the children of each lie side by side."""

    unit: Ints  # on the edge into each node; the root is entered by a word boundary
    children: Ints  # node n's are children[n] to children[n + 1]
    look_ahead: Floats  # the log-probability of the likeliest word at or below each node
    first_word: Ints  # the words that end at node n are words[first_word[n] : first_word[n + 1]]
    words: Ints


def build_tree(lexicon: Lexicon, log_probs: Floats) -> Tree:
    """`log_probs` has each word's probability out of context."""
    size = int(lexicon.units.max(initial=0)) + 1
    starts = np.cumsum(lexicon.lengths, dtype=np.int64) - lexicon.lengths
    node = np.zeros(len(starts), np.int64)  # how far down each run has come
    going = np.arange(len(starts))
    edges = [np.array([BOUNDARY])]  # parent * size + unit, a depth at a time
    nodes = 1
    for depth in range(lexicon.lengths.max(initial=0)):
        going = going[lexicon.lengths[going] > depth]
        steps = node[going] * size + lexicon.units[starts[going] + depth]
        new, which = np.unique(steps, return_inverse=True)
        node[going] = nodes + which
        nodes += len(new)
        edges.append(new)

    look_ahead = np.full(nodes, -np.inf, np.float32)
    np.maximum.at(look_ahead, node, log_probs[lexicon.words])
    end = nodes
    for level in edges[:0:-1]:
        np.maximum.at(look_ahead, level // size, look_ahead[end - len(level) : end].copy())
        end -= len(level)
    look_ahead[ROOT] = 0

    parent, unit = np.divmod(np.concatenate(edges), size)
    unit[ROOT] = BOUNDARY
    return Tree(
        unit.astype(np.int32),
        1 + _offsets(parent[1:], nodes),
        look_ahead,
        _offsets(node, nodes),
        lexicon.words[np.argsort(node, kind="stable")],
    )


def _offsets(groups: np.ndarray, size: int) -> Ints:
    return np.cumsum(np.bincount(groups + 1, minlength=size + 1), dtype=np.int32)
