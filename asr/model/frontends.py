"""Front ends: waveforms to normalised log-mels, by one module in training, inference and export."""

import math

import torch
import torch.nn.functional as F
import torchaudio
from torch import Tensor, nn

from asr.config import FRAME, HOP, SAMPLE_RATE, ModelConfig

WINDOW = 400  # samples in one frame's analysis: 25 ms
POWER_FLOOR = 1e-10  # keeps the logarithm of digital silence finite
REACH = 200  # frames on each side that a frame is normalised against: 2 s
DYNAMIC_RANGE = 70 * math.log(10) / 10  # 70 dB, in nats
VARIANCE_FLOOR = 1.0  # nats squared; steady noise varies less, so it is not raised to speech level


def frame_mask(lengths: Tensor, frames: int) -> Tensor:
    """(batch,) -> (batch, frames): true inside each clip and false in its padding."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


class FrontEnd(nn.Module):
    """Log-mels, each band normalised by its mean and variance over the nearest four seconds.

    Local statistics make a frame independent of the recording's level, of the microphone, and of
    where a long file was cut into windows.
    """

    stride = HOP  # samples from one frame to the next

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.channels = config.mels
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


class Standardiser(nn.Module):
    """What follows a pretrained encoder, whose channels differ widely in their mean and spread."""

    stride = FRAME

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.mean, self.deviation = (
            nn.Buffer(torch.zeros(channels)),
            nn.Buffer(torch.ones(channels)),
        )

    def fit(self, frames: Tensor) -> None:
        """(frames, channels), from a sample of the training clips"""
        self.mean.copy_(frames.mean(0))
        self.deviation.copy_(frames.std(0, correction=0) + 1e-3)

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, frames, channels), (batch,) -> (batch, channels, frames), (batch,)"""
        return ((x.float() - self.mean) / self.deviation).transpose(1, 2), lengths


def _moving_sum(x: Tensor) -> Tensor:
    total = F.pad(x, (REACH + 1, REACH)).transpose(1, 2).cumsum(1)  # ONNX's is slow on a last axis
    return (total[:, 2 * REACH + 1 :] - total[:, : -2 * REACH - 1]).transpose(1, 2)


class PowerSpectrogram(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # Zero padding, unlike the default reflection, is what a clip also meets in a batch.
        self.stft = torchaudio.transforms.Spectrogram(
            WINDOW, hop_length=HOP, pad_mode="constant", power=None
        )

    def forward(self, waves: Tensor) -> Tensor:
        """(batch, samples) -> (batch, frequencies, frames)"""
        z = self.stft(waves)
        return z.real.square() + z.imag.square()  # `power=2` would take a slow square root first


class MelFilterbank(nn.Module):
    def __init__(self, bands: int) -> None:
        super().__init__()
        self.spectrogram: nn.Module = PowerSpectrogram()
        triangles = torchaudio.functional.melscale_fbanks(
            WINDOW // 2 + 1, 0.0, SAMPLE_RATE / 2, bands, SAMPLE_RATE
        )
        self.triangles = nn.Buffer(triangles, persistent=False)  # or saving would round them

    def forward(self, waves: Tensor) -> Tensor:
        """(batch, samples) -> (batch, bands, frames)"""
        return (self.spectrogram(waves).transpose(1, 2) @ self.triangles).transpose(1, 2)


class LearntFilterbank(nn.Module):
    """Each band is two filters that start as noise, and can become a cosine and a sine."""

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.filters = nn.Parameter(0.1 * torch.randn(2 * bands, 1, WINDOW + 1))
        self.taper = nn.Buffer(torch.hann_window(WINDOW + 1, periodic=False), persistent=False)

    def forward(self, waves: Tensor) -> Tensor:
        """(batch, samples) -> (batch, bands, frames)"""
        tapered = self.filters * self.taper
        # A difference is pre-emphasis. Without it, every filter hears mostly the loud low end.
        filters = tapered[:, :, 1:] - tapered[:, :, :-1]
        return paired_power(F.conv1d(waves[:, None], filters, stride=HOP, padding=WINDOW // 2))


def paired_power(parts: Tensor) -> Tensor:
    """(batch, 2 * bands, frames) -> (batch, bands, frames)"""
    first, second = (parts * parts).chunk(2, dim=1)
    return first + second


FILTERBANKS = {"log-mel": MelFilterbank, "waveform": LearntFilterbank}
