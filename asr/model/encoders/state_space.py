"""A selective state-space layer: its recurrence is linear, and so can run in parallel."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LONGEST = 1 << 16  # frames that an exported graph remembers: 43 minutes


class StateSpace(nn.Module):
    """h[t] = a[t] h[t - 1] + b[t], where a and b depend on the input and never on h."""

    def __init__(self, width: int, hidden: int, batch_first: bool = True) -> None:
        super().__init__()
        self.inputs = nn.Linear(width, 3 * hidden)
        self.log_rates = nn.Parameter(torch.linspace(1, -4, hidden))  # from one frame to seconds

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, frames, width) -> the outputs and the states, each (batch, frames, hidden)"""
        step, value, gate = self.inputs(x).float().chunk(3, dim=2)
        a = torch.exp(-F.softplus(step) * self.log_rates.exp())  # how much of the state is kept
        states = in_parallel(a, (1 - a) * value)
        return states * F.silu(gate), states


def step_by_step(a: Tensor, b: Tensor) -> Tensor:
    """The recurrent form, which needs one state's memory however long the audio is."""
    states = [torch.zeros_like(b[:, 0])]
    for t in range(a.shape[1]):
        states.append(a[:, t] * states[-1] + b[:, t])
    return torch.stack(states[1:], dim=1)


def in_parallel(a: Tensor, b: Tensor) -> Tensor:
    """The same by a scan. Two steps make one of the same form, so each round doubles their span."""
    span = 1
    while span < (LONGEST if torch.jit.is_tracing() else a.shape[1]):  # type: ignore[attr-defined, no-untyped-call]
        a, b = a * _delayed(a, span), a * _delayed(b, span) + b
        span *= 2
    return b


def _delayed(x: Tensor, frames: int) -> Tensor:
    return torch.cat([torch.zeros_like(x[:, :frames]), x[:, :-frames]], dim=1)
