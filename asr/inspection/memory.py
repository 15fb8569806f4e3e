"""What memory is for: four small networks name a spoken word, after a gap that grows."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from matplotlib.figure import Figure
from torch import Tensor

from asr.audio import Channels, mixed
from asr.config import HOP, SAMPLE_RATE, ModelConfig, OptimConfig
from asr.corpora.utterance import Utterance
from asr.errors import InputError
from asr.evaluation.corpus import each_readable
from asr.figures import LINES
from asr.inference.recognizer import Recognizer
from asr.model.frontends import FrontEnd
from asr.model.network import Network
from asr.text.normalise import normalise
from asr.training.small_module import SmallModule

SHAPE = ModelConfig(
    mels=32, width=48, conv_blocks=1, bidirectional=False, layers=1, hidden=48, dropout=0.1
)
CELLS = {"CNN": "none", "RNN": "rnn", "GRU": "gru", "LSTM": "lstm"}
OPTIM = OptimConfig(lr=5e-3, warmup_steps=20, decay=0.5)
RATE = SAMPLE_RATE // HOP  # spectrogram frames a second
WORDS, SHORTEST_WORD = 8, 4  # to choose from; letters in each
WORD_FRAMES, BATCH = 32, 32
TRAINED_GAP = 3.0  # seconds at most
GAPS = (0.0, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)  # seconds, in the test

log = logging.getLogger(__name__)


class Examples(NamedTuple):
    features: Tensor  # (examples, mels, WORD_FRAMES), up to each word's end
    words: Tensor  # (examples,)


class Curve(NamedTuple):
    accuracy: list[float]  # at each of GAPS
    gradient: list[float]


def cut_words(clips: list[Utterance]) -> dict[str, list[Tensor]]:
    """The spectrograms of words that the bundled model hears, and that the transcript has too."""
    recognizer, front_end = Recognizer(plain=True), FrontEnd(SHAPE)

    def cut(blocks: Iterable[Channels]) -> list[tuple[str, Tensor]]:
        wave = torch.cat([torch.zeros(0), *map(torch.tensor, mixed(blocks))])
        features = F.pad(front_end(wave[None], torch.tensor([len(wave)]))[0][0], (WORD_FRAMES, 1))
        words = recognizer.transcribe_blocks([wave.numpy()]).words
        return [(w.word, features[:, int(w.end * RATE) :][:, :WORD_FRAMES].clone()) for w in words]

    found = defaultdict(list)
    for clip, words in each_readable(cut, clips, recognizer):
        for word, features in words:
            if len(word) >= SHORTEST_WORD and word in normalise(clip.text, "en").split():
                found[word].append(features)
    return found


def choose_examples(
    train: dict[str, list[Tensor]], val: dict[str, list[Tensor]]
) -> tuple[list[str], Examples, Examples]:
    """The commonest words that both have."""
    words = sorted(train.keys() & val.keys(), key=lambda word: (-len(train[word]), word))[:WORDS]
    if len(words) < WORDS:
        raise InputError(
            f"the two corpora must share {WORDS} words of {SHORTEST_WORD} letters or more"
        )

    def examples(found: dict[str, list[Tensor]]) -> Examples:
        labels = [number for number, word in enumerate(words) for _ in found[word]]
        return Examples(
            torch.stack([x for word in words for x in found[word]]), torch.tensor(labels)
        )

    return words, examples(train), examples(val)


def answer(network: Network, features: Tensor, gap: float) -> Tensor:
    """The words' log-probabilities in the last frame, after `gap` seconds of noise."""
    noise = torch.randn(*features.shape[:2], round(gap * RATE), device=features.device)
    x = torch.cat([features, noise], dim=2)
    return network(x, torch.full((len(x),), x.shape[2], device=x.device))[0]["words"][:, -1]


class MemoryModule(SmallModule):
    def training_step(self, batch: list[Tensor]) -> Tensor:
        """Gaps of any length up to a limit, which grows through the first half of the run."""
        assert isinstance(self.model, Network)
        gap = TRAINED_GAP * min(2 * self.global_step / self.steps, 1) * float(torch.rand(())) ** 2
        return F.nll_loss(answer(self.model, batch[0], gap), batch[1])


def measure(
    cell: str, words: list[str], train: Examples, val: Examples, steps: int, seed: int
) -> Curve:
    torch.manual_seed(seed)
    network = Network(replace(SHAPE, cell=cell), {"words": words})

    def batches() -> Iterator[list[Tensor]]:
        balanced = 1 / train.words.bincount()[train.words]
        for _ in range(steps):
            chosen = torch.multinomial(balanced, BATCH, replacement=True)
            yield [train.features[chosen], train.words[chosen]]

    MemoryModule(network, OPTIM, steps).fit(batches())
    curve, features = Curve([], []), val.features.clone().requires_grad_()
    for gap in GAPS:
        log_probs = answer(network.cpu().eval(), features, gap)
        right = (log_probs.argmax(1) == val.words).float()
        curve.accuracy.append(float((val.words.bincount(right) / val.words.bincount()).mean()))
        margins = log_probs.gather(1, val.words[:, None]).sum() - log_probs.mean(1).sum()
        [gradient] = torch.autograd.grad(margins, features)
        curve.gradient.append(float(gradient.double().norm(dim=(1, 2)).median()))
    return curve


def table(curves: dict[str, Curve]) -> str:
    rows = [["gap (s)", *curves], ["---"] * (1 + len(curves))]
    rows += [
        [f"{gap:g}", *(f"{c.accuracy[at]:.0%}" for c in curves.values())]
        for at, gap in enumerate(GAPS)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def draw_memory(curves: dict[str, Curve]) -> Figure:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    for (name, curve), style in zip(curves.items(), LINES, strict=False):
        left.plot(GAPS, [100 * share for share in curve.accuracy], marker=".", label=name, **style)
        right.plot(GAPS, [max(size, 1e-13) for size in curve.gradient], marker=".", **style)
    left.axhline(100 / WORDS, color="0.6", linewidth=1, label="chance")
    left.set(ylabel="words named rightly (%)", ylim=(0, 100))
    right.set(ylabel="gradient of the answer, at the word", yscale="log", ylim=(1e-12, 100))
    for axes in (left, right):
        axes.axvspan(TRAINED_GAP, GAPS[-1], color="0.93", label="longer than in training")
        axes.set_xlabel("gap after the word (s)")
        axes.grid(alpha=0.3)
    figure.legend(*left.get_legend_handles_labels(), loc="outside right center")
    return figure
