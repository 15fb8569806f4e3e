"""Random changes that keep the words: to waveforms as they are read, then to spectrograms."""

import io
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy.signal import butter, fftconvolve, resample_poly, sosfilt
from torch import Tensor
from torchaudio.functional import mask_along_axis, mask_along_axis_iid

from asr import audio
from asr.audio import Samples
from asr.config import HOP, SAMPLE_RATE, AugmentConfig
from asr.errors import InputError
from asr.media import Upload, find_media
from asr.model.frontends import frame_mask

NOISE_SNR = (5, 30)  # dB
ROOM_TONE_SNR = (25, 70)  # dB, of the faint noise that fills added pauses
LONGEST_PAUSE = 3 * SAMPLE_RATE  # samples, and at most 30% of the clip, at each end
LONGEST_ECHO = 1.0  # seconds
LONGEST_NOISE = 10  # seconds
TELEPHONE_RATE = 8000  # Hz
TELEPHONE_EDGES = ((20, 3400), (300, 3990))  # Hz: the lowest and the highest that a line's band has
BAND_MASK = 0.15  # the widest mask, as a share of the bands
TIME_MASK = SAMPLE_RATE // 5  # the longest mask, in samples


class Changed(NamedTuple):
    wave: Samples
    text: str
    delay: int | None = 0  # samples of pause before the clip; None if noise has taken its place


class WaveAugmenter:
    def __init__(self, config: AugmentConfig) -> None:
        self.config = config
        self.noises = _recordings(config.noise_folder)
        self.rooms = _recordings(config.rooms_folder)

    def __call__(
        self, clips: list[tuple[Samples, str]], random: np.random.Generator
    ) -> list[Changed]:
        # Pauses go to a whole batch or none of it, so that its clips stay of one length.
        pauses = random.random() < self.config.pauses
        return [self._change(wave, text, pauses, random) for wave, text in clips]

    def _change(
        self, wave: Samples, text: str, pauses: bool, random: np.random.Generator
    ) -> Changed:
        if random.random() < self.config.wordless:
            level = 10 ** random.uniform(-3.5, -0.5) * (random.random() > 0.15)  # or pure zeros
            return Changed(self._noise(len(wave), random) * np.float32(level), "", None)
        if self.rooms and random.random() < self.config.rooms:
            wave = add_echo(wave, _read(_pick(self.rooms, random), LONGEST_ECHO))
        before = 0
        if pauses:
            before, after = random.integers(min(LONGEST_PAUSE, int(0.3 * len(wave))) + 1, size=2)
            wave = np.pad(wave, (before, after))
            wave = add_noise(wave, _coloured(len(wave), random), random.uniform(*ROOM_TONE_SNR))
        if random.random() < self.config.noise:
            wave = add_noise(wave, self._noise(len(wave), random), random.uniform(*NOISE_SNR))
        # No number is drawn while this is off, so that runs without it repeat exactly.
        if self.config.telephone and random.random() < self.config.telephone:
            band = butter(4, random.uniform(*TELEPHONE_EDGES), "band", output="sos", fs=SAMPLE_RATE)
            wave = by_telephone(sosfilt(band, wave).astype(np.float32))
        return Changed(wave, text, int(before))

    def _noise(self, samples: int, random: np.random.Generator) -> Samples:
        if not self.noises or random.random() < 0.3:
            return _coloured(samples, random)
        noise = _read(_pick(self.noises, random), LONGEST_NOISE)
        noise = np.resize(np.roll(noise, random.integers(SAMPLE_RATE * LONGEST_NOISE)), samples)
        return noise / _rms(noise)


def add_noise(wave: Samples, noise: Samples, snr: float) -> Samples:
    """Mixes at a signal-to-noise ratio in dB. The noise repeats if it is the shorter."""
    noise = np.resize(noise, len(wave))
    return wave + noise * np.float32(_rms(wave) / _rms(noise) / 10 ** (snr / 20))


