"""The encoder of OpenAI's Whisper, as a frozen front end: two convolutions, then a Transformer."""

import torch
import torch.nn.functional as F
import torchaudio
from safetensors import safe_open
from torch import Tensor, nn

from asr.config import FRAME, SAMPLE_RATE
from asr.model.frontends import WINDOW, PowerSpectrogram
from asr.pretrained import Pretrained, encoder_keys

HEAD_WIDTH = 64  # channels of one attention head, in every size of Whisper
TAIL = SAMPLE_RATE // 2  # samples of silence after a clip; Whisper itself fills up to 30 s


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.q_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(3))
        self.k_proj = nn.Linear(width, width, bias=False)
        self.heads = width // HEAD_WIDTH

    def forward(self, x: Tensor) -> Tensor:
        """(frames, width) -> (frames, width)"""
        queries, keys, values = (
            project(x).reshape(-1, self.heads, HEAD_WIDTH).transpose(0, 1)
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        weights = (queries / HEAD_WIDTH**0.5 @ keys.transpose(1, 2)).softmax(2)
        return self.out_proj((weights @ values).transpose(0, 1).flatten(1))


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.self_attn = Attention(width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.self_attn(self.self_attn_layer_norm(x))
        return x + self.fc2(F.gelu(self.fc1(self.final_layer_norm(x))))


class WhisperEncoder(nn.Module):
    """The parts have the names that they have in the published files."""

    def __init__(self, mels: int, width: int, positions: int, layers: int) -> None:
        super().__init__()
        self.spectrogram: nn.Module = PowerSpectrogram()
        triangles = torchaudio.functional.melscale_fbanks(
            WINDOW // 2 + 1, 0.0, SAMPLE_RATE / 2, mels, SAMPLE_RATE, "slaney", "slaney"
        )
        self.triangles = nn.Buffer(triangles, persistent=False)
        self.conv1 = nn.Conv1d(mels, width, kernel_size=3, padding=1)
        self.conv2 = nn.Conv1d(width, width, kernel_size=3, stride=2, padding=1)
        self.embed_positions = nn.Embedding(positions, width)
        self.layers = nn.ModuleList(Layer(width) for _ in range(layers))
        self.layer_norm = nn.LayerNorm(width)

    @classmethod
    def load(cls, pretrained: Pretrained) -> "WhisperEncoder":
        with safe_open(pretrained.weights(), "pt") as file:
            names = encoder_keys(file.keys())
            width, mels, _ = file.get_slice(names["conv1.weight"]).get_shape()
            positions, _ = file.get_slice(names["embed_positions.weight"]).get_shape()
            encoder = cls(mels, width, positions, pretrained.layers)
            for name, weight in encoder.requires_grad_(False).named_parameters():
                weight.copy_(file.get_tensor(names[name]))
        return encoder.eval()

    def log_mels(self, wave: Tensor) -> Tensor:
        """(samples,) -> (1, mels, frames), scaled as Whisper was trained on them"""
        power = self.spectrogram(wave[None]).transpose(1, 2) @ self.triangles
        x = power.clamp(min=1e-10).log10().transpose(1, 2)
        return (torch.maximum(x, x.max() - 8) + 4) / 4

    def encode(self, log_mels: Tensor) -> Tensor:
        """(1, mels, frames) -> (frames / 2, width)"""
        x = F.gelu(self.conv2(F.gelu(self.conv1(log_mels))))[0].T
        x = x + self.embed_positions.weight[: x.shape[0]]
        for layer in self.layers:
            x = layer(x)
        return self.layer_norm(x)

    def forward(self, wave: Tensor) -> Tensor:
        """(samples,) -> (frames, 2 * width): pairs of its 20 ms frames make our 40 ms ones"""
        x = self.encode(self.log_mels(F.pad(wave, (0, TAIL))))
        frames = wave.shape[0] // FRAME + 1
        return x[: 2 * frames].reshape(frames, -1)
