"""Self-attention, as in a Transformer: each frame looks straight at every other."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asr.config import ModelConfig
from asr.model.frontends import frame_mask

HEADS = 4


class AttentionBlock(nn.Module):
    """x + project(attention(norm(x))), and then a feed-forward layer on each frame.

    Attention alone knows no order. So each head's scores fall with distance, at a rate that it
    learns for the past and for the future, and that holds at any length.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.bidirectional = config.bidirectional
        self.head_width = max(config.hidden // HEADS, 1)
        self.norm = nn.LayerNorm(config.width)
        self.queries_keys_values = nn.Linear(config.width, 3 * HEADS * self.head_width)
        self.log_slopes = nn.Parameter(torch.linspace(0, -4, 2 * HEADS))
        self.project = nn.Linear(HEADS * self.head_width, config.width)
        self.expand = nn.Sequential(
            nn.LayerNorm(config.width), nn.Linear(config.width, 2 * config.hidden)
        )
        self.contract = nn.Linear(2 * config.hidden, config.width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, width), (batch,) -> (batch, frames, width)"""
        batch, frames, _ = x.shape
        parts = self.queries_keys_values(self.norm(x)).reshape(
            batch, frames, 3, HEADS, self.head_width
        )
        queries, keys, values = parts.permute(2, 0, 3, 1, 4).unbind()  # (batch, heads, frames, _)

        time = torch.arange(frames, device=x.device)
        ahead = time - time[:, None]  # (frames, frames): of the key, from the query
        past, future = self.log_slopes.exp().reshape(2, HEADS, 1, 1).unbind()
        scores = queries @ keys.transpose(2, 3) / self.head_width**0.5
        scores = scores - torch.where(ahead < 0, -ahead * past, ahead * future)
        seen = frame_mask(lengths, frames)[:, None, None]
        seen = seen if self.bidirectional else seen & (ahead <= 0)
        mixed = scores.masked_fill(~seen, -torch.inf).softmax(3) @ values

        x = x + self.dropout(self.project(mixed.transpose(1, 2).flatten(2)))
        return x + self.dropout(self.contract(F.silu(self.expand(x))))
