"""Reading the trail that the search leaves: the way to an ending, and each word's lead."""

import numpy as np
from numpy.typing import NDArray

from asr.decoding.kernel import LEAD, RIVAL_SOURCE, RIVAL_WORD, SOURCE, UNRIVALLED, WORD
from asr.lm.compiling import compiled
from asr.lm.ngram import NONE, Ints

Scores = NDArray[np.float64]
ENDINGS = 20  # the best ones, which are taken as rivals too


@compiled
def trace_back(trail: Ints, ending: Ints) -> tuple[Ints, Ints]:
    """The hypothesis's row before each frame and at the end, and the word completed from each."""
    rows, completed = np.empty(len(trail), np.int32), np.empty(len(trail), np.int32)
    rows[-1], completed[-1] = ending[0], ending[1]
    for t in range(len(trail) - 1, 0, -1):
        rows[t - 1], completed[t - 1] = trail[t, rows[t], SOURCE], trail[t, rows[t], WORD]
    return rows, completed


def leads(trail: Ints, rows: Ints, completed: Ints, endings: Ints, behind: Scores) -> Scores:
    """For each completed word, how far behind the best rival without it was."""
    merges = trail[np.arange(1, len(rows)), rows[1:]]
    frames = np.flatnonzero(merges[:, LEAD] < UNRIVALLED)
    best = np.argsort(behind)[:ENDINGS]
    return _contest(
        trail,
        rows,
        completed,
        np.concatenate([frames, np.full(len(best), len(rows) - 1)]),
        np.concatenate([merges[frames][:, [RIVAL_SOURCE, RIVAL_WORD]], endings[best]]).ravel(),
        np.concatenate([merges[frames, LEAD] / 1000, behind[best]]),
    )


@compiled
def _contest(
    trail: Ints,
    rows: Ints,
    completed: Ints,
    frames: NDArray[np.int64],
    rivals: Ints,
    behind: Scores,
) -> Scores:
    """Each rival is followed back to where it left the winner, and contests the words since."""
    lead = np.full(len(rows), np.inf)
    said = np.empty(len(rows), np.int32)
    for index, last in enumerate(frames):
        t, row = last, rivals[2 * index]
        said[t] = rivals[2 * index + 1]
        while row != rows[t]:
            said[t - 1], row = trail[t, row, WORD], trail[t, row, SOURCE]
            t -= 1
        for at in range(t, last + 1):
            if completed[at] != NONE and completed[at] not in said[t : last + 1]:
                lead[at] = min(lead[at], behind[index])
    return lead
