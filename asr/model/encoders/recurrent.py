"""The recurrent encoder: residual LSTMs, or other cells, that are exact under padding."""

import torch
from torch import Tensor, nn

from asr.config import ModelConfig
from asr.model.encoders.state_space import StateSpace

CELLS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM, "state-space": StateSpace}


def reverse(x: Tensor, lengths: Tensor) -> Tensor:
    """Reverses each clip of (batch, frames, width) within its own length; padding stays last."""
    batch, frames, width = x.shape
    time = torch.arange(frames, device=x.device)
    source = torch.where(time < lengths[:, None], lengths[:, None] - 1 - time, time)
    rows = source + frames * torch.arange(batch, device=x.device)[:, None]
    return x.reshape(-1, width).index_select(0, rows.flatten()).reshape(batch, frames, width)


class Recurrent(nn.Module):
    """What `nn.LSTM(bidirectional=True)` computes on packed sequences, without packing.

    Packed sequences miss the CPU's fused LSTM kernel. Two one-way LSTMs use it, and neither reads
    padding before speech, because the second gets each clip reversed within its own length.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()

        def one_way() -> nn.Module:
            return CELLS[config.cell](config.width, config.hidden, batch_first=True)

        self.forwards = one_way()
        self.backwards = one_way() if config.bidirectional else None

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, width), (batch,) -> (batch, frames, directions * hidden)"""
        past, _ = self.forwards(x)
        if self.backwards is None:
            return past
        future, _ = self.backwards(reverse(x, lengths))
        return torch.cat([past, reverse(future, lengths)], dim=2)


class RecurrentBlock(nn.Module):
    """x + project(recurrent(norm(x)))"""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.width)
        self.recurrent = Recurrent(config)
        self.project = nn.Linear((1 + config.bidirectional) * config.hidden, config.width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, width), (batch,) -> (batch, frames, width)"""
        return x + self.dropout(self.project(self.recurrent(self.norm(x), lengths)))
