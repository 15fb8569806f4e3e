"""Waveforms to the power in each of some bands: by the mel scale, or by filters that are learnt."""

import torch
import torch.nn.functional as F
import torchaudio
from torch import Tensor, nn

from asr.config import HOP, SAMPLE_RATE

WINDOW = 400  # samples in one frame's analysis: 25 ms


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
        return paired_power(waves, tapered[:, :, 1:] - tapered[:, :, :-1])


def paired_power(waves: Tensor, filters: Tensor) -> Tensor:
    """(batch, samples), (2 * bands, 1, WINDOW) -> (batch, bands, frames)"""
    parts = F.conv1d(waves[:, None], filters, stride=HOP, padding=WINDOW // 2)
    first, second = (parts * parts).chunk(2, dim=1)
    return first + second


FILTERBANKS = {"log-mel": MelFilterbank, "waveform": LearntFilterbank}
