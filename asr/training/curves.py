"""A run's history, as a CSV file and as a picture."""

import csv
from pathlib import Path
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from asr.files import replacing
from asr.pictures import BLUE, ORANGE, save_figure

COLUMNS = (
    "step",
    "minutes",
    "lr",
    "loss",
    "grad_norm",
    "clipped",
    "val_loss",
    "val_wer",
    "val_cer",
)

History = list[dict[str, float]]


def write_metrics(history: History, path: Path) -> None:
    with replacing(path) as partial, open(partial, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows({key: f"{value:.7g}" for key, value in row.items()} for row in history)


def draw_curves(history: History, path: Path) -> None:
    def plot(axes: Axes, column: str, label: str, style: str, colour: str, scale: int = 1) -> None:
        rows = [row for row in history if column in row]
        values = [scale * row[column] for row in rows]
        axes.plot([row["step"] for row in rows], values, style, color=colour, label=label)

    figure = Figure(figsize=(13, 3.6), layout="constrained")
    losses, errors, norms = figure.subplots(1, 3)
    plot(losses, "loss", "training (augmented)", "-", BLUE)
    plot(losses, "val_loss", "validation", "o-", ORANGE)
    losses.set(xlabel="step", ylabel="CTC loss (nats a frame)", yscale="log")
    plot(errors, "val_wer", "words", "o-", ORANGE, 100)
    plot(errors, "val_cer", "characters", "s-", BLUE, 100)
    errors.set(xlabel="step", ylabel="greedy validation error (%)", ylim=(0, None))
    clipped = fmean([row["clipped"] for row in history if "clipped" in row] or [0])
    plot(norms, "grad_norm", f"{clipped:.0%} of steps were clipped", "-", BLUE)
    norms.set(xlabel="step", ylabel="gradient norm, before clipping", yscale="log")
    for axes in (losses, errors, norms):
        axes.legend()
        axes.grid(alpha=0.3)
    save_figure(figure, path)
