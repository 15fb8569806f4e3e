"""Following the search's backpointers: the way to an ending, and each word's winning margin."""

import numpy as np
from numpy.typing import NDArray

from asr.compiling import compiled
from asr.decoding.kernel import MARGIN, RIVAL_SOURCE, RIVAL_WORD, SOURCE, UNRIVALLED, WORD
from asr.lm.ngram import NONE, Ints

Scores = NDArray[np.float64]
ENDINGS = 20  # the best ones, which are taken as rivals too


@compiled
def trace_back(backpointers: Ints, ending: Ints) -> tuple[Ints, Ints]:
    """The hypothesis's row before each frame and at the end, and the word completed from each."""
    rows, completed = np.empty(len(backpointers), np.int32), np.empty(len(backpointers), np.int32)
    rows[-1], completed[-1] = ending[0], ending[1]
    for t in range(len(backpointers) - 1, 0, -1):
        rows[t - 1], completed[t - 1] = (
            backpointers[t, rows[t], SOURCE],
            backpointers[t, rows[t], WORD],
        )
    return rows, completed


def margins(
    backpointers: Ints, rows: Ints, completed: Ints, endings: Ints, behind: Scores
) -> Scores:
    """For each completed word, how far behind the best rival without it was."""
    merges = backpointers[np.arange(1, len(rows)), rows[1:]]
    frames = np.flatnonzero(merges[:, MARGIN] < UNRIVALLED)
    best = np.argsort(behind)[:ENDINGS]
    return _contest(
        backpointers,
        rows,
        completed,
        np.concatenate([frames, np.full(len(best), len(rows) - 1)]),
        np.concatenate([merges[frames][:, [RIVAL_SOURCE, RIVAL_WORD]], endings[best]]).ravel(),
        np.concatenate([merges[frames, MARGIN] / 1000, behind[best]]),
    )


@compiled
def _contest(
    backpointers: Ints,
    rows: Ints,
    completed: Ints,
    frames: NDArray[np.int64],
    rivals: Ints,
    behind: Scores,
) -> Scores:
    """Each rival is followed back to where it left the winner, and contests the words since."""
    margin = np.full(len(rows), np.inf)
    said = np.empty(len(rows), np.int32)
    for index, last in enumerate(frames):
        t, row = last, rivals[2 * index]
        said[t] = rivals[2 * index + 1]
        while row != rows[t]:
            said[t - 1], row = backpointers[t, row, WORD], backpointers[t, row, SOURCE]
            t -= 1
        for at in range(t, last + 1):
            if completed[at] != NONE and completed[at] not in said[t : last + 1]:
                margin[at] = min(margin[at], behind[index])
    return margin
