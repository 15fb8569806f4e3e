"""Inside an LSTM and a GRU. torch hides their gates, so they are worked out again here."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Gates(NamedTuple):
    """Each is (steps, units)."""

    forget: Tensor
    input: Tensor
    output: Tensor
    cell: Tensor
    hidden: Tensor


@torch.no_grad()
def unroll(lstm: nn.LSTM, inputs: Tensor) -> Gates:
    """The textbook equations, on (steps, width), with the weights of a one-layer `nn.LSTM`."""
    W, U, *biases = lstm.parameters()
    b = sum(biases)
    h = c = torch.zeros(lstm.hidden_size)
    steps = []
    for x in inputs:
        i, f, g, o = (W @ x + U @ h + b).chunk(4)
        i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
        c = f * c + i * g  # forget some of the past, and let in some of the present
        h = o * c.tanh()  # show some of what is remembered
        steps.append((f, i, o, c, h))
    return Gates(*map(torch.stack, zip(*steps, strict=True)))


class GRUGates(NamedTuple):
    update: Tensor
    reset: Tensor
    hidden: Tensor


@torch.no_grad()
def unroll_gru(gru: nn.GRU, inputs: Tensor) -> GRUGates:
    W, U, b, d = gru.parameters()
    h = torch.zeros(gru.hidden_size)
    steps = []
    for x in inputs:
        (xr, xz, xn), (hr, hz, hn) = (W @ x + b).chunk(3), (U @ h + d).chunk(3)
        r, z = (xr + hr).sigmoid(), (xz + hz).sigmoid()
        n = (xn + r * hn).tanh()  # a new state, from the input and some of the old one
        h = z * h + (1 - z) * n  # one gate both keeps and writes
        steps.append((z, r, h))
    return GRUGates(*map(torch.stack, zip(*steps, strict=True)))
