"""The data module: from clips on disk to augmented spectrograms on the device."""

import logging
import signal
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset

from asr.audio import Samples, boost_quiet
from asr.config import FRAME, FRAME_RATE, HOP, SAMPLE_RATE, TrainConfig
from asr.corpora.utterance import Utterance
from asr.errors import InputError
from asr.folder import Heads, ModelFolder
from asr.lexicon.g2p import pronounce
from asr.model.frontends import FrontEnd, Standardiser, frame_mask
from asr.parallel import usable_cores
from asr.text.dictionary import Pronunciation
from asr.text.units import BOUNDARY
from asr.training.augment import WaveAugmenter, augment_spectrograms
from asr.training.feature_cache import FeatureCache
from asr.training.sampler import BatchPlan, RankSampler
from asr.training.schedule import RunState
from asr.training.splits import UNWRITABLE, Splits
from asr.training.teacher import Clean

STANDARDISING_BATCHES = 10
PROBES = 100  # clips that are tried when one cannot be read, to tell if the corpus has gone
MOST_UNREADABLE = 0.1  # share of a corpus, beyond which it neither trains nor validates

log = logging.getLogger(__name__)


class Targets(NamedTuple):
    units: Tensor  # (batch, longest)
    lengths: Tensor  # (batch,); -1 where a clip cannot be written in this head's units


class Batch(NamedTuple):
    inputs: Tensor  # waveforms or cached features; on the device, (batch, channels, frames)
    lengths: Tensor  # (batch,), in samples or frames
    targets: dict[str, Targets]
    texts: list[str]
    seed: int  # of all that is random in this step, from here on
    unread: list[str]  # the texts of clips that could not be read, and are not in the batch
    clean: Clean | None = None  # for a teacher


class Labeller:
    """Writes texts in each head's units."""

    def __init__(self, heads: Heads, pronunciations: Mapping[str, Pronunciation]) -> None:
        self.letters = {letter: index for index, letter in enumerate(heads["letters"])}
        self.pronunciations = pronunciations
        self.writers = {
            head: self._pronounce if head == "phones" else self._spell for head in heads
        }

    @classmethod
    def for_clips(cls, heads: Heads, clips: list[Utterance]) -> "Labeller":
        """With each word's usual pronunciation, or a guess at it."""
        words = {word for clip in clips for word in clip.text.split()} if "phones" in heads else ()
        return cls(heads, {word: ways[0] for word, ways in pronounce(words).items()})

    def __call__(self, texts: list[str]) -> dict[str, Targets]:
        return {head: _pad(list(map(write, texts))) for head, write in self.writers.items()}

    def _spell(self, text: str) -> list[int] | None:
        return [self.letters[c] for c in text] if self.letters.keys() >= set(text) else None

    def _pronounce(self, text: str) -> list[int] | None:
        words = [self.pronunciations.get(word, b"") for word in text.split()]
        return list(bytes([BOUNDARY]).join(words)) if all(words) else None


