"""The training and validation splits: which clips are in each, and why others are left out."""

import hashlib
import logging
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.signal import correlate
from tqdm import tqdm

from asr import paths
from asr.audio import Samples
from asr.config import FRAME_RATE, SAMPLE_RATE, TrainConfig, count_frames
from asr.corpora.load import load_corpus
from asr.corpora.utterance import Utterance, fingerprints
from asr.errors import InputError
from asr.text.normalise import is_english, is_untranscribed, normalise
from asr.text.units import ENGLISH_LETTERS, frames_needed

UNWRITABLE = "\0"  # a text that no head has units for, and so has no CTC loss
TRUSTED_FROM = 20_000  # clips; in a larger corpus, a stated duration saves opening the file
HELD_OUT = 0.05  # share of the training clips that validate, when no corpus is named for that
MOST_HELD_OUT = 1000  # clips
SAME_SOUND = 0.9  # the correlation from which two clips with one text are one recording
NAMED = 20  # left-out clips that are printed; the rest are only in the run's folder

log = logging.getLogger(__name__)


@dataclass
class Splits:
    """Usable clips, with normalised texts and known durations."""

    train: list[Utterance] = field(default_factory=list)
    val: list[Utterance] = field(default_factory=list)
    unlabelled: list[Utterance] = field(default_factory=list)  # which only a teacher explains
    hours: dict[str, float] = field(default_factory=dict)  # of each training corpus
    left_out: list[str] = field(default_factory=list)  # "clip: reason"

    @cached_property
    def fingerprints(self) -> dict[str, np.ndarray]:
        return {"train": fingerprints(self.train), "val": fingerprints(self.val)}

    def digest(self) -> str:
        """Changes when the training clips or their order do."""
        return hashlib.sha256(self.fingerprints["train"].tobytes()).hexdigest()

    @cached_property
    def shared(self) -> int:
        """Validation clips that are also trained on: the same file, or a copy with its text."""
        places = {(os.path.normpath(clip.path), clip.offset) for clip in self.train}
        same = [(os.path.normpath(clip.path), clip.offset) in places for clip in self.val]
        return int((np.isin(self.fingerprints["val"], self.fingerprints["train"]) | same).sum())


def make_splits(config: TrainConfig, held_out: np.ndarray | None = None) -> Splits:
    """A resumed run gives the fingerprints of the clips that it has held out so far."""
    data_dir = Path(config.data_dir or paths.DATA)
    taught = set(config.train).difference(config.val) if config.teacher else set()
    corpora = {
        name: load_corpus(name, data_dir, needs_text=name not in taught)
        for name in (*config.train, *config.val)
    }
    chosen = Splits()
    usable = {
        name: _usable(clips, config, chosen.left_out, needs_text=name not in taught)
        for name, clips in corpora.items()
    }
    for reason in chosen.left_out[:NAMED]:
        log.warning("left out %s", reason)
    for name, clips in usable.items():
        if not clips:
            raise InputError(f"{name}: none of its {len(corpora[name])} clips can be used")

    clips = [clip for name in config.train for clip in usable[name]]
    chosen.train = [clip for clip in clips if clip.text != UNWRITABLE]
    chosen.unlabelled = [clip for clip in clips if clip.text == UNWRITABLE]
    if not chosen.train:
        raise InputError("no training clip has a transcript; even with a teacher, some must")
    chosen.val = [clip for name in config.val for clip in usable[name]]
    if not chosen.val:
        chosen.train, chosen.val = hold_out(chosen.train, held_out)
    if not any(clip.text for clip in chosen.val):
        raise InputError("the validation clips have no words; name others with --val")
    kept = set(map(id, chosen.train + chosen.unlabelled))
    chosen.hours = {n: hours(c for c in usable[n] if id(c) in kept) for n in config.train}
    return chosen


def hours(clips: Iterable[Utterance]) -> float:
    return sum(clip.duration or 0.0 for clip in clips) / 3600


def describe(clips: list[Utterance]) -> str:
    seconds = [clip.duration or 0.0 for clip in clips]
    speakers = len({clip.speaker for clip in clips} - {None})
    return (
        f"{len(clips):,} clips of {min(seconds):.1f} to {max(seconds):.1f} s, "
        f"{hours(clips):.2f} hours, {speakers or 'no named'} speaker{'s' * (speakers != 1)}"
    )


def hold_out(
    clips: list[Utterance], earlier: np.ndarray | None = None
) -> tuple[list[Utterance], list[Utterance]]:
    """Training and validation clips. With too few for both, each is all of them."""
    held = _choose_held_out(clips)
    prints = fingerprints(clips)
    if earlier is not None and not np.array_equal(prints[held], earlier):  # the corpus has changed
        before = np.flatnonzero(np.isin(prints, earlier)).tolist()
        if before:  # where most were validated on, they were trained on too, and none is held out
            held = before if len(before) < len(clips) / 2 else []
    val = [clips[index] for index in held]
    train = _without_duplicates(
        [clips[index] for index in np.delete(np.arange(len(clips)), held)], val
    )
    return (train, val) if train and val else (clips, clips)


