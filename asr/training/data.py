"""The data module: from clips on disk to augmented spectrograms on the device."""

import logging
import signal
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset

from asr.audio import Samples, audible
from asr.config import HOP, SAMPLE_RATE, TrainConfig
from asr.corpora.utterance import Utterance
from asr.errors import InputError
from asr.folder import Heads
from asr.lexicon.g2p import pronounce
from asr.model.frontends import FrontEnd
from asr.parallel import usable_cores
from asr.text.dictionary import Pronunciation
from asr.text.units import BOUNDARY
from asr.training.augment import WaveAugmenter, augment_spectrograms
from asr.training.sampler import BatchPlan, RankSampler
from asr.training.schedule import RunState
from asr.training.splits import Splits

UNWRITABLE = "\0"  # a text that no head has units for
PROBES = 100  # clips that are tried when one cannot be read, to tell if the corpus has gone
MOST_UNREADABLE = 0.1  # share of a corpus, beyond which it neither trains nor validates

log = logging.getLogger(__name__)


class Targets(NamedTuple):
    units: Tensor  # (batch, longest)
    lengths: Tensor  # (batch,); -1 where a clip cannot be written in this head's units


class Batch(NamedTuple):
    inputs: Tensor  # waveforms (batch, samples); on the device, features (batch, mels, frames)
    lengths: Tensor  # (batch,), along the last axis of `inputs`
    targets: dict[str, Targets]
    texts: list[str]
    seed: int  # of all that is random in this step, from here on
    unread: list[str]  # the texts of clips that could not be read, and are not in the batch


class Labeller:
    """Writes texts in each head's units."""

    def __init__(self, heads: Heads, pronunciations: Mapping[str, Pronunciation]) -> None:
        self.letters = {letter: index for index, letter in enumerate(heads["letters"])}
        self.pronunciations = pronunciations if "phones" in heads else None

    @classmethod
    def for_clips(cls, heads: Heads, clips: list[Utterance]) -> "Labeller":
        """With each word's usual pronunciation, or a guess at it."""
        words = {word for clip in clips for word in clip.text.split()} if "phones" in heads else ()
        return cls(heads, {word: ways[0] for word, ways in pronounce(words).items()})

    def __call__(self, texts: list[str]) -> dict[str, Targets]:
        targets = {"letters": _pad([self._spell(text) for text in texts])}
        if self.pronunciations is not None:
            targets["phones"] = _pad([self._pronounce(text) for text in texts])
        return targets

    def _spell(self, text: str) -> list[int] | None:
        return [self.letters[c] for c in text] if self.letters.keys() >= set(text) else None

    def _pronounce(self, text: str) -> list[int] | None:
        assert self.pronunciations is not None
        words = [self.pronunciations.get(word, b"") for word in text.split()]
        return list(bytes([BOUNDARY]).join(words)) if all(words) else None


