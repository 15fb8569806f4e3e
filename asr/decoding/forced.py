"""Forced alignment: the best CTC path through known units."""

import numpy as np

from asr.compiling import compiled
from asr.lm.ngram import Floats, Ints
from asr.text.units import BLANK


@compiled
def forced_path(log_probs: Floats, units: Ints) -> Ints:
    """The unit of each frame. There must be `frames_needed(units)` frames, and at least one.

    It takes a byte for each pair of a frame and a state, so callers keep both short.
    """
    states = np.full(2 * len(units) + 1, BLANK, np.int32)
    states[1::2] = units
    came_by = np.zeros((len(log_probs), len(states)), np.uint8)  # a stride of 0, 1 or 2 states
    best = np.full(len(states), -np.inf)
    best[0] = 0
    for t in range(len(log_probs)):
        for s in range(len(states) - 1, -1, -1):  # downwards, so `best` below s is still of t - 1
            stride = 1 if s >= 1 and best[s - 1] > best[s] else 0
            if s >= 2 and states[s] != states[s - 2] and best[s - 2] > best[s - stride]:
                stride = 2
            came_by[t, s] = stride
            best[s] = best[s - stride] + log_probs[t, states[s]]

    s = len(states) - 1
    if s and best[s - 1] > best[s]:
        s -= 1
    path = np.empty(len(log_probs), np.int32)
    for t in range(len(log_probs) - 1, -1, -1):
        path[t] = states[s]
        s -= int(came_by[t, s])
    return path
