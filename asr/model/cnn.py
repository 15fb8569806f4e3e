"""The 1D CNN: from 100 spectrogram frames a second to 25 frames of local sound patterns."""

import torch.nn.functional as F
from torch import Tensor, nn

from asr.config import FRAME, ModelConfig
from asr.model.frontends import frame_mask


class ConvBlock(nn.Module):
    """x + project(depthwise convolution(gate(norm(x))))"""

    def __init__(self, width: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.gate = nn.Linear(width, 2 * width)
        # A 1D convolution, held as 2D of height one: only that has a fast channels-last kernel.
        self.conv = nn.Conv2d(width, width, (1, kernel), padding=(0, kernel // 2), groups=width)
        self.project = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, inside: Tensor) -> Tensor:
        """(batch, frames, width), (batch, frames, 1) -> (batch, frames, width)"""
        y = F.glu(self.gate(self.norm(x))) * inside
        y = self.conv(y[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        return x + self.dropout(self.project(F.silu(y)))


class CNN(nn.Module):
    """Strided convolutions (or, at the right rate already, a projection), then residual blocks.

    Padding is set to zero before every convolution, so a clip's last frames see the same zeros
    in a batch as they do alone.
    """

    def __init__(self, config: ModelConfig, channels: int, stride: int) -> None:
        """`channels` and `stride` are the front end's. Each strided convolution halves its rate."""
        super().__init__()
        self.strided = nn.ModuleList()
        while stride < FRAME:
            self.strided.append(nn.Conv1d(channels, config.width, 5, stride=2, padding=2))
            channels, stride = config.width, 2 * stride
        self.project = None if self.strided else nn.Linear(channels, config.width)
        self.blocks = nn.ModuleList(
            ConvBlock(config.width, config.kernel, config.dropout)
            for _ in range(config.conv_blocks)
        )

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, mels, frames), (batch,) -> (batch, frames / 4, width), (batch,)"""
        for conv in self.strided:
            x = F.silu(conv(x * frame_mask(lengths, x.shape[2])[:, None]))
            lengths = (lengths + 1) // 2
        x = x.transpose(1, 2).contiguous()
        if self.project:
            x = self.project(x)
        inside = frame_mask(lengths, x.shape[1])[:, :, None]
        for block in self.blocks:
            x = block(x, inside)
        return x, lengths
