"""The one type that every kind of corpus is read into."""

import hashlib
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asr import audio
from asr.errors import InputError
from asr.media import TrackChoice


@dataclass(frozen=True, slots=True)
class Utterance:
    path: str  # not a Path, which takes several times the memory
    text: str
    duration: float | None = None  # seconds
    offset: float | None = None  # if given, the clip is `duration` seconds of a longer file
    speaker: str | None = None
    track: TrackChoice = None  # of a file with several

    @property
    def name(self) -> str:
        return self.path if self.offset is None else f"{self.path} at {self.offset:g} s"

    def read(self, at_most: float | None = None) -> audio.Samples:
        if self.offset is None:
            return audio.read(Path(self.path), 0.0, at_most, self.track)
        return audio.read(Path(self.path), self.offset, self.duration or at_most, self.track)

    def in_language(self, language: str) -> "Utterance":
        """Read from the sound track in that language, unless the corpus names a track."""
        return replace(self, track=self.track or language)

    def measured(self) -> "Utterance":
        """With the duration that the file really has. Raises InputError if sound is missing."""
        available = audio.measure(Path(self.path), self.track) - (self.offset or 0.0)
        self.require_length(available)
        is_part = self.offset is not None and self.duration is not None
        return self if is_part else replace(self, duration=available)

    def require_length(self, available: float) -> None:
        expected = self.duration or 0.0
        if available < 0.95 * expected - 0.25 or available < 0:
            raise InputError(
                f"{self.name}: the file is cut off: "
                f"{max(available, 0):.1f} s of sound where the corpus says {expected:.1f} s"
            )

    def fingerprint(self) -> int:
        """64 bits that know a measured clip with normalised text again, wherever it has moved."""
        stem = os.path.splitext(os.path.basename(self.path))[0]
        key = f"{stem}\n{self.offset or 0:.1f}\n{self.duration or 0:.1f}\n{self.text}"
        return int.from_bytes(
            hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest(), "little"
        )


def fingerprints(clips: Iterable[Utterance]) -> NDArray[np.uint64]:
    return np.array([clip.fingerprint() for clip in clips], np.uint64)


def parse_seconds(value: Any, name: str) -> float | None:
    """Raises ValueError, which the reader completes with its file and line."""
    if value in (None, ""):
        return None
    with suppress(TypeError, ValueError):
        if 0 <= (seconds := float(value)) < math.inf:
            return seconds
    raise ValueError(f'"{name}" must be a number of seconds such as 1.5, not {value!r}')
