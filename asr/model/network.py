"""The whole network: a front end, a CNN, stacked BiLSTMs, and a CTC head for each kind of unit."""

from collections.abc import Mapping, Sequence

from torch import Tensor, nn

from asr.config import ModelConfig
from asr.model.cnn import CNN
from asr.model.encoders.attention import AttentionBlock
from asr.model.encoders.recurrent import RecurrentBlock
from asr.model.frontends import FrontEnd, Standardiser
from asr.pretrained import Pretrained


class Network(nn.Module):
    """Used as `network(*network.features(waves, samples))`; training augments between the two.

    A pretrained encoder is no part of it: its features take the place of the waves.
    """

    def __init__(
        self,
        config: ModelConfig,
        heads: Mapping[str, Sequence[str]],
        pretrained: Pretrained | None = None,
    ) -> None:
        super().__init__()
        self.features = Standardiser(pretrained.channels) if pretrained else FrontEnd(config)
        self.cnn = CNN(config, self.features.channels, self.features.stride)
        layers = 0 if config.cell == "none" else config.layers
        block = AttentionBlock if config.cell == "attention" else RecurrentBlock
        self.encoder = nn.ModuleList(block(config) for _ in range(layers))
        self.norm = nn.LayerNorm(config.width)
        self.heads = nn.ModuleDict(
            {name: nn.Linear(config.width, len(units)) for name, units in heads.items()}
        )

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """Log-probabilities of each head's units, and how many frames belong to each clip.

        (batch, mels, frames), (batch,) -> {head: (batch, frames / 4, units)}, (batch,)
        """
        x, lengths = self.encode(features, lengths)
        return self.classify(x), lengths

    def encode(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, mels, frames), (batch,) -> (batch, frames / 4, width), (batch,)"""
        x, lengths = self.cnn(features, lengths)
        for block in self.encoder:
            x = block(x, lengths)
        return self.norm(x), lengths

    def classify(self, x: Tensor) -> dict[str, Tensor]:
        return {name: head(x).float().log_softmax(2) for name, head in self.heads.items()}
