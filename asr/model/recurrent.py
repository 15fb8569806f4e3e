"""The recurrent encoder: residual bidirectional LSTMs that are exact under padding."""

import torch
from torch import Tensor, nn


def reverse(x: Tensor, lengths: Tensor) -> Tensor:
    """Reverses each clip of (batch, frames, width) within its own length; padding stays last."""
    batch, frames, width = x.shape
    time = torch.arange(frames, device=x.device)
    source = torch.where(time < lengths[:, None], lengths[:, None] - 1 - time, time)
    rows = source + frames * torch.arange(batch, device=x.device)[:, None]
    return x.reshape(-1, width).index_select(0, rows.flatten()).reshape(batch, frames, width)


class BiLSTM(nn.Module):
    """What `nn.LSTM(bidirectional=True)` computes on packed sequences, without packing.

    Packed sequences miss the CPU's fused LSTM kernel. Two one-way LSTMs use it, and neither reads
    padding before speech, because the second gets each clip reversed within its own length.
    """

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(width, hidden, batch_first=True)
        self.backwards = nn.LSTM(width, hidden, batch_first=True)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, width), (batch,) -> (batch, frames, 2 * hidden)"""
        past, _ = self.forwards(x)
        future, _ = self.backwards(reverse(x, lengths))
        return torch.cat([past, reverse(future, lengths)], dim=2)


class RecurrentBlock(nn.Module):
    """x + project(BiLSTM(norm(x)))"""

    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.lstm = BiLSTM(width, hidden)
        self.project = nn.Linear(2 * hidden, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, width), (batch,) -> (batch, frames, width)"""
        return x + self.dropout(self.project(self.lstm(self.norm(x), lengths)))
