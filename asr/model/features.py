"""Waveforms to normalised log-mel spectrograms: one module for training, inference and export."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asr.config import HOP, ModelConfig
from asr.model.filterbanks import FILTERBANKS

POWER_FLOOR = 1e-10  # keeps the logarithm of digital silence finite
REACH = 200  # frames on each side that a frame is normalised against: 2 s
DYNAMIC_RANGE = 70 * math.log(10) / 10  # 70 dB, in nats
VARIANCE_FLOOR = 1.0  # nats squared; steady noise varies less, so it is not raised to speech level


def frame_mask(lengths: Tensor, frames: int) -> Tensor:
    """(batch,) -> (batch, frames): true inside each clip and false in its padding."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


class Features(nn.Module):
    """Log-mels, each band normalised by its mean and variance over the nearest four seconds.

    Local statistics make a frame independent of the recording's level, of the microphone, and of
    where a long file was cut into windows.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.filterbank = FILTERBANKS[config.front_end](config.mels)

    def forward(self, waves: Tensor, samples: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, samples), (batch,) -> (batch, mels, frames) that is zero in padding, (batch,)"""
        x = torch.log(self.filterbank(waves).clamp(min=POWER_FLOOR))
        lengths = samples // HOP + 1
        inside = frame_mask(lengths, x.shape[2])[:, None]

        # Without a floor under the local peak, a stretch of zeros would swamp the statistics.
        loudest = x.amax(1, keepdim=True).masked_fill(~inside, math.log(POWER_FLOOR))
        peak = F.max_pool1d(loudest, 2 * REACH + 1, stride=1, padding=REACH)
        x = torch.maximum(x, peak - DYNAMIC_RANGE) * inside

        count = _moving_sum(inside.to(x.dtype)).clamp(min=1)
        x = (x - _moving_sum(x) / count) * inside
        variance = _moving_sum(x * x) / count
        return x / torch.sqrt(variance + VARIANCE_FLOOR), lengths


def _moving_sum(x: Tensor) -> Tensor:
    total = F.pad(x, (REACH + 1, REACH)).cumsum(2)
    return total[:, :, 2 * REACH + 1 :] - total[:, :, : -2 * REACH - 1]