def add_echo(wave: Samples, response: Samples) -> Samples:
    """As heard in the room of an impulse response, with no delay and at the same level."""
    direct = int(np.abs(response).argmax())
    wet: Samples = fftconvolve(wave, response)[direct : direct + len(wave)]
    return wet * np.float32(_rms(wave) / _rms(wet))


def perturb_speed(wave: Samples, most: float, random: np.random.Generator) -> Samples:
    """Played faster or slower by up to this fraction, so that it sounds like another voice."""
    percent = round(100 * (1 + random.uniform(-most, most)))
    return wave if percent == 100 else resample_poly(wave, percent, 100)


def by_telephone(wave: Samples) -> Samples:
    """As it is read back from a recording in 8 kHz mu-law, at its own length."""
    file = io.BytesIO()
    longer = np.pad(wave, (0, HOP))  # resampling can lose the last samples
    audio.write(longer, file, "wav", "pcm_mulaw", TELEPHONE_RATE)
    return audio.read(Upload(file))[: len(wave)]


def augment_spectrograms(
    x: Tensor, lengths: Tensor, config: AugmentConfig, stride: int = HOP
) -> tuple[Tensor, Tensor]:
    """Time stretch, frequency warp and SpecAugment on (batch, mels, frames), by torch's RNG."""
    batch, mels, frames = x.shape

    # One tempo for the whole batch: a tempo for each clip would bring back the padding.
    stretched = max(1, round(frames * (1 + config.stretch * (2 * torch.rand(()).item() - 1))))
    if stretched != frames:
        x = F.interpolate(x, size=stretched, mode="linear")
    lengths = (lengths * stretched + frames - 1) // frames

    bands = torch.arange(mels, device=x.device)
    scale = 1 + config.warp * (2 * torch.rand(batch, 1, 1, device=x.device) - 1)
    if config.warp:  # each band comes from the two that are nearest its source
        source = (bands[:, None] * scale).clamp(max=mels - 1)
        x = (1 - (source - bands).abs()).clamp(min=0) @ x

    for _ in range(config.band_masks):
        x = mask_along_axis_iid(x, round(BAND_MASK * mels), 0.0, axis=1)
    x = x.clone()
    for row, length in enumerate(lengths.tolist()):
        clip = x[row, :, :length]
        for _ in range(int(config.time_masks * length * stride / SAMPLE_RATE + torch.rand(()))):
            clip = mask_along_axis(clip, TIME_MASK // stride, 0.0, axis=1, p=0.2)
        x[row, :, :length] = clip
    return x * frame_mask(lengths, stretched)[:, None], lengths


def _recordings(folder: str | None) -> list[Path]:
    if folder is None:
        return []
    if not (files := find_media(Path(folder))):
        raise InputError(f"{folder}: no audio files below it")
    for file in files:
        if not audio.measure(file):
            raise InputError(f"{file}: it holds no sound")
    return files


@lru_cache(maxsize=512)  # 330 MB at most
def _read(file: Path, seconds: float) -> Samples:
    """The same few recordings come up all the time, and cost as much to decode as the speech."""
    samples = audio.read(file, seconds=seconds)
    samples.flags.writeable = False
    return samples


def _pick(files: list[Path], random: np.random.Generator) -> Path:
    return files[random.integers(len(files))]


def _coloured(samples: int, random: np.random.Generator) -> Samples:
    """Noise of unit power, anywhere from white to brown."""
    spectrum = np.fft.rfft(random.standard_normal(1 << 16))
    spectrum /= (np.arange(len(spectrum)) + 100) ** max(random.uniform(-0.2, 1), 0)
    noise = np.fft.irfft(spectrum).astype(np.float32)
    return np.resize(noise / _rms(noise), samples)


def _rms(wave: Samples) -> float:
    return float(np.sqrt(np.square(wave).sum() / max(len(wave), 1))) + 1e-9
