"""One clip's way through the network, stage under stage on one time axis."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor, nn

from asr.audio import Samples
from asr.config import FRAME_RATE, HOP, SAMPLE_RATE
from asr.decoding.decoder import LogProbs
from asr.figures import BLUE
from asr.folder import ModelFolder
from asr.inference.recognizer import Recognizer
from asr.inspection.gates import unroll, unroll_gru
from asr.model.encoders.recurrent import RecurrentBlock
from asr.model.frontends import POWER_FLOOR, MelFilterbank
from asr.model.network import Network
from asr.model.store import load_encoder, load_network
from asr.text.units import BLANK, BOUNDARY
from asr.transcript import Word

UNITS = 32  # rows of a panel


class Panel(NamedTuple):
    title: str
    values: Tensor  # (frames, units)
    is_gate: bool = False


def draw_clip(folder: ModelFolder, wave: Samples, layer: int) -> Figure:
    """`layer` counts the recurrent layers from 1. Its forward direction is shown."""
    recognizer = Recognizer(folder, plain=True)
    panels, log_probs = look_inside(load_network(folder), load_encoder(folder)(wave), layer)
    seconds = len(wave) / SAMPLE_RATE
    heights = [1.4] + [1.0] * len(panels) + [1.0, 0.55]
    figure = Figure(figsize=(max(11, 2.4 * seconds), 1.45 * sum(heights)), layout="constrained")
    first, *middle, posteriors, last = figure.subplots(
        len(heights), sharex=True, height_ratios=heights
    )
    _spectrogram(first, wave)
    for axes, panel in zip(middle, panels, strict=True):
        _panel(axes, panel)
    _posteriors(
        posteriors,
        log_probs[recognizer.decoder.head],
        folder.heads[recognizer.decoder.head],
        recognizer.decoder.head,
    )
    _words(last, recognizer.transcribe_blocks([wave]).words, recognizer.decoder.name)
    last.set(xlabel="time (s)", xlim=(0, seconds))
    return figure


@torch.no_grad()
def look_inside(
    network: Network, wave: Samples, layer: int
) -> tuple[list[Panel], dict[str, LogProbs]]:
    """Runs the network as it always runs, with hooks that watch. `wave` may be features."""
    panels: list[Panel] = []

    def after_cnn(_: nn.Module, __: Any, output: tuple[Tensor, Tensor]) -> None:
        x = output[0][0]
        x = x - x.mean(0)
        panels.append(Panel("1D CNN: features, each less its mean", x[:, telling_units(x)]))

    def after_cell(cell: nn.Module, inputs: tuple[Tensor], output: Any) -> None:
        if isinstance(cell, nn.LSTM):
            gates = unroll(cell, inputs[0][0])
            parts = [
                Panel("forget gate (1 keeps the memory)", gates.forget, True),
                Panel("input gate (1 writes to it)", gates.input, True),
                Panel("output gate (1 shows it)", gates.output, True),
                Panel("cell state (the memory)", gates.cell),
            ]
        elif isinstance(cell, nn.GRU):
            update, reset, hidden = unroll_gru(cell, inputs[0][0])
            parts = [
                Panel("update gate (1 keeps the state, 0 rewrites it)", update, True),
                Panel("reset gate (1 lets the old state shape the new)", reset, True),
                Panel("hidden state (the memory)", hidden),
            ]
        else:
            parts = [Panel("output", output[0] if isinstance(output, Tensor) else output[0][0])]
        units, name = telling_units(parts[0].values), f"{type(cell).__name__} layer {layer}"
        panels.extend(
            Panel(f"{name}: {title}", x[:, units], is_gate) for title, x, is_gate in parts
        )

    hooks = [network.cnn.register_forward_hook(after_cnn)]
    for block in list(network.encoder)[layer - 1 : layer]:
        watched = block.recurrent.forwards if isinstance(block, RecurrentBlock) else block
        hooks.append(watched.register_forward_hook(after_cell))
    log_probs, _ = network(*network.features(torch.tensor(wave[None]), torch.tensor([len(wave)])))
    for hook in hooks:
        hook.remove()
    return panels, {head: values[0].numpy() for head, values in log_probs.items()}


def telling_units(values: Tensor) -> Tensor:
    """Of (frames, units): those that follow the layer's strongest shared pattern, in its order.

    That is the first principal component. Half of them rise with it, and half fall.
    """
    order = torch.linalg.svd(values - values.mean(0), full_matrices=False).Vh[0].argsort()
    return order if len(order) <= UNITS else torch.cat([order[: UNITS // 2], order[-UNITS // 2 :]])


def _spectrogram(axes: Axes, wave: Samples) -> None:
    power = MelFilterbank(64)(torch.tensor(wave[None]))[0].clamp(min=POWER_FLOOR).numpy()
    decibels = np.maximum(10 * np.log10(power / power.max()), -70)
    _image(axes, decibels, SAMPLE_RATE / HOP, "dB", cmap="magma")
    kilohertz = np.array([0.5, 1, 2, 4, 8])
    mels = np.log1p(kilohertz / 0.7)  # the mel scale, but for a factor
    axes.set_yticks(len(power) * mels / mels[-1], [f"{value:g}" for value in kilohertz])
    axes.set_ylabel("kHz")
    axes.set_title("Log-mel spectrogram", loc="left")


def _panel(axes: Axes, panel: Panel) -> None:
    values = panel.values.T.numpy()
    if panel.is_gate:
        _image(axes, values, FRAME_RATE, "open", cmap="cividis", vmin=0, vmax=1)
    else:
        limit = float(np.percentile(np.abs(values), 98)) or 1.0
        _image(axes, values, FRAME_RATE, "value", cmap="RdBu_r", vmin=-limit, vmax=limit)
    axes.set_ylabel("unit")
    axes.set_title(panel.title, loc="left")


def _image(axes: Axes, rows: Any, rate: float, unit: str, **colours: Any) -> None:
    extent = (0.0, rows.shape[1] / rate, 0.0, len(rows))
    image = axes.imshow(
        rows, origin="lower", aspect="auto", extent=extent, interpolation="nearest", **colours
    )
    axes.figure.colorbar(image, axes.inset_axes((1.01, 0, 0.012, 1)), label=unit)


def _posteriors(axes: Axes, log_probs: LogProbs, units: Sequence[str], head: str) -> None:
    probs, times = np.exp(log_probs), (np.arange(len(log_probs)) + 0.5) / FRAME_RATE
    axes.bar(times, probs[:, BOUNDARY:].max(1), 0.9 / FRAME_RATE, color=BLUE)
    axes.plot(times, probs[:, BLANK], ":", color="0.3", drawstyle="steps-mid")
    path = probs.argmax(1)
    for frame in np.flatnonzero((np.diff(path, prepend=BLANK) != 0) & (path != BLANK)):
        name = units[path[frame]].replace(" ", "|")
        turn = 90 * (head == "phones")
        axes.text(times[frame], 1.05, name, ha="center", va="bottom", size=8, rotation=turn)
    axes.set(ylabel="probability", ylim=(0, 1.4), yticks=[0, 0.5, 1])
    title = f"CTC posteriors: the likeliest of the {head} (bars; | parts words), and blank (dots)"
    axes.set_title(title, loc="left")


def _words(axes: Axes, words: list[Word], decoder: str) -> None:
    for number, word in enumerate(words):
        axes.barh(0.1, word.end - word.start, 0.14, word.start, color=BLUE, edgecolor="white")
        middle, row = (word.start + word.end) / 2, 0.25 + 0.35 * (number % 2)
        axes.text(middle, row, word.word, ha="center", parse_math=False)
    axes.set(ylim=(0, 1), yticks=[])
    axes.set_title(f"Words, by {decoder} search", loc="left")