def _without_duplicates(train: list[Utterance], val: list[Utterance]) -> list[Utterance]:
    """A duplicate is the same recording: listed twice, copied, or converted to another format."""
    by_text, by_file = defaultdict(list), defaultdict(list)
    for clip in val:
        by_text[clip.text].append(clip)
        by_file[os.path.normpath(clip.path)].append(clip)

    @cache
    def held_out_sketches(text: str) -> np.ndarray:
        return np.stack([_sketch(_opening(clip)) for clip in by_text[text]])

    def is_duplicate(clip: Utterance) -> bool:
        seconds = clip.duration or 0.0
        if any(
            _overlap(clip, v) > seconds / 2 for v in by_file.get(os.path.normpath(clip.path), ())
        ):
            return True
        if not any(abs((v.duration or 0.0) - seconds) < 0.2 for v in by_text.get(clip.text, ())):
            return False
        wave = _opening(clip)
        nearest = by_text[clip.text][(held_out_sketches(clip.text) @ _sketch(wave)).argmax()]
        # At any lag, since a lossy codec can delay the sound.
        return np.abs(correlate(wave, _opening(nearest))).max() > SAME_SOUND

    return [clip for clip in train if not is_duplicate(clip)]


def _opening(clip: Utterance) -> Samples:
    """The first ten seconds, as a unit vector."""
    wave = np.zeros(1, np.float32)
    with suppress(InputError):  # in a large corpus, it is named when a batch needs it
        wave = np.append(wave, clip.read()[: 10 * SAMPLE_RATE])
    return wave / (np.linalg.norm(wave) + 1e-9)


def _sketch(wave: Samples) -> np.ndarray:
    """Four seconds' magnitude spectrum below 4 kHz, as a unit vector. A delay hardly changes it."""
    magnitudes = np.abs(np.fft.rfft(wave, 4 * SAMPLE_RATE)[:SAMPLE_RATE])
    return magnitudes / (np.linalg.norm(magnitudes) + 1e-9)


def _overlap(a: Utterance, b: Utterance) -> float:
    ends = ((clip.offset or 0.0) + (clip.duration or 0.0) for clip in (a, b))
    return min(ends) - max(a.offset or 0.0, b.offset or 0.0)


def _choose_held_out(clips: list[Utterance]) -> list[int]:
    """Whole speakers, or single clips where every speaker is too large a share."""
    if len(clips) < 1 / HELD_OUT:
        return []
    wanted = min(round(HELD_OUT * len(clips)), MOST_HELD_OUT)
    by_speaker: dict[object, list[int]] = defaultdict(list)
    for index, clip in enumerate(clips):
        by_speaker[clip.speaker or index].append(index)
    groups = [group for group in by_speaker.values() if len(group) <= 4 * wanted]
    if sum(map(len, groups)) < wanted:
        groups = [[index] for index in range(len(clips))]
    held: set[int] = set()
    for choice in np.random.default_rng(0).permutation(len(groups)):
        if len(held) < wanted:
            held.update(groups[choice])
    return sorted(held)


def _usable(
    clips: list[Utterance], config: TrainConfig, left_out: list[str], *, needs_text: bool
) -> list[Utterance]:
    kept = []
    for clip in tqdm(clips, "Checking clips", unit="clip", disable=None, leave=False, delay=1):
        try:
            if (is_unlabelled := is_untranscribed(clip.text)) and needs_text:
                raise InputError(
                    f"{clip.name}: it has no transcript; [silence] marks a clip with no words"
                )
            clip = clip.in_language(config.language)
            if len(clips) < TRUSTED_FROM or clip.duration is None or not os.path.isfile(clip.path):
                clip = clip.measured()
            clip = replace(clip, text=normalise(clip.text, config.language))
            _check(clip, config)
            kept.append(replace(clip, text=UNWRITABLE) if is_unlabelled else clip)
        except InputError as error:
            left_out.append(str(error))
    return kept


def _check(clip: Utterance, config: TrainConfig) -> None:
    seconds, limit = clip.duration or 0.0, config.data.max_clip_seconds
    if seconds == 0:
        raise InputError(f"{clip.name}: it holds no sound")
    if seconds > limit:
        raise InputError(
            f"{clip.name}: {seconds:.0f} s is over the limit of {limit:g} s "
            "(data.max_clip_seconds); `asr align --format manifest` cuts long recordings"
        )
    if frames_needed(clip.text) > count_frames(round(seconds * SAMPLE_RATE)):
        raise InputError(
            f"{clip.name}: {seconds:.2f} s is too short for {len(clip.text)} characters, "
            f"at {FRAME_RATE} frames a second"
        )
    if is_english(config.language) and (foreign := set(clip.text).difference(ENGLISH_LETTERS)):
        raise InputError(
            f"{clip.name}: {' '.join(sorted(foreign))} outside the English alphabet; see --language"
        )
