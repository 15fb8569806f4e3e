"""Typed settings. One definition gives the YAML keys, the flags and `asr train --help`."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from asr.errors import UsageError

SAMPLE_RATE = 16_000  # Hz
HOP = 160  # samples between spectrogram frames: 10 ms
STRIDE = 4  # spectrogram frames in one frame of the network's output
FRAME = HOP * STRIDE  # samples in one output frame: 40 ms
FRAME_RATE = SAMPLE_RATE // FRAME  # output frames a second
CELLS = {
    **{"lstm": "LSTM", "gru": "GRU", "rnn": "RNN"},
    **{"attention": "attention", "state-space": "state-space", "none": ""},
}
OWN_FRONT_ENDS = {"log-mel": "log-mels", "waveform": "the waveform"}


def count_frames(samples: int) -> int:
    """How many frames the network gives for a clip of this length."""
    return samples // FRAME + 1


def _require(settings: object, prefix: str, low: float, high: float, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        if value is not None and not low <= value <= high:
            bounds = f"at least {low}" if high == _ANY else f"between {low} and {high}"
            raise UsageError(f"{prefix}{name} must be {bounds}, not {value}")


_ANY = float("inf")


@dataclass(frozen=True)
class ModelConfig:
    """The network.

    Args:
        front_end: log-mel; waveform, which learns its own filters; or a frozen Whisper encoder,
            by name (such as whisper-base) or as a folder.
        mels: Bands of the spectrogram.
        width: Channels of the CNN, and of the path between the LSTMs.
        conv_blocks: Residual convolution blocks.
        kernel: Frames that each block's convolution sees (odd).
        cell: lstm, gru, rnn (a plain tanh cell), attention, state-space, or none (the CNN alone).
        bidirectional: Whether the recurrent layers also read backwards.
        layers: Recurrent layers.
        hidden: Their units in each direction.
        dropout: Share of each block's output that is dropped in training.
    """

    front_end: str = "log-mel"
    mels: int = 64
    width: int = 192
    conv_blocks: int = 3
    kernel: int = 9
    cell: str = "lstm"
    bidirectional: bool = True
    layers: int = 3
    hidden: int = 160
    dropout: float = 0.1

    def __post_init__(self) -> None:
        _require(self, "model.", 8, 80, "mels")
        _require(self, "model.", 1, _ANY, "width", "kernel", "layers", "hidden")
        _require(self, "model.", 0, _ANY, "conv_blocks")
        _require(self, "model.", 0, 0.9, "dropout")
        if self.kernel % 2 == 0:
            raise UsageError(f"model.kernel must be odd, not {self.kernel}")
        if self.cell not in CELLS:
            raise UsageError(f"model.cell must be one of {', '.join(CELLS)}, not {self.cell}")

    @property
    def is_pretrained(self) -> bool:
        return self.front_end not in OWN_FRONT_ENDS

    def __str__(self) -> str:
        ways = "bidirectional" if self.bidirectional else "one-way"
        encoder = "" if self.cell == "none" else f", {self.layers} {ways} {CELLS[self.cell]} layers"
        heard = OWN_FRONT_ENDS.get(
            self.front_end, f"the frozen encoder of {Path(self.front_end).name}"
        )
        return f"a CNN on {heard}{encoder}"


@dataclass(frozen=True)
class DataConfig:
    """Batches.

    Args:
        batch_seconds: Audio in one batch, padding included.
        max_clip_seconds: Longer training clips are left out.
        workers: Processes that read audio. By default none on a CPU, and up to 8 beside a GPU.
    """

    batch_seconds: float = 100.0
    max_clip_seconds: float = 40.0
    workers: int | None = None

    def __post_init__(self) -> None:
        _require(self, "data.", 1, _ANY, "batch_seconds", "max_clip_seconds")
        _require(self, "data.", 0, _ANY, "workers")


@dataclass(frozen=True)
class AugmentConfig:
    """Random changes to training clips. Zero turns each off.

    Args:
        stretch: Largest change of tempo, as a fraction.
        warp: Largest stretch of the frequency axis, as a fraction. With a pretrained front end,
            of the speed of the cached copies.
        band_masks: SpecAugment masks across frequency, in each clip.
        time_masks: SpecAugment masks across time, in each second.
        noise: Share of clips with noise added.
        noise_folder: Recordings of noise, used beside synthetic noise.
        rooms: Share of clips with echo added, if rooms_folder is given.
        rooms_folder: Room impulse responses.
        pauses: Share of batches whose clips get silence at both ends.
        wordless: Share of clips replaced by noise or silence, with no words.
        telephone: Share of clips sent through a telephone line.
        copies: With a pretrained front end, augmented copies of each clip that are cached.
    """

    stretch: float = 0.1
    warp: float = 0.08
    band_masks: int = 2
    time_masks: float = 0.4
    noise: float = 0.15
    noise_folder: str | None = None
    rooms: float = 0.1
    rooms_folder: str | None = None
    pauses: float = 0.08
    wordless: float = 0.02
    telephone: float = 0.0
    copies: int = 1

    def __post_init__(self) -> None:
        _require(self, "augment.", 0, 0.5, "stretch", "warp", "wordless")
        _require(self, "augment.", 0, 1, "noise", "rooms", "pauses", "telephone")
        _require(self, "augment.", 0, 10, "band_masks", "time_masks", "copies")


@dataclass(frozen=True)
class OptimConfig:
    """The optimiser and its schedule.

    Args:
        lr: Learning rate after the warm-up.
        weight_decay: Decoupled decay of the weight matrices.
        warmup_steps: Steps in which the rate rises from zero.
        decay: Last share of the run, in which the rate falls to zero.
        clip: Largest norm of the gradient.
        accumulate: Batches on each device that make one step.
    """

    lr: float = 3e-3
    weight_decay: float = 0.05
    warmup_steps: int = 100
    decay: float = 0.4
    clip: float = 1.0
    accumulate: int = 1

    def __post_init__(self) -> None:
        _require(self, "optim.", 0, _ANY, "lr", "weight_decay", "warmup_steps", "clip")
        _require(self, "optim.", 0, 0.9, "decay")
        _require(self, "optim.", 1, _ANY, "accumulate")


@dataclass(frozen=True)
class TrainConfig:
    """A training run. docs/training.md explains each setting."""

    train: list[str] = field(default_factory=list)
    val: list[str] = field(default_factory=list)
    init: str | None = None
    retain: float = 0.75
    teacher: str | None = None
    mmi: float = 0.0
    mmi_after: float = 0.0
    language: str = "en"
    lm: str = "bundled"
    max_steps: int | None = None
    max_minutes: float | None = None
    validate_steps: int = 500
    checkpoint_steps: int | None = None
    precision: str = "auto"
    seed: int = 0
    devices: int | None = None
    threads: int | None = None
    data_dir: str | None = None
    loggers: list[str] = field(default_factory=list)
    model: ModelConfig = field(default_factory=ModelConfig)
    data: DataConfig = field(default_factory=DataConfig)
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    optim: OptimConfig = field(default_factory=OptimConfig)

    def __post_init__(self) -> None:
        _require(self, "", 1, _ANY, "devices", "threads")
        _require(self, "", 1, _ANY, "max_steps", "validate_steps", "checkpoint_steps")
        _require(self, "", 0.01, _ANY, "max_minutes")
        _require(self, "", 0, _ANY, "seed")
        _require(self, "", 0, 0.95, "retain", "mmi")
        _require(self, "", 0, 1, "mmi_after")
        if self.teacher and self.model.is_pretrained:
            raise UsageError("a teacher is for a student with no pretrained front end")
        if not re.fullmatch(r"(?!eng\b)[a-z]{2,3}([-_]\w+)*", self.language.lower()):
            raise UsageError(f"language must be a code such as en or pt-BR, not {self.language}")
        if unknown := set(self.loggers) - {"tensorboard", "wandb"}:
            raise UsageError(f"the loggers are tensorboard and wandb, not {unknown.pop()}")
        if self.precision not in ("auto", "32-true", "bf16-mixed"):
            raise UsageError(f"precision must be auto, 32-true or bf16-mixed, not {self.precision}")


@dataclass(frozen=True)
class SearchWeights:
    """What the beam search adds to a path's log-probability (natural logarithms).

    Args:
        lm_weight: Times the language model's log-probability of the words.
        word_bonus: Once for each word.
        blank_penalty: Taken off for each frame that the path calls blank.
        rescore_weight: Times the character LSTM's log-probability of the text, in rescoring.
        confidence_scale: Times the logit of a word's raw confidence, to make it a probability.
        confidence_shift: Added to that.
        sharpness: How far apart the network holds rival units, against plain CTC. Grammars and
            keywords divide their scores by it, so that their thresholds suit every model.
        margin: How far below the best hypothesis the search drops another.
    """

    lm_weight: float = 0.75
    word_bonus: float = -1.0
    blank_penalty: float = 0.75
    rescore_weight: float = 0.1
    confidence_scale: float = 1.149
    confidence_shift: float = -0.572
    sharpness: float = 1.0
    margin: float = 11.0
