"""A character-level LSTM language model: scoring texts, sampling new ones, and its file."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from asr.errors import InputError
from asr.files import atomic_write

FORMAT = 1
EMBEDDING = 32  # numbers for each character

State = tuple[Tensor, Tensor]


class CharacterLSTM(nn.Module):
    """Predicts each character from those before it. A newline starts and ends a passage."""

    def __init__(self, alphabet: str, hidden: int) -> None:
        super().__init__()
        self.alphabet = alphabet
        self.embedding = nn.Embedding(len(alphabet), EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING, hidden, batch_first=True)
        self.heads = nn.ModuleDict({"next": nn.Linear(hidden, len(alphabet))})

    def forward(self, ids: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """(batch, steps) -> logits of what follows, (batch, steps, alphabet); the last state"""
        x, last = self.lstm(self.embedding(ids), state)
        return self.heads["next"](x).float(), last

    def encode(self, text: str) -> Tensor:
        return torch.tensor([self.alphabet.index(c) for c in text if c in self.alphabet])

    @torch.inference_mode()
    def log_probs(self, passages: Sequence[str]) -> list[float]:
        rows = [self.encode(f"\n{passage}\n") for passage in passages]
        ids = pad_sequence(rows, batch_first=True, padding_value=-1)
        logits, _ = self(ids[:, :-1].clamp(min=0))
        nats = F.cross_entropy(logits.mT, ids[:, 1:], ignore_index=-1, reduction="none")
        return (-nats.sum(1)).tolist()

    @torch.inference_mode()
    def sample(self, prompt: str, temperature: float, seed: int) -> Iterator[str]:
        """Characters without end. Temperature 0 takes the likeliest, and 1 the model's own odds."""
        random = torch.Generator().manual_seed(seed)
        ids, state = self.encode("\n" + prompt), None
        while True:
            logits, state = self(ids[None], state)
            odds = (logits[0, -1] / max(temperature, 1e-6)).softmax(0)
            ids = torch.multinomial(odds, 1, generator=random)
            yield self.alphabet[ids[0]]

    def save(self, path: Path) -> None:
        halves = {name: tensor.cpu().half() for name, tensor in self.state_dict().items()}
        facts = {"format": FORMAT, "alphabet": self.alphabet, "hidden": self.lstm.hidden_size}
        with atomic_write(path) as partial:
            partial.write_bytes(save(halves, {key: json.dumps(v) for key, v in facts.items()}))

    @classmethod
    def load(cls, path: Path) -> "CharacterLSTM":
        try:
            with safe_open(path, "pt") as file:
                facts = {key: json.loads(value) for key, value in (file.metadata() or {}).items()}
            if facts["format"] > FORMAT:
                raise InputError(f"{path}: format {facts['format']} needs a newer release")
            model = cls(facts["alphabet"], facts["hidden"])
            model.load_state_dict(load_file(path))
        except (SafetensorError, KeyError, ValueError, RuntimeError):
            raise InputError(f"{path}: damaged, or not a character language model") from None
        return model.eval()
