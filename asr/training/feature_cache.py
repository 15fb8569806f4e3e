"""A pretrained front end's features of each clip, computed once and kept on disk."""

import hashlib
import logging
import os
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from tqdm import tqdm

from asr import paths
from asr.audio import Samples
from asr.config import FRAME_RATE
from asr.corpora.utterance import Utterance
from asr.errors import InputError
from asr.inference.engines import onnx_encoder
from asr.parallel import Workers, usable_cores
from asr.pretrained import Pretrained
from asr.training.augment import WaveAugmenter, perturb_speed

log = logging.getLogger(__name__)


class Cached(NamedTuple):
    features: NDArray[np.float16]  # (frames, channels)
    wordless: NDArray[np.bool_]  # (1,): whether augmentation put noise in the speech's place


class FeatureCache:
    """Copy 0 of a clip is clean, and each further one is augmented once and for all.

    A file's name is a hash of all that made it, so a changed clip or setting gets a new one, and
    runs share what they have in common. The features are the int8 graph's, as in transcription.
    """

    def __init__(
        self, encoder: Pretrained, augmenter: WaveAugmenter, read: Callable[[Utterance], Samples]
    ) -> None:
        self.encoder, self.augmenter, self.read = encoder, augmenter, read
        self.folder = paths.cache() / "features" / encoder.id
        names = ("warp", "noise", "rooms", "pauses", "wordless", "telephone")
        shares = [float(getattr(augmenter.config, name)) for name in names]
        sounds = (list(map(_stamp, files)) for files in (augmenter.noises, augmenter.rooms))
        self.recipe = _digest((shares, *sounds))

    def fill(self, wanted: list[tuple[Utterance, int]], threads: int | None = None) -> None:
        """Computes those of these copies of clips that are not there yet."""
        missing = {}
        for clip, copy in wanted:
            with suppress(InputError):  # it is named when a batch needs it
                if not (path := self._path(clip, copy)).exists():
                    missing[path] = clip, copy
        hours = sum(clip.duration or 0.0 for clip, _ in missing.values()) / 3600
        gigabytes = hours * 3600 * FRAME_RATE * self.encoder.channels * 2 / 1e9
        if not missing:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        if gigabytes > (free := shutil.disk_usage(self.folder).free / 1e9):
            raise InputError(
                f"{self.folder}: the features need {gigabytes:.1f} GB, and {free:.1f} GB is free; "
                f"lower --augment.copies, or set {paths.CACHE_VARIABLE}"
            )
        log.info("Caching features of %.1f hours: %.1f GB in %s", hours, gigabytes, self.folder)
        onnx_encoder(self.encoder)

        def attempt(index: int) -> None:
            with suppress(InputError):
                self.get(*jobs[index])

        # In an order of its own, so that ranks which start together share the work.
        jobs, order = list(missing.values()), np.random.default_rng().permutation(len(missing))
        done = Workers(threads or usable_cores()).map(attempt, order.tolist())
        for _ in tqdm(done, total=len(jobs), unit="clip", disable=None, leave=False):
            pass

    def get(self, clip: Utterance, copy: int) -> Cached:
        path = self._path(clip, copy)
        with suppress(FileNotFoundError, SafetensorError):  # which a power cut can leave
            return Cached(**load_file(path))
        wave = clean = self.read(clip)
        text = "words"
        if copy:
            random = np.random.default_rng(int(path.stem, 16))
            wave = perturb_speed(wave, self.augmenter.config.warp, random)
            [(wave, text, _)] = self.augmenter([(wave, text)], random)
        if copy and wave is clean:
            cached = self.get(clip, 0)
        else:
            features = onnx_encoder(self.encoder)(wave.astype(np.float32))
            cached = Cached(features.astype(np.float16), np.array([not text]))
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".partial-{uuid.uuid4().hex}")  # others may be writing it too
        partial.write_bytes(save(cached._asdict()))
        partial.replace(path)
        return cached

    def _path(self, clip: Utterance, copy: int) -> Path:
        part = None if clip.offset is None else (clip.offset, clip.duration)
        name = _digest((*_stamp(clip.path), part, clip.track, copy and (copy, self.recipe)))[:32]
        return self.folder / name[:2] / f"{name}.safetensors"


def _stamp(path: str | Path) -> tuple[str, int, int]:
    try:
        stat = os.stat(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return os.path.realpath(path), stat.st_size, stat.st_mtime_ns


def _digest(facts: tuple[Any, ...]) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()
