"""Maximum mutual information (MMI): the transcript against its rivals, under a language model.

CTC makes the network rule out every other string of units, though a search never considers most of
them. MMI weighs each string by an n-gram, so a small network is spent on the confusions that a
language model cannot settle. This form of it is known as lattice-free MMI, or CTC-CRF.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from asr.compiling import compiled
from asr.lm.ngram import NONE, Floats, Ints
from asr.text.units import BLANK, BOUNDARY

LONGEST_HISTORY = 6  # units
LEAST_COUNT = 10  # of a history that gets a state
TABLE = 10_000_000  # about the most states times units; more text or units raise that count
BACKOFF = 2.0  # counts that go to the shorter history, for each unit seen after one (Witten-Bell)
FLOOR = 2e-4  # of a frame's likeliest arc, below which another is dropped
MOST_ARCS = 4000  # in a frame
SHARPNESS = 0.7  # that MMI leaves; with it, keywords raise about as many false alarms as before


class UnitNGram(NamedTuple):
    """An n-gram of a head's units, as an automaton. State n + 1 is the history of unit n alone."""

    probs: Floats  # (states, units)
    following: Ints  # (states, units): the state that each unit leads to
    last: Ints  # (states,): the unit that each history ends in

    @classmethod
    def estimate(cls, texts: Iterable[list[int]], size: int) -> "UnitNGram":
        """`size` is the number of units. Each round adds the histories that are one unit longer."""
        units = np.concatenate([[BOUNDARY], *(np.array([*text, BOUNDARY]) for text in texts)])
        least = max(LEAST_COUNT, len(units) * size // TABLE)
        probs, following = np.full((1, size), 1 / size, np.float32), np.zeros((1, size), np.int32)
        last, shorter, first = np.array([BLANK]), np.array([0]), 0  # from `first`, states are new
        states = np.zeros(len(units), np.int64)  # the one before each unit
        for length in range(LONGEST_HISTORY + 1):
            keys = ((states - first) * size + units)[states >= first]
            counts = np.bincount(keys, minlength=len(shorter) * size).reshape(-1, size)
            spare = BACKOFF * (counts > 0).sum(1, keepdims=True) + 1e-3
            smooth = (counts + spare * probs[shorter]) / (counts.sum(1, keepdims=True) + spare)
            probs = np.concatenate([probs[:first], smooth], dtype=np.float32)
            following = np.concatenate([following[:first], following[shorter]])
            if length < LONGEST_HISTORY:
                rows, ends = np.nonzero(counts >= (least if length else 0))
                shorter, last = following[first + rows, ends], np.append(last, ends)
                following[first + rows, ends] = len(probs) + np.arange(len(rows))
                states[1:], first = following[states, units][:-1], len(probs)
        return cls(probs, following, last)

    def log_prob(self, text: list[int]) -> float:
        state, total = BOUNDARY + 1, 0.0
        for unit in text:
            state, total = self.following[state, unit], total + np.log(self.probs[state, unit])
        return float(total)


def log_total(log_probs: Tensor, ngram: UnitNGram) -> Tensor:
    """The summed probability of all CTC paths through (frames, units), weighed by the n-gram."""
    total, shares = _forward_backward(log_probs.detach().cpu().double().exp().numpy(), ngram)
    gradient = torch.from_numpy(shares).to(log_probs)
    return total + (gradient * (log_probs - log_probs.detach())).sum()


@compiled
def _forward_backward(probs: Floats, ngram: UnitNGram) -> tuple[float, Floats]:
    """The log of the total, and each unit's share of it in each frame, which is its gradient.

    A node is a frame, a state of the n-gram, and whether the frame was blank.
    """
    room = len(probs) * MOST_ARCS + 1
    arcs, weights = np.empty((room, 4), np.int32), np.empty(room)  # source, target, frame, unit
    keys, forward = np.empty(room, np.int32), np.empty(room)
    latest = np.full(2 * len(ngram.last), NONE, np.int32)  # the newest node with each key
    keys[0], forward[0] = 2 * (BOUNDARY + 1) + 1, 1.0
    start, nodes, count, total = 0, 1, 0, 0.0

    for t, frame in enumerate(probs):
        end, first_arc, floor, likeliest = nodes, count, 0.0, np.argsort(-frame)
        for source in start + np.argsort(-forward[start:end]):
            state, after_blank = divmod(keys[source], 2)
            for unit in likeliest:
                weight = frame[unit]
                if forward[source] * weight <= floor or count - first_arc == MOST_ARCS:
                    break
                if unit == BLANK or (unit == ngram.last[state] and not after_blank):
                    key = 2 * state + (unit == BLANK)
                else:
                    weight *= ngram.probs[state, unit]
                    if forward[source] * weight <= floor:
                        continue
                    key = 2 * ngram.following[state, unit]
                floor = max(floor, FLOOR * forward[source] * weight)
                if latest[key] < end:
                    latest[key], keys[nodes], forward[nodes] = nodes, key, 0.0
                    nodes += 1
                forward[latest[key]] += forward[source] * weight
                arcs[count], weights[count] = (source, np.int64(latest[key]), t, unit), weight
                count += 1
        scale = forward[end:nodes].sum()  # or long clips would underflow
        forward[end:nodes] /= scale
        weights[first_arc:count] /= scale
        start, total = end, total + np.log(scale)

    backward, shares = np.zeros(nodes), np.zeros_like(probs)
    backward[start:] = 1.0
    for arc in range(count - 1, -1, -1):
        source, target, t, unit = arcs[arc]
        backward[source] += weights[arc] * backward[target]
        shares[t, unit] += forward[source] * weights[arc] * backward[target]
    return total, shares
