"""The folder of one training run, and the rule that nothing in it is overwritten by accident."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from itertools import count
from pathlib import Path

import filelock
import yaml

from asr.config import TrainConfig
from asr.errors import InputError
from asr.files import write_text

RUNS = Path("runs")
CONFIG_FORMAT = 1  # which a config file may state as `format`


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / "model"
        self.start = path / "start"  # a copy of the model that is being fine-tuned
        self.checkpoint = path / "last.ckpt"
        self.config = path / "config.yaml"
        self.metrics = path / "metrics.csv"
        self.curves = path / "curves.png"
        self.left_out = path / "left-out.txt"

    @classmethod
    def fresh(cls) -> "RunFolder":
        name = f"{datetime.now():%Y-%m-%d-%H%M%S}"
        candidates = (RUNS / (f"{name}-{n}" if n > 1 else name) for n in count(1))
        return cls(next(path for path in candidates if not path.exists()))

    @classmethod
    def latest(cls) -> "RunFolder":
        checkpoints = list(RUNS.glob("*/last.ckpt"))
        if not checkpoints:
            raise InputError(f"{RUNS}: there is no run to resume; name its folder with --out")
        return cls(max(checkpoints, key=lambda path: path.stat().st_mtime).parent)

    def require_run(self) -> None:
        if not self.checkpoint.is_file():
            raise InputError(
                f"{self.path}: there is no run to resume: {self.checkpoint.name} is missing"
            )

    @contextmanager
    def claimed(self, *, resume: bool) -> Iterator[None]:
        """Holds the folder against other runs. The system frees the lock if this one is killed."""
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.path}: another run is writing to it") from None
        try:
            if not resume:
                self._require_unused()
            yield
        finally:
            lock.release()
            if is_new and all(path.name == ".lock" for path in self.path.iterdir()):
                (self.path / ".lock").unlink(missing_ok=True)
                self.path.rmdir()

    def write_start(self, config: TrainConfig, left_out: list[str]) -> None:
        settings = {"format": CONFIG_FORMAT} | asdict(config)
        write_text(self.config, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))
        if left_out:
            write_text(self.left_out, "".join(f"{line}\n" for line in left_out))
        else:
            self.left_out.unlink(missing_ok=True)

    def _require_unused(self) -> None:
        if self.checkpoint.exists():
            raise InputError(f"{self.path}: it holds a run; add --resume, or choose another --out")
        for path in (self.model, self.start, self.config, self.metrics, self.curves, self.left_out):
            if path.exists():
                raise InputError(f"{path}: a run would overwrite it; choose another --out")