class Batches(Dataset[Batch]):
    """Batch n, as a pure function of the seed and n."""

    def __init__(
        self,
        clips: list[Utterance],
        labeller: Labeller,
        config: TrainConfig,
        augmenter: WaveAugmenter | None,
        cache: FeatureCache | None,
        teacher_cache: FeatureCache | None = None,
    ) -> None:
        self.clips, self.labeller, self.config = clips, labeller, config
        self.augmenter, self.cache, self.teacher_cache = augmenter, cache, teacher_cache
        self.copies = 1 + (config.augment.copies if augmenter else 0)  # in the cache
        durations = [clip.duration or 0.0 for clip in clips]
        self.plan = BatchPlan(durations, config.data.batch_seconds, config.seed)

    def __getitem__(self, number: int) -> Batch:
        random = np.random.default_rng([self.config.seed, number, 1])
        may_pause = bool(self.cache) and random.random() < self.config.augment.pauses
        clips, originals, unread, clean = [], [], [], None
        for clip in (self.clips[index] for index in self.plan[number]):
            try:
                values, text = self._load(clip, may_pause, random)
                cache = self.teacher_cache
                originals.append(cache.get(clip, 0).features if cache else values)
                clips.append((values, text))
            except InputError as error:  # one file that went bad must not end a run of days
                log.warning("left out %s", error)
                unread.append(clip.text)
        if self.augmenter and not self.cache:
            changed = self.augmenter(clips, random)
            clips = [(each.wave, each.text) for each in changed]
            if self.config.teacher:
                clean = self._clean(originals, [each.delay for each in changed])
        # Every rank must take its step, so an empty batch gets a stand-in that teaches nothing.
        stand_in = torch.zeros((1, self.cache.encoder.channels) if self.cache else (HOP,))
        inputs = [torch.from_numpy(values) for values, _ in clips] or [stand_in]
        texts = [text for _, text in clips]
        is_spare = not self.augmenter and number >= len(self.plan)  # validation is one epoch
        return Batch(
            pad_sequence(inputs, batch_first=True),
            torch.tensor([len(values) for values in inputs]),
            self.labeller(texts or [UNWRITABLE]),
            [] if is_spare else texts,
            int(random.integers(1 << 62)),
            [] if is_spare else unread,
            clean,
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

    def _clean(self, originals: list[Any], delays: list[int | None]) -> Clean:
        if not originals:
            shape = (1, self.teacher_cache.encoder.channels) if self.teacher_cache else (HOP,)
            originals, delays = [np.zeros(shape, np.float32)], [None]
        pairs = zip(originals, delays, strict=True)
        return Clean(
            pad_sequence([torch.from_numpy(each) for each in originals], batch_first=True),
            torch.tensor([0 if delay is None else len(each) for each, delay in pairs]),
            torch.tensor([round((delay or 0) / FRAME) for delay in delays]),
        )

    def _load(
        self, clip: Utterance, may_pause: bool, random: np.random.Generator
    ) -> tuple[Any, str]:
        """A clip's samples or, with a cache, the features of one of its copies; and its text."""
        if not self.cache:
            return read_checked(clip, self.config.data.max_clip_seconds), clip.text
        cached = self.cache.get(clip, int(random.integers(self.copies)))
        # A copy with added pauses would pad all the others, so only some batches take such ones.
        longest = FRAME_RATE * (clip.duration or 0.0) * (1 + self.config.augment.warp) + 5
        if len(cached.features) > longest and not may_pause:
            cached = self.cache.get(clip, 0)
        return cached.features, "" if cached.wordless[0] else clip.text


def read_checked(clip: Utterance, longest: float) -> Samples:
    """Checks the length again, since that of a clip in a large corpus was taken on trust."""
    wave = clip.read(at_most=longest + 1)
    if not 0 < len(wave) < (longest + 0.5) * SAMPLE_RATE:
        raise InputError(f"{clip.name}: it is empty, or over the limit of {longest:g} s")
    clip.require_length(len(wave) / SAMPLE_RATE)
    return boost_quiet(wave)


class SpeechData(pl.LightningDataModule):
    def __init__(
        self,
        splits: Splits,
        folder: ModelFolder,
        features: FrontEnd | Standardiser,
        config: TrainConfig,
        state: RunState,
    ) -> None:
        super().__init__()
        self.config = config
        self.state = state
        self.features = features
        in_order = config.model.front_end == "log-mel"  # no other's channels are, so cannot warp
        self.augment = config.augment if in_order else replace(config.augment, warp=0.0)
        labeller = Labeller.for_clips(folder.heads, [*splits.train, *splits.val])
        augmenter = WaveAugmenter(config.augment)
        read = partial(read_checked, longest=config.data.max_clip_seconds)
        teacher = ModelFolder.open(config.teacher).pretrained if config.teacher else None
        self.cache, self.teacher_cache = (
            FeatureCache(encoder, augmenter, read) if encoder else None
            for encoder in (folder.pretrained, teacher)
        )
        self.train_batches = Batches(
            splits.train + splits.unlabelled,
            labeller,
            config,
            augmenter,
            self.cache,
            self.teacher_cache,
        )
        self.val_batches = Batches(splits.val, labeller, config, None, self.cache)

    def cache_features(self, *, standardise: bool) -> None:
        """For a pretrained front end. A new network also learns the features' mean and spread."""
        # The first rank does this before the others start, so it has their cores too.
        threads = self.config.threads and self.config.threads * (self.config.devices or 1)
        if self.teacher_cache:
            self.teacher_cache.fill([(clip, 0) for clip in self.train_batches.clips], threads)
        if not (self.cache and isinstance(self.features, Standardiser)):
            return
        both = (self.train_batches, self.val_batches)
        self.cache.fill(
            [(c, n) for each in both for c in each.clips for n in range(each.copies)], threads
        )
        if standardise:
            sample = (self.train_batches[number] for number in range(STANDARDISING_BATCHES))
            frames = [b.inputs[frame_mask(b.lengths, b.inputs.shape[1])] for b in sample]
            self.features.fit(torch.cat(frames).float())

    def transcripts(self, head: str) -> Iterator[list[int]]:
        """In a head's units. Each comes once, however many people read it."""
        texts = sorted({clip.text for clip in self.train_batches.clips})
        return filter(None, map(self.train_batches.labeller.writers[head], texts))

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
            frames = inputs.shape[2]
            inputs, lengths = augment_spectrograms(
                inputs, lengths, self.augment, self.features.stride
            )
            if batch.clean:
                batch = batch._replace(clean=batch.clean._replace(tempo=frames / inputs.shape[2]))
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