class Batches(Dataset[Batch]):
    """Batch n, as a pure function of the seed and n."""

    def __init__(
        self, clips: list[Utterance], labeller: Labeller, config: TrainConfig, *, augment: bool
    ) -> None:
        self.clips = clips
        self.labeller = labeller
        self.seed = config.seed
        self.longest = config.data.max_clip_seconds
        durations = [clip.duration or 0.0 for clip in clips]
        self.plan = BatchPlan(durations, config.data.batch_seconds, config.seed)
        self.augmenter = WaveAugmenter(config.augment) if augment else None

    def __getitem__(self, number: int) -> Batch:
        random = np.random.default_rng([self.seed, number, 1])
        read = [(self._read(self.clips[i]), self.clips[i].text) for i in self.plan[number]]
        clips = [(wave, text) for wave, text in read if wave is not None]
        if self.augmenter:
            clips = self.augmenter(clips, random)
        is_spare = not self.augmenter and number >= len(self.plan)  # validation is one epoch
        # Every rank must take its step, so an empty batch gets a stand-in that teaches nothing.
        waves = [torch.from_numpy(wave) for wave, _ in clips] or [torch.zeros(HOP)]
        texts = [text for _, text in clips]
        return Batch(
            pad_sequence(waves, batch_first=True),
            torch.tensor([len(wave) for wave in waves]),
            self.labeller(texts or [UNWRITABLE]),
            [] if is_spare else texts,
            int(random.integers(1 << 62)),
            [text for wave, text in read if wave is None and not is_spare],
        )

    def has_gone(self) -> bool:
        """Whether more than the odd clip has become unreadable."""
        probes, failures = self.clips[:: len(self.clips) // PROBES + 1], 0
        for clip in probes:
            try:
                clip.measured()
            except InputError:
                failures += 1
        return failures > max(MOST_UNREADABLE * len(probes), len(probes) > 1)

    def _read(self, clip: Utterance) -> Samples | None:
        """Checks the length again, since that of a clip in a large corpus was taken on trust."""
        try:
            wave = clip.read(at_most=self.longest + 1)
            if not 0 < len(wave) < (self.longest + 0.5) * SAMPLE_RATE:
                raise InputError(
                    f"{clip.name}: it is empty, or over the limit of {self.longest:g} s"
                )
            clip.require_length(len(wave) / SAMPLE_RATE)
            return audible(wave)
        except InputError as error:  # one file that went bad must not end a run of days
            log.warning("left out %s", error)
        return None


class SpeechData(pl.LightningDataModule):
    def __init__(
        self, splits: Splits, heads: Heads, features: FrontEnd, config: TrainConfig, state: RunState
    ) -> None:
        super().__init__()
        self.config = config
        self.state = state
        self.features = features
        learnt = config.model.front_end == "waveform"  # such bands are in no order, so cannot warp
        self.augment = replace(config.augment, warp=0.0) if learnt else config.augment
        labeller = Labeller.for_clips(heads, [*splits.train, *splits.val])
        self.train_batches = Batches(splits.train, labeller, config, augment=True)
        self.val_batches = Batches(splits.val, labeller, config, augment=False)

    def train_dataloader(self) -> DataLoader[Batch]:
        assert self.trainer
        rank, ranks = self.trainer.global_rank, self.trainer.world_size
        return self._loader(self.train_batches, RankSampler(self.state, self.config, rank, ranks))

    def val_dataloader(self) -> DataLoader[Batch]:
        assert self.trainer
        rank, ranks = self.trainer.global_rank, self.trainer.world_size
        # A rank with no batch would skip validation, and the others would wait for it for ever.
        return self._loader(
            self.val_batches, range(rank, max(len(self.val_batches.plan), ranks), ranks)
        )

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        assert self.trainer
        return self.to_features(batch, augment=self.trainer.training)

    def to_features(self, batch: Batch, *, augment: bool) -> Batch:
        inputs, lengths = self.features(batch.inputs, batch.lengths)
        if augment:
            torch.manual_seed(batch.seed)
            inputs, lengths = augment_spectrograms(inputs, lengths, self.augment)
        return batch._replace(inputs=inputs, lengths=lengths)

    def _loader(self, batches: Batches, numbers: Any) -> DataLoader[Batch]:
        assert self.trainer
        device = self.trainer.strategy.root_device.type
        workers = self.config.data.workers
        if workers is None:  # on a CPU, readers would only take cores from the network
            workers = 0 if device == "cpu" else min(8, usable_cores() // self.trainer.num_devices)
        return DataLoader(
            batches,
            batch_size=None,
            sampler=numbers,
            num_workers=workers,
            persistent_workers=workers > 0,
            worker_init_fn=_outlive_signals,
            pin_memory=device == "cuda",
        )


def _outlive_signals(_: int) -> None:
    """A scheduler signals every process of a job, and the run needs its readers to reach a save."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: signal.signal(signal.SIGTERM, signal.SIG_DFL))


def _pad(sequences: list[list[int] | None]) -> Targets:
    rows = [torch.tensor(units or [], dtype=torch.long) for units in sequences]
    lengths = [-1 if units is None else len(units) for units in sequences]
    return Targets(pad_sequence(rows, batch_first=True), torch.tensor(lengths))
