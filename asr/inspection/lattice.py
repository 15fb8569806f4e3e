"""CTC's forward lattice for one word: the probability of all its paths, frame by frame."""

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib.figure import Figure
from numpy.typing import NDArray

from asr.audio import Samples
from asr.config import FRAME_RATE
from asr.decoding.decoder import LogProbs
from asr.decoding.forced import forced_path
from asr.errors import InputError
from asr.figures import ORANGE
from asr.folder import ModelFolder
from asr.inference.recognizer import Recognizer
from asr.text.normalise import normalise
from asr.text.units import BLANK, BOUNDARY, frames_needed


def with_blanks(units: list[int]) -> list[int]:
    return [BLANK, *(state for unit in units for state in (unit, BLANK))]


def forward(probs: NDArray[np.floating], units: list[int]) -> NDArray[np.float64]:
    """(frames, units) -> (frames, states): the sum of the paths that are in each state by then."""
    states = with_blanks(units)
    alpha = np.zeros((len(probs), len(states)))
    alpha[0, :2] = probs[0, states[:2]]
    for t in range(1, len(probs)):
        for s, unit in enumerate(states):
            # A path stays, or moves on, or skips the blank between two different units.
            lowest = s - 2 if s >= 2 and unit != states[s - 2] else max(s - 1, 0)
            alpha[t, s] = alpha[t - 1, lowest : s + 1].sum() * probs[t, unit]
    return alpha


def draw_lattice(folder: ModelFolder, wave: Samples, word: str) -> Figure:
    letters, word = folder.heads["letters"], normalise(word, folder.language)
    first, log_probs = _frames_of(word, folder, wave)
    units = [letters.index(letter) for letter in word]
    alpha = forward(np.exp(log_probs.astype(np.float64)), units)
    paths = forward(np.ones(log_probs.shape), units)[-1, -2:].sum()
    total = alpha[-1, -2:].sum()
    loss = F.ctc_loss(
        torch.tensor(log_probs),
        torch.tensor(units),
        torch.tensor(len(log_probs)),
        torch.tensor(len(units)),
        BLANK,
        "sum",
    )

    figure = Figure(
        figsize=(max(8, 3 + 0.8 * len(alpha)), 2.2 + 0.36 * alpha.shape[1]), layout="constrained"
    )
    axes = figure.subplots()
    exponents = np.log10(alpha.T, where=alpha.T > 0, out=np.full(alpha.T.shape, np.nan))
    image = axes.imshow(exponents, cmap="Blues", vmin=-6, vmax=0, aspect="auto")
    figure.colorbar(image, label="log10 of the paths' total probability")
    for t, s in np.argwhere(alpha >= 0.0005):
        colour = "white" if alpha[t, s] > 0.01 else "black"
        axes.text(t, s, f"{alpha[t, s]:.3f}", ha="center", va="center", size=8, color=colour)
    best = forced_path(log_probs, np.array(units, np.int32))
    said = np.cumsum((np.diff(best, prepend=BLANK) != 0) & (best != BLANK))
    rows = 2 * said - (best != BLANK)
    axes.plot(rows + 0.32, "o-", color=ORANGE, markersize=3, label="the likeliest single path")
    names = [letters[unit] if unit else "blank" for unit in with_blanks(units)]
    axes.set_yticks(range(len(names)), names)
    axes.set_xticks(
        range(len(alpha)), [f"{(first + t) / FRAME_RATE:.2f}" for t in range(len(alpha))]
    )
    axes.set_xlabel("time (s)")
    axes.legend(loc="upper right")
    axes.set_title(
        f"Paths that spell “{word}”: {paths:,.0f}. Its last two cells add up to {total:.4f}.\n"
        f"Minus its logarithm is {-np.log(total):.4f}, and torch's CTC loss is {loss:.4f}.",
        loc="left",
        parse_math=False,
    )
    return figure


def _frames_of(word: str, folder: ModelFolder, wave: Samples) -> tuple[int, LogProbs]:
    """The first of them, and the letters' log-probabilities between the word's boundaries."""
    recognizer = Recognizer(folder, plain=True)
    heard = recognizer.transcribe_blocks([wave])
    if not (found := next((each for each in heard.words if each.word == word), None)):
        raise InputError(f"{word!r} is not among the words that were heard: {heard.text}")
    log_probs = recognizer.engine(wave, "letters")
    first, last = round(found.start * FRAME_RATE), round(found.end * FRAME_RATE)
    middle, edges = (first + last) // 2, np.flatnonzero(log_probs.argmax(1) == BOUNDARY)
    first = max(first - 1, edges[edges < min(middle, first + 2)].max(initial=-1) + 1)
    last = min(last + 1, edges[edges > max(middle, last - 2)].min(initial=len(log_probs)))
    if last - first < frames_needed(word):
        raise InputError(f"{word!r} is said too fast to spell in its {last - first} frames")
    return int(first), log_probs[first:last]
