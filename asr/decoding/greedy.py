"""Greedy decoding, which needs no lexicon or language model."""

from collections.abc import Sequence

import numpy as np

from asr.decoding.decoder import Hypothesis, LogProbs
from asr.text.units import BLANK


class GreedyDecoder:
    """Takes the likeliest letter in each frame, then merges repeats and drops blanks."""

    name, head = "greedy", "letters"

    def __init__(self, letters: Sequence[str]) -> None:
        self.letters = letters

    def __call__(self, log_probs: LogProbs, n_best: int = 1) -> list[Hypothesis]:
        path = log_probs.argmax(axis=1)
        kept = (np.diff(path, prepend=BLANK) != 0) & (path != BLANK)
        words = "".join(self.letters[unit] for unit in path[kept]).split()
        return [Hypothesis(words, path, float(log_probs.max(axis=1).sum()))]
