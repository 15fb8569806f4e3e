"""What a run tells about itself: its clips, its history as a table and a plot, and the card."""

import csv
import logging
from pathlib import Path
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from asr.config import TrainConfig
from asr.figures import BLUE, ORANGE, save_figure
from asr.files import atomic_write
from asr.folder import ModelFolder
from asr.training.run_folder import RunFolder
from asr.training.schedule import RunState
from asr.training.splits import Splits, describe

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

log = logging.getLogger(__name__)


def report_clips(splits: Splits, folder: ModelFolder, files: RunFolder) -> None:
    letters = folder.heads["letters"]
    log.info("Train: %s", describe(splits.train))
    if splits.unlabelled:
        log.info("Train, from the teacher alone: %s", describe(splits.unlabelled))
    log.info("Validate: %s", describe(splits.val))
    log.info("Alphabet: %s", " ".join(letters[2:]))
    if unknown := set().union(*(clip.text for clip in splits.val)).difference(letters):
        log.warning("validation characters outside the alphabet: %s", " ".join(sorted(unknown)))
    if splits.left_out:
        log.warning("clips left out: %d, all listed in %s", len(splits.left_out), files.left_out)
    if shared := splits.shared:
        log.warning("%d validation clips are also trained on, so scores will be too good", shared)


def write_metrics(history: History, path: Path) -> None:
    with atomic_write(path) as partial, open(partial, "w", newline="", encoding="utf-8") as file:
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
    losses.set(xlabel="step", ylabel="loss (nats a frame)", yscale="log")
    plot(errors, "val_wer", "words", "o-", ORANGE, 100)
    plot(errors, "val_cer", "characters", "s-", BLUE, 100)
    errors.set(xlabel="step", ylabel="greedy validation error (%)", ylim=(0, None))
    clipped = fmean([row["clipped"] for row in history if "clipped" in row] or [0])
    plot(norms, "grad_norm", f"gradient clipping in {clipped:.0%} of steps", "-", BLUE)
    norms.set(xlabel="step", ylabel="gradient norm, before clipping", yscale="log")
    for axes in (losses, errors, norms):
        axes.legend()
        axes.grid(alpha=0.3)
    save_figure(figure, path)


def write_card(
    folder: ModelFolder, config: TrainConfig, splits: Splits, state: RunState, hardware: str
) -> None:
    best = state.best
    corpora = "".join(
        f"| {Path(name).name} | {hours:.2f} |\n" for name, hours in splits.hours.items()
    )
    start = f"the model `{Path(config.init).name}`" if config.init else "random weights"
    if config.teacher:
        start += f", with the model `{Path(config.teacher).name}` as its teacher"
    if config.mmi:
        start += f", with MMI as {config.mmi:.0%} of the loss"
        start += f" in {1 - config.mmi_after:.0%} of the steps"
    validation = ", ".join(Path(name).name for name in config.val) or "held out from training"
    folder.write_card_section(
        "Training",
        f"This is {config.model} and CTC, for the language "
        f"`{config.language}`, trained from {start}.\n\n"
        f"| corpus | hours |\n| --- | --- |\n{corpora}\n"
        f"- Training data: {describe(splits.train + splits.unlabelled)}.\n"
        f"- Compute: {state.step:,} steps, {state.audio_seconds / 3600:.1f} hours of audio, "
        f"{state.seconds / 60:.1f} minutes on {hardware}; seed {config.seed}.\n"
        f"- Validation ({validation}): {describe(splits.val)}; "
        f"{splits.shared or 'none'} of them trained on.\n"
        f"- These weights are from step {best['step']:,.0f}: "
        f"greedy WER {best['val_wer']:.1%}, CER {best['val_cer']:.1%} on the validation clips.",
    )
