"""From a CNN to a BiLSTM: six networks of one size, trained alike, in a table and a plot."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import torch
from matplotlib.figure import Figure

from asr.config import ModelConfig, TrainConfig
from asr.errors import InputError
from asr.figures import LINES
from asr.model.network import Network
from asr.text.units import ENGLISH_LETTERS, PHONES
from asr.training.checkpoint import Checkpoint
from asr.training.run import train
from asr.training.run_folder import RunFolder
from asr.training.schedule import RunState

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage:
    name: str
    files: RunFolder
    config: TrainConfig
    state: RunState

    def untrained(self) -> Network:
        """The network as its run started."""
        torch.manual_seed(self.config.seed)
        return _network(self.config.model)


def networks(bilstm: ModelConfig) -> dict[str, ModelConfig]:
    """Each is as near as it can be to the BiLSTM's size: the CNN by depth, the others by width."""
    size = count_parameters(bilstm)

    def sized(config: ModelConfig, key: str) -> ModelConfig:
        tries = (replace(config, **{key: n}) for n in range(1, 1 << 16))  # type: ignore[arg-type]
        below = next(tries)
        for above in tries:
            if (over := count_parameters(above) - size) >= 0:
                return above if over < size - count_parameters(below) else below
            below = above
        return below

    one_way = replace(bilstm, bidirectional=False)
    return {
        "CNN alone": sized(replace(bilstm, cell="none"), "conv_blocks"),
        "RNN": sized(replace(one_way, cell="rnn"), "hidden"),
        "GRU": sized(replace(one_way, cell="gru"), "hidden"),
        "LSTM": sized(one_way, "hidden"),
        "BiLSTM": bilstm,
        "BiLSTM on the waveform": replace(bilstm, front_end="waveform"),
    }


def train_all(config: TrainConfig, out: Path) -> list[Stage]:
    """Each network is an ordinary run below `out`. Runs that are there already are resumed."""
    stages = []
    for name, model in networks(config.model).items():
        log.info("== %s", name)
        files, own = RunFolder(out / name.lower().replace(" ", "-")), replace(config, model=model)
        if resume := files.checkpoint.exists():
            stored = Checkpoint.load(files.checkpoint).config
            if (stored["seed"], stored["max_steps"]) != (own.seed, own.max_steps):
                raise InputError(f"{out}: it was run with another seed or length; change --out")
        train(own, files, resume=resume)
        state = RunState(**Checkpoint.load(files.checkpoint).progress)
        stages.append(Stage(name, files, own, state))
    return stages


def table(stages: list[Stage]) -> str:
    rows = [
        "| network | parameters | minutes | steps with gradient clipping "
        "| validation loss | CER | WER |",
        "| --- | --- | --- | --- | --- | --- | --- |",
    ]
    for stage in stages:
        state, best = stage.state, stage.state.best
        clipped = fmean(row["clipped"] for row in state.history if "clipped" in row)
        rows.append(
            f"| {stage.name} | {count_parameters(stage.config.model):,} "
            f"| {state.seconds / 60:.1f} | {clipped:.1%} | {best['val_loss']:.3f} "
            f"| {best['val_cer']:.1%} | {best['val_wer']:.1%} |"
        )
    return "\n".join(rows) + "\n"


def draw_progression(stages: list[Stage]) -> Figure:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    curves, bars = figure.subplots(1, 2, width_ratios=(3, 2))
    for stage, style in zip(stages, LINES, strict=True):
        rows = [row for row in stage.state.history if "val_cer" in row]
        steps, errors = [row["step"] for row in rows], [100 * row["val_cer"] for row in rows]
        curves.plot(steps, errors, marker=".", label=stage.name, **style)
        bar = bars.barh(stage.name, 100 * stage.state.best["val_cer"], color=style["color"])
        bars.bar_label(bar, fmt="%.1f", padding=3)
    curves.set(xlabel="step", ylabel="greedy validation CER (%)")
    curves.grid(alpha=0.3)
    curves.legend(handlelength=3.5)
    bars.set_xlabel("best CER (%); lower is better")
    bars.margins(x=0.15)
    bars.invert_yaxis()
    return figure


def count_parameters(config: ModelConfig) -> int:
    return sum(weight.numel() for weight in _network(config).parameters())


def _network(config: ModelConfig) -> Network:
    return Network(config, {"letters": ENGLISH_LETTERS, "phones": PHONES})
