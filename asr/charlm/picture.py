"""Text coloured by one cell of the character LSTM."""

import textwrap

import numpy as np
import torch
from matplotlib.figure import Figure

from asr.charlm.model import CharacterLSTM
from asr.inspection.gates import unroll

COLUMNS = 70


@torch.no_grad()
def draw_cell(model: CharacterLSTM, text: str, cell: int | None) -> Figure:
    """By default the cell that changes most smoothly for its range: it remembers the longest."""
    states = unroll(model.lstm, model.embedding(model.encode("\n" + text))).cell[1:].tanh()
    if cell is None:
        spread = (states - states.mean(0)).square().mean(0)
        cell = int((spread - states.diff(dim=0).square().sum(0) / len(states)).argmax())

    lines = textwrap.wrap(text.replace("\n", "¶"), COLUMNS, drop_whitespace=False)
    grid = np.full((len(lines), COLUMNS), np.nan)
    figure = Figure(figsize=(10, 1.3 + 0.26 * len(lines)), layout="constrained")
    axes, values = figure.subplots(), iter(states[:, cell].tolist())
    for row, line in enumerate(lines):
        for column, character in enumerate(line):
            grid[row, column] = next(values)
            axes.text(column, row, character, ha="center", va="center_baseline", family="monospace")
    image = axes.imshow(grid, cmap="coolwarm", vmin=-1, vmax=1, aspect="auto", alpha=0.75)
    figure.colorbar(image, label="tanh of the cell state", aspect=10)
    axes.set_title(f"Cell {cell} of the character LSTM, after reading each character", loc="left")
    axes.set_axis_off()
    return figure
