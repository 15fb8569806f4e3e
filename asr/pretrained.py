"""Pretrained encoders: which there are, where their files come from, and their checksums."""

import hashlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from asr import paths
from asr.config import FRAME, SAMPLE_RATE
from asr.errors import InputError, UsageError

FILE = "model.safetensors"
LONGEST = 29 * SAMPLE_RATE  # samples in one pass: Whisper knows positions up to 30 s
PUBLISHED = {  # by OpenAI, on the Hugging Face hub: width, layers and SHA-256
    "whisper-tiny": (384, 4, "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395"),
    "whisper-tiny.en": (384, 4, "db59695928ded6043adaef491a53ef4e12da9611184d77c53baa691a60b958ad"),
    "whisper-base": (512, 6, "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b"),
    "whisper-base.en": (512, 6, "d4dd5542fd6a1d35639e21384238f3bfe6c557c849d392b5905d33ee29e71db5"),
    "whisper-small": (768, 12, "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b"),
    "whisper-small.en": (
        768,
        12,
        "6014ac49b506df900f66f4aca6b0801eed7245594ace97bcaf73e0ae5b863066",
    ),
}

Floats = NDArray[np.float32]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pretrained:
    """Names a frozen encoder. Model folders and checkpoints hold this, and never its weights."""

    source: str  # a published name, or a folder
    width: int
    layers: int
    sha256: str

    @classmethod
    def find(cls, source: str) -> "Pretrained":
        if source in PUBLISHED:
            return cls(source, *PUBLISHED[source])
        if not (path := Path(source, FILE)).is_file():
            names = ", ".join(["log-mel", "waveform", *PUBLISHED])
            raise UsageError(
                f"model.front_end must be {names}, or a folder with a {FILE}: {source}"
            )
        try:
            with safe_open(path, "np") as file:
                keys = encoder_keys(file.keys())
                width = file.get_slice(keys["conv1.weight"]).get_shape()[0]
        except (SafetensorError, KeyError):
            raise InputError(f"{path}: damaged, or not a Whisper model") from None
        return cls(source, width, sum(key.endswith(".fc1.weight") for key in keys), _sha256(path))

    @property
    def channels(self) -> int:
        """Two of its 20 ms frames make one of our 40 ms."""
        return 2 * self.width

    @property
    def id(self) -> str:
        return f"{self.sha256[:16]}-{self.layers}"

    @property
    def graph(self) -> Path:
        """Where its int8 ONNX graph is kept, once it has been converted."""
        return paths.cache() / "encoders" / f"{self.id}.onnx"

    def weights(self) -> Path:
        """Its checked file. A published one is downloaded, unless it has been already."""
        by_hand = paths.cache() / "encoders" / Path(self.source).name / FILE
        if self.source in PUBLISHED:
            path = by_hand if by_hand.is_file() else self._download(by_hand)
        elif not (path := Path(self.source, FILE)).is_file() and not (path := by_hand).is_file():
            raise InputError(f"the encoder {self.source} has gone; put its {FILE} at {by_hand}")
        if _sha256(path) != self.sha256:
            raise InputError(f"{path}: its checksum is not that of the encoder {self.source}")
        return path

    def _download(self, by_hand: Path) -> Path:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        repository = f"openai/{self.source}"
        if isinstance(cached := try_to_load_from_cache(repository, FILE), str):
            return Path(cached)
        log.info("Downloading %s from the Hugging Face hub, once", repository)
        try:
            return Path(hf_hub_download(repository, FILE))
        except Exception:  # the hub's client and its HTTP library share no narrower base class
            url = f"https://huggingface.co/{repository}/resolve/main/{FILE}"
            raise InputError(f"cannot download {url}; fetch it, and put it at {by_hand}") from None


def encoder_keys(keys: list[str]) -> dict[str, str]:
    """A file's keys, by their names inside the encoder."""
    return {key.partition("encoder.")[2]: key for key in keys if "decoder" not in key}


def in_passes(encode: Callable[[Floats], Floats], wave: Floats) -> Floats:
    """(samples,) -> (frames, channels), in equal parts if the encoder cannot take it whole."""
    frames = len(wave) // (len(wave) // LONGEST + 1) // FRAME + 1
    starts = range(0, len(wave) + 1, frames * FRAME)
    return np.concatenate([encode(wave[at : at + frames * FRAME])[:frames] for at in starts])


def _sha256(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
