"""A model folder: everything that a recogniser needs. docs/formats.md describes each file."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from asr import paths
from asr.config import ModelConfig, SearchWeights
from asr.errors import InputError, UsageError
from asr.files import read_lines, write_text
from asr.pretrained import Pretrained

FORMAT = 2

CONFIG = "config.json"
WEIGHTS = "weights.safetensors"
GRAPH = "model.onnx"
LANGUAGE_MODEL = "lm.safetensors"
CHARACTER_MODEL = "characters.safetensors"
PUNCTUATION = "punctuation.onnx"
TRAINED_ON = "trained-on.npy"
CARD = "README.md"
CONTENTS = (WEIGHTS, GRAPH, LANGUAGE_MODEL, CHARACTER_MODEL, PUNCTUATION, TRAINED_ON, CARD)

Heads = dict[str, tuple[str, ...]]  # the units of "letters" and, in English, of "phones"


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    language: str
    normaliser: str
    network: ModelConfig
    heads: Heads
    search: SearchWeights
    pretrained: Pretrained | None = None

    @classmethod
    def open(cls, path: str | Path | None) -> "ModelFolder":
        """Reads the config of a model folder, of a run's folder, or of a model that we ship."""
        if path is None or (str(path) in paths.SHIPPED_MODELS and not os.path.exists(path)):
            path = paths.SHIPPED_MODELS[str(path or "bundled")]
        path = Path(os.path.expanduser(path))
        if not (path / CONFIG).is_file() and (path / "model" / CONFIG).is_file():
            path /= "model"
        if not (path / CONFIG).is_file():
            cause = f"it has no {CONFIG}" if path.exists() else "there is no such folder"
            raise InputError(f"{path}: not a model folder: {cause}")
        try:
            stored = json.loads("\n".join(read_lines(path / CONFIG)))
            if stored["format"] > FORMAT:
                raise InputError(f"{path}: model format {stored['format']} needs a newer release")
            return cls(
                path,
                stored["language"],
                stored["normaliser"],
                ModelConfig(**stored["network"]),
                {name: tuple(units) for name, units in stored["heads"].items()},
                SearchWeights(**stored["search"]),
                Pretrained(**stored["pretrained"]) if "pretrained" in stored else None,
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path / CONFIG}: not a model's config ({error!r})") from None

    @property
    def is_shipped(self) -> bool:
        return self.path.resolve() in paths.SHIPPED_MODELS.values()

    @property
    def name(self) -> str:
        return self.path.resolve().name if self.is_shipped else str(self.path)

    @property
    def search_head(self) -> str:
        """The head that the beam search reads."""
        return "phones" if "phones" in self.heads else "letters"

    def has(self, name: str) -> bool:
        return self._place(name).is_file()

    def file(self, name: str) -> Path:
        if not self.has(name):
            raise InputError(f"{self.path}: the model folder has no {name}")
        return self._place(name)

    def _place(self, name: str) -> Path:
        shared = name == LANGUAGE_MODEL and self.is_shipped  # our models have one between them
        return (paths.BUNDLED_MODEL if shared else self.path) / name

    def character_model(self) -> Path:
        if not self.has(CHARACTER_MODEL):
            raise UsageError(f"{self.name} has no character LSTM; `asr lm train` adds one")
        return self.path / CHARACTER_MODEL

    def require_writable(self) -> None:
        if self.is_shipped:
            raise UsageError(f"the {self.name} model is never changed: name another folder")

    def card(self) -> str:
        return "\n".join(read_lines(self.path / CARD)) if self.has(CARD) else "# Model card"

    def write_card_section(self, title: str, text: str) -> None:
        """Sets one section of the card. The others, a user's own included, stay."""
        self.require_writable()
        head, *sections = (part.strip() for part in self.card().split("\n## "))
        by_title = {section.partition("\n")[0]: section for section in sections}
        by_title[title] = f"{title}\n\n{text}"
        write_text(self.path / CARD, "\n\n## ".join([head, *by_title.values()]) + "\n")

    def write_config(self) -> None:
        self.require_writable()
        stored = {"format": FORMAT} | asdict(self)
        stored = {key: value for key, value in stored.items() if key != "path" and value}
        write_text(self.path / CONFIG, json.dumps(stored, indent=1, ensure_ascii=False) + "\n")
