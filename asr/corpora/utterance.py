"""The one type that every kind of corpus is read into."""

import hashlib
import math
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from asr import audio
from asr.errors import InputError


@dataclass(frozen=True, slots=True)
class Utterance:
    path: str  # not a Path, which takes several times the memory
    text: str
    duration: float | None = None  # seconds
    offset: float | None = None  # if given, the clip is `duration` seconds of a longer file
    speaker: str | None = None

    @property
    def name(self) -> str:
        return self.path if self.offset is None else f"{self.path} at {self.offset:g} s"

    def read(self) -> audio.Samples:
        if self.offset is None:
            return audio.read(Path(self.path))
        return audio.read(Path(self.path), self.offset, self.duration)

    def measured(self) -> "Utterance":
        """With the duration that the file really has. Raises InputError if sound is missing."""
        available = audio.measure(Path(self.path)) - (self.offset or 0.0)
        expected = self.duration or 0.0
        if available < 0.95 * expected - 0.25 or available < 0:
            raise InputError(
                f"{self.name}: the file is cut off: "
                f"{max(available, 0):.1f} s of sound where the corpus says {expected:.1f} s"
            )
        is_part = self.offset is not None and self.duration is not None
        return self if is_part else replace(self, duration=available)


def parse_seconds(value: Any, name: str) -> float | None:
    """Raises ValueError, which the reader completes with its file and line."""
    if value in (None, ""):
        return None
    with suppress(TypeError, ValueError):
        if 0 <= (seconds := float(value)) < math.inf:
            return seconds
    raise ValueError(f'"{name}" must be a number of seconds such as 1.5, not {value!r}')


def fingerprint(path: str, normalised_text: str) -> int:
    """64 bits that know a clip again after its corpus is moved or converted to another format."""
    stem = os.path.splitext(os.path.basename(path))[0]
    key = f"{stem}\n{normalised_text}".encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest(), "little")
