"""A run's history, as a CSV file and as a picture."""

import csv
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from asr.files import replacing

COLUMNS = ("step", "minutes", "lr", "loss", "val_loss", "val_wer", "val_cer")
BLUE, ORANGE = "#0072b2", "#d55e00"  # a pair that colour-blind readers can tell apart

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

    figure = Figure(figsize=(10, 3.6), layout="constrained")
    losses, errors = figure.subplots(1, 2)
    plot(losses, "loss", "training (augmented)", "-", BLUE)
    plot(losses, "val_loss", "validation", "o-", ORANGE)
    losses.set(xlabel="step", ylabel="CTC loss (nats a frame)", yscale="log")
    plot(errors, "val_wer", "words", "o-", ORANGE, 100)
    plot(errors, "val_cer", "characters", "s-", BLUE, 100)
    errors.set(xlabel="step", ylabel="greedy validation error (%)", ylim=(0, None))
    for axes in (losses, errors):
        axes.legend()
        axes.grid(alpha=0.3)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=110)
