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
    look_ahead: Floats  # the log of the summed probability of the words at or below each node
    first_word: Ints  # the words that end at node n are words[first_word[n] : first_word[n + 1]]
    words: Ints


def build_tree(lexicon: Lexicon, log_probs: Floats) -> Tree:
    """`log_probs` has each word's probability out of context."""
    size = int(lexicon.units.max(initial=0)) + 1
    going = np.arange(len(lexicon.lengths), dtype=np.int32)  # the runs that have units left
    starts = np.cumsum(lexicon.lengths, dtype=np.int32) - lexicon.lengths
    node = np.zeros_like(going)  # how far down each run has come
    units, parents = [np.array([BOUNDARY], np.int32)], []  # of the nodes at each depth
    nodes = 1
    for depth in range(lexicon.lengths.max(initial=0)):
        going = going[lexicon.lengths[going] > depth]
        steps = node[going] * np.int64(size) + lexicon.units[starts[going] + depth]
        edges, which = np.unique(steps, return_inverse=True)
        node[going] = nodes + which
        nodes += len(edges)
        parents.append((edges // size).astype(np.int32))
        units.append((edges % size).astype(np.int32))

    below = np.zeros(nodes, np.float32)
    np.add.at(below, node, np.exp(log_probs)[lexicon.words])
    end = nodes
    for level in reversed(parents):
        np.add.at(below, level, below[end - len(level) : end].copy())
        end -= len(level)
    below[ROOT] = 1

    return Tree(
        np.concatenate(units),
        1 + _offsets(parents, nodes),
        np.log(below, out=below),
        _offsets([node], nodes),
        lexicon.words[np.argsort(node, kind="stable")],
    )


def _offsets(owners: list[Ints], nodes: int) -> Ints:
    """Where each node's items start, once they are sorted by the node that owns them."""
    counts = np.zeros(nodes + 1, np.int32)
    for each in owners:
        np.add.at(counts[1:], each, np.int32(1))
    return np.cumsum(counts, out=counts)
