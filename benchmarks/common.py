"""What every benchmark is given, and how a whole process is measured."""

import os
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from asr import audio
from asr.corpora.load import EXAMPLES, load_corpus
from asr.corpora.utterance import Utterance
from asr.errors import UsageError
from asr.evaluation.scores import Score, count_errors, score
from asr.folder import ModelFolder
from asr.inference.recognizer import Recognizer
from asr.text.normalise import normalise

# A child's peak memory starts at its parent's, so a small go-between runs the command.
_GO_BETWEEN = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Setup:
    folder: ModelFolder
    clips: list[Utterance]
    threads: int
    scratch: Path
    noise: Path | None
    rooms: Path | None
    data: Path | None
    picture: Path | None

    def require_data(self) -> Path:
        if not self.data:
            raise UsageError("it needs --data")
        return self.data

    @property
    def seconds(self) -> float:
        return sum(clip.duration or 0.0 for clip in self.clips)

    @property
    def references(self) -> list[str]:
        return [normalise(clip.text, self.folder.language) for clip in self.clips]

    def recognizer(self, *, plain: bool = True, **options: Any) -> Recognizer:
        return Recognizer(self.folder, threads=self.threads, plain=plain, **options)

    def score(self, hypotheses: Iterable[str]) -> Score:
        pairs = zip(self.references, hypotheses, strict=True)
        return score([count_errors(r, normalise(h, self.folder.language)) for r, h in pairs])

    def wer(self, hypotheses: Iterable[str]) -> float:
        return self.score(hypotheses).counts.wer

    def transcribe_command(self, *files: str | Path, model: str | None = None) -> list[str | Path]:
        options: list[str | Path] = ["--model", model or self.folder.path]
        options += ["--threads", str(self.threads)]
        return ["-m", "asr", "transcribe", *options, *files]


def joined_examples(folder: Path) -> list[Utterance]:
    """The example clips four at a time: FLAC files of about 12 s, as LibriSpeech's are."""
    examples, joined = load_corpus(EXAMPLES), []
    for first in range(len(examples)):
        parts, path = (2 * examples)[first : first + 4], folder / f"{first}.flac"
        audio.write(np.concatenate([part.read() for part in parts]), path, "flac", "flac")
        joined.append(Utterance(str(path), " ".join(part.text for part in parts)))
    return joined


class Process(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory
    lines: list[str]


def run_python(*arguments: str | Path) -> Process:
    command = [sys.executable, "-c", _GO_BETWEEN, sys.executable, *arguments]
    # pip compiled the libraries. With this set, a checkout alone would be compiled at each start.
    usual = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(command, capture_output=True, text=True, env=usual)
    if done.returncode:
        raise RuntimeError(done.stderr)
    *lines, last = done.stdout.splitlines()
    seconds, peak = map(float, last.split())
    return Process(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, lines)
