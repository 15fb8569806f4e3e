"""Vanishing gradients: how much the output at one moment depends on the sound before it."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray

from asr.audio import Samples
from asr.config import FRAME, FRAME_RATE, SAMPLE_RATE, STRIDE
from asr.corpora.utterance import Utterance
from asr.errors import InputError
from asr.figures import LINES
from asr.model.network import Network

FRAMES = 5 * FRAME_RATE  # how far back to look
NEEDED = (FRAMES + FRAME_RATE) * FRAME  # samples: a second follows the moment
FLOOR = 1e-12  # of the plot

Sizes = NDArray[np.float32]  # (FRAMES + 1,), by distance back in time


def stretches(clips: list[Utterance]) -> Iterator[Samples]:
    """The clips in a seeded order, end to end, cut to the length that is needed."""
    wave = np.zeros(0, np.float32)
    for index in np.random.default_rng(0).permutation(len(clips)):
        with suppress(InputError):  # training names such clips
            wave = np.concatenate([wave, clips[index].read(at_most=NEEDED / SAMPLE_RATE)])
        if len(wave) >= NEEDED:
            yield wave[:NEEDED]
            wave = wave[:0]


def gradient_sizes(network: Network, waves: list[Samples]) -> Sizes:
    """|d output(t) / d spectrogram(t - k)| against that at k = 0: the median over the clips.

    The output is a random mix of the letters' log-probabilities.
    """
    batch = torch.stack([torch.tensor(wave) for wave in waves])
    features, lengths = network.features(batch, torch.full((len(waves),), NEEDED))
    features = features.detach().requires_grad_()
    output = network.eval()(features, lengths)[0]["letters"][:, FRAMES]
    mix = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    [gradient] = torch.autograd.grad((output * mix).sum(), features)
    by_frame = gradient[:, :, : (FRAMES + 1) * STRIDE].unflatten(2, (-1, STRIDE)).double()
    sizes = by_frame.norm(dim=(1, 3)).flip(1)
    return (sizes / sizes[:, :1]).median(0).values.float().numpy()


def draw_gradients(before: dict[str, Sizes], after: dict[str, Sizes]) -> Figure:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    for axes, curves, title in (
        (left, before, "Before training"),
        (right, after, "After training"),
    ):
        for (name, sizes), style in zip(curves.items(), LINES, strict=False):
            seconds = np.arange(len(sizes)) / FRAME_RATE
            axes.plot(seconds, np.maximum(sizes, FLOOR / 10), label=name, **style)
        axes.set(title=title, xlabel="distance back in time (s)", yscale="log", ylim=(FLOOR, 3))
        axes.grid(alpha=0.3)
    left.set_ylabel("gradient size, against that at distance 0")
    figure.legend(*left.get_legend_handles_labels(), loc="outside right center")
    return figure
