"""From a CNN to a BiLSTM and beyond: networks of one size, trained alike, in a table and a plot."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from statistics import fmean

import torch
from matplotlib.figure import Figure

from asr.config import ModelConfig, SearchWeights, TrainConfig
from asr.corpora.utterance import Utterance
from asr.errors import InputError
from asr.evaluation.corpus import evaluate
from asr.evaluation.scores import total
from asr.figures import LINES
from asr.folder import ModelFolder
from asr.inference.recognizer import Recognizer
from asr.model.network import Network
from asr.text.units import ENGLISH_LETTERS, PHONES
from asr.training.checkpoint import Checkpoint
from asr.training.run import train
from asr.training.run_folder import RunFolder
from asr.training.schedule import RunState

SEARCH = SearchWeights(0.95, -1.5, 1.5)  # for plain CTC; the bundled model's own suit MMI

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    files: RunFolder
    config: TrainConfig
    state: RunState
    wer: float  # with the bundled language model

    def untrained(self) -> Network:
        """The network as its run started."""
        torch.manual_seed(self.config.seed)
        return _network(self.config.model)


def networks(bilstm: ModelConfig) -> dict[str, ModelConfig]:
    """Each is as near as it can be to the BiLSTM's size: a CNN by depth, the others by width."""
    size = count_parameters(bilstm)

    def sized(config: ModelConfig, key: str) -> ModelConfig:
        tries = (replace(config, **{key: n}) for n in range(1, 1 << 16))  # type: ignore[arg-type]
        below = next(tries)
        for above in tries:
            if (over := count_parameters(above) - size) >= 0:
                return above if over < size - count_parameters(below) else below
            below = above
        return below

    one_way, cnn = replace(bilstm, bidirectional=False), replace(bilstm, cell="none")
    return {
        "CNN": sized(replace(cnn, kernel=1), "conv_blocks"),  # its blocks add size, but no reach
        "RNN": sized(replace(one_way, cell="rnn"), "hidden"),
        "GRU": sized(replace(one_way, cell="gru"), "hidden"),
        "LSTM": sized(one_way, "hidden"),
        "BiLSTM": bilstm,
        "attention": sized(replace(bilstm, cell="attention"), "hidden"),
        "state-space": sized(replace(bilstm, cell="state-space"), "hidden"),
        "wide-reaching CNN": sized(cnn, "conv_blocks"),
        "BiLSTM on the waveform": replace(bilstm, front_end="waveform"),
    }


def train_all(
    config: TrainConfig, seeds: Sequence[int], val: list[Utterance], out: Path
) -> dict[str, list[Run]]:
    """Each network and seed is an ordinary run below `out`. Those that are there are resumed."""
    models = networks(config.model)
    runs: dict[str, list[Run]] = {name: [] for name in models}
    search = Recognizer(replace(ModelFolder.open(None), search=SEARCH), plain=True).decoder
    for seed, (name, model) in product(seeds, models.items()):
        log.info("== %s, seed %d", name, seed)
        files = RunFolder(out / f"seed-{seed}" / name.lower().replace(" ", "-"))
        own = replace(config, model=model, seed=seed)
        resume = files.checkpoint.exists()
        if resume and Checkpoint.load(files.checkpoint).config["max_steps"] != own.max_steps:
            raise InputError(f"{out}: it was run with another length; change --out")
        train(own, files, resume=resume)
        recognizer = Recognizer(files.model, plain=True)
        recognizer.decoder = search
        wer = total(each.counts for each in evaluate(recognizer, val)).wer
        state = RunState(**Checkpoint.load(files.checkpoint).progress)
        runs[name].append(Run(files, own, state, wer))
    return runs


def table(runs: dict[str, list[Run]]) -> str:
    """Means over the seeds, with the lowest and the highest."""

    def spread(rates: list[float]) -> str:
        ends = f" ({100 * min(rates):.1f} to {100 * max(rates):.1f})" * (len(rates) > 1)
        return f"{fmean(rates):.1%}{ends}"

    rows = [
        "| network | parameters | minutes a run | greedy CER | WER with the language model |",
        "| --- | --- | --- | --- | --- |",
    ]
    for name, alike in runs.items():
        rows.append(
            f"| {name} | {count_parameters(alike[0].config.model):,} "
            f"| {fmean(run.state.seconds for run in alike) / 60:.1f} "
            f"| {spread([run.state.best['val_cer'] for run in alike])} "
            f"| {spread([run.wer for run in alike])} |"
        )
    return "\n".join(rows) + "\n"


def draw_progression(runs: dict[str, list[Run]]) -> Figure:
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    curves, bars = figure.subplots(1, 2, width_ratios=(3, 2))
    for (name, alike), style in zip(runs.items(), LINES, strict=True):
        histories = [[row for row in run.state.history if "val_cer" in row] for run in alike]
        steps = [row["step"] for row in histories[0]]
        errors = [
            100 * fmean(row["val_cer"] for row in rows) for rows in zip(*histories, strict=False)
        ]
        curves.plot(steps, errors, marker=".", label=name, **style)
        wers = [100 * run.wer for run in alike]
        bar = bars.barh(name, fmean(wers), color=style["color"])
        bars.bar_label(bar, fmt="%.1f", padding=14)
        bars.plot(
            wers, [name] * len(wers), "o", color="white", markeredgecolor="black", markersize=4
        )
    curves.set(xlabel="step", ylabel="greedy validation CER (%)")
    curves.grid(alpha=0.3)
    figure.legend(handlelength=3.5, ncols=5, loc="outside lower center")
    bars.set_xlabel("beam search WER (%); a dot is a seed")
    bars.margins(x=0.2)
    bars.invert_yaxis()
    return figure


def count_parameters(config: ModelConfig) -> int:
    return sum(weight.numel() for weight in _network(config).parameters())


def _network(config: ModelConfig) -> Network:
    return Network(config, {"letters": ENGLISH_LETTERS, "phones": PHONES})
