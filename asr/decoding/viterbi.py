"""The best path through a graph of states, for grammars and keywords."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from asr.compiling import compiled
from asr.decoding.decoder import LogProbs
from asr.lm.ngram import Floats, Ints
from asr.text.units import BLANK, BOUNDARY

SILENT = -1  # the column of a state that takes no frame
FILLER = 0  # the state for all that is not looked for. Paths start and end there
MARGIN = 60.0  # nats below the best path at which another is dropped
MOST_PATHS = 4000  # that outlive a frame


class Graph(NamedTuple):
    columns: Ints  # of the scores, that each state reads. It may stay for any number of frames
    bonuses: Floats  # for entering each state
    starts: Ints  # state n leads to targets[starts[n] : starts[n + 1]]
    targets: Ints


class GraphBuilder:
    def __init__(self) -> None:
        self.columns: list[int] = []
        self.bonuses: list[float] = []
        self.arcs: list[tuple[int, int]] = []

    def state(self, column: int = SILENT, after: Iterable[int] = (), bonus: float = 0.0) -> int:
        self.arcs += [(source, len(self.columns)) for source in after]
        self.columns.append(column)
        self.bonuses.append(bonus)
        return len(self.columns) - 1

    def word(self, after: int, ways: Iterable[Sequence[int]]) -> list[int]:
        """CTC's states for each way to say it: every unit, then a blank. Gives the last ones."""
        ends = []
        for way in ways:
            last, before = [after], BLANK
            for unit in (unit for unit in way if unit != BOUNDARY):
                said = self.state(unit, last[1:] if unit == before else last)
                last, before = [said, self.state(BLANK, [said])], unit
            ends += last
        return ends

    def build(self) -> Graph:
        sources, targets = np.array(self.arcs, np.int32).T
        starts = np.cumsum(
            np.bincount(sources + 1, minlength=len(self.columns) + 1), dtype=np.int32
        )
        return Graph(
            np.array(self.columns, np.int32),
            np.array(self.bonuses, np.float32),
            starts,
            targets[np.argsort(sources, kind="stable")],
        )


def shortfalls(log_probs: LogProbs) -> Floats:
    """Each unit against its frame's best. A word boundary passes for a blank: they come and go."""
    scores = log_probs - log_probs.max(axis=1, keepdims=True)
    scores[:, BLANK] = np.maximum(scores[:, BLANK], scores[:, BOUNDARY])
    return scores


def in_pause(log_probs: LogProbs, frames: int) -> np.ndarray:
    """Whether nothing is spoken within so many frames of each. Beyond the ends, nothing is."""
    spoken = np.pad(log_probs.argmax(axis=1) > BOUNDARY, (frames + 1, frames)).cumsum()
    return spoken[2 * frames + 1 :] == spoken[: -2 * frames - 1]


@compiled
def best_path(scores: Floats, graph: Graph) -> Ints:
    """(frames, columns) -> (steps, 2): each state that the best path passes, with its frame."""
    columns, bonuses, starts, targets = graph
    best, came_from = np.full(len(columns), -np.inf), np.zeros(len(columns), np.int64)
    steps = [(FILLER, -1, -1)]  # a state, its frame, and the step before
    paths = [(0.0, 0)]  # a score, and its last step
    for t in range(len(scores)):
        reached, passed = [FILLER], [FILLER]
        best[FILLER], came_from[FILLER] = -1e30, 0
        pending = paths
        while pending:  # a silent state is passed at once, and so joins this list
            score, step = pending.pop()
            source = steps[step][0]
            for arc in range(starts[source] - (columns[source] != SILENT), starts[source + 1]):
                stays = arc < starts[source]
                state = source if stays else targets[arc]
                new = score + (0.0 if stays else bonuses[state])
                if columns[state] != SILENT:
                    new += scores[t, columns[state]]
                if new <= best[state]:
                    continue
                if best[state] == -np.inf:
                    (passed if columns[state] == SILENT else reached).append(state)
                best[state], came_from[state] = new, step
                if columns[state] == SILENT:
                    steps.append((state, t, step))
                    pending.append((new, len(steps) - 1))

        found = np.array([best[state] for state in reached])
        floor = found[1:].max() - MARGIN if len(found) > 1 else -np.inf
        if len(found) > MOST_PATHS:
            floor = max(floor, np.sort(found)[-MOST_PATHS])
        for state in reached:
            if state == FILLER or best[state] >= floor:
                steps.append((state, t, came_from[state]))
                paths.append((best[state], len(steps) - 1))
        for state in reached + passed:
            best[state] = -np.inf

    path, step = [], paths[0][1]
    while step > 0:
        state, frame, step = steps[step]
        path.append((state, frame))
    return np.array(path[::-1], np.int32).reshape(-1, 2)
