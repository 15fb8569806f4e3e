"""Distillation: a frozen model hears each clip clean, and the student learns what it made of it."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asr.folder import ModelFolder
from asr.model.store import load_network

WEIGHT = 2.0  # of the mean squared error, beside the CTC loss


class Clean(NamedTuple):
    """A batch's clips before augmentation."""

    inputs: Tensor  # waveforms, or the cached features of the teacher's pretrained encoder
    lengths: Tensor  # (batch,); 0 where the student hears noise in the clip's place
    delays: Tensor  # (batch,): frames of added pause before the student's copy
    tempo: float = 1.0  # the teacher's frames in one of the student's


class Teacher(nn.Module):
    """Only `projection` learns. It is no part of the saved model."""

    def __init__(self, folder: ModelFolder, width: int) -> None:
        super().__init__()
        self.folder = folder
        self.network = load_network(folder).requires_grad_(False)
        channels = folder.pretrained.channels if folder.pretrained else folder.network.width
        self.projection = nn.Linear(width, channels)

    def train(self, mode: bool = True) -> "Teacher":
        return super().train(False)

    def loss(self, hidden: Tensor, frames: Tensor, clean: Clean) -> Tensor:
        """How badly the student's last layer, (batch, frames, width), predicts the features."""
        features, lengths = self._features(clean)
        time = torch.arange(hidden.shape[1], device=hidden.device)
        source = (time * clean.tempo).round().long() - clean.delays[:, None]
        taught = (time < frames[:, None]) & (source >= 0) & (source < lengths[:, None])
        clips, source = taught.nonzero()[:, 0], source[taught]

        predicted = self.projection(hidden[taught]).float()
        errors = F.mse_loss(predicted, features[clips, source].float(), reduction="sum")
        return WEIGHT * errors / predicted.shape[1] / frames.sum()

    @torch.no_grad()
    def _features(self, clean: Clean) -> tuple[Tensor, Tensor]:
        """(batch, frames, channels), (batch,): a pretrained encoder's, or else the last layer's"""
        with torch.autocast(clean.inputs.device.type, enabled=False):
            inputs, lengths = self.network.features(clean.inputs, clean.lengths)
        if self.folder.pretrained:
            return inputs.mT, lengths
        hidden, lengths = self.network.encode(inputs, lengths)
        return hidden, lengths * (clean.lengths > 0)
