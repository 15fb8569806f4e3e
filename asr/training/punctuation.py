"""Training the BiLSTM that tags spoken words with their marks and letter cases."""

import json
import logging
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from itertools import count
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import tqdm

from asr.config import ModelConfig, OptimConfig
from asr.errors import InputError
from asr.files import atomic_write
from asr.model.encoders.recurrent import RecurrentBlock
from asr.model.export import quantise, trace
from asr.punctuation.labels import (
    COMMA,
    FULL_STOP,
    LOWER,
    NO_MARK,
    QUESTION,
    TITLE,
    UNKNOWN_CASE,
    UPPER,
    Label,
    label,
)
from asr.punctuation.tagger import EDGE, FORMAT, Vocabulary
from asr.text.sentences import find_texts, read_passages
from asr.training.small_module import SmallModule

SHAPE = ModelConfig(width=128, hidden=128, layers=2, dropout=0.05)
WORDS, RARE_WORDS = 24_000, 40_000  # the most that the vocabulary has of each kind
BATCH, WINDOW = 64, 64  # pieces of text in a step, and words in each
EDGES = 0.3  # share of the passages that end as a recording does
LEAST_WORDS = 500
MOST_EPOCHS = 20  # by default, since a short text would only be learnt by heart
STEPS = 7000
OPTIM = OptimConfig(lr=4e-3, weight_decay=0.01, warmup_steps=30, decay=0.7)

Rows = NDArray[np.int32]  # (words, 4): its two rows of the embedding, its mark, its case

log = logging.getLogger(__name__)


class TaggerNetwork(nn.Module):
    def __init__(self, rows: int) -> None:
        super().__init__()
        self.lookup = nn.Embedding(rows, SHAPE.width)
        nn.init.normal_(self.lookup.weight, std=0.05)
        self.encoder = nn.ModuleList(RecurrentBlock(SHAPE) for _ in range(SHAPE.layers))
        self.norm = nn.LayerNorm(SHAPE.width)
        sizes = {"marks": QUESTION + 1, "cases": UPPER + 1}
        self.heads = nn.ModuleDict({n: nn.Linear(SHAPE.width, size) for n, size in sizes.items()})

    def forward(self, words: Tensor) -> tuple[Tensor, ...]:
        """(batch, words, 2), or (words, 2) -> each head's logits for each word"""
        if words.ndim == 2:
            return tuple(logits[0] for logits in self(words[None]))
        x = self.lookup(words).sum(2)
        lengths = torch.full_like(words[:, 0, 0], words.shape[1])
        for block in self.encoder:
            x = block(x, lengths)
        return tuple(head(self.norm(x)).float() for head in self.heads.values())


class TaggerModule(SmallModule):
    def training_step(self, rows: Tensor) -> Tensor:
        marks, cases = self.model(rows[:, :, :2])
        return F.cross_entropy(marks.mT, rows[:, :, 2]) + F.cross_entropy(cases.mT, rows[:, :, 3])


def train_tagger(texts: list[Path], language: str, path: Path, steps: int | None, seed: int) -> str:
    """Writes it to `path`, and returns a line that says what it learnt from."""
    random = np.random.default_rng(seed)
    vocabulary, rows = read_rows(texts, language, random)
    steps = steps or min(STEPS, max(100, MOST_EPOCHS * len(rows) // (BATCH * WINDOW)))
    log.info("Training on %s words", f"{len(rows):,}")
    torch.manual_seed(seed)
    network = TaggerNetwork(vocabulary.rows)
    TaggerModule(network, OPTIM, steps).fit(windows(rows, steps, random))

    graph = trace(network, torch.zeros((8, 2), dtype=torch.long), "words", list(network.heads))
    facts = {"format": FORMAT, "vocabulary": asdict(vocabulary)}
    for key, value in facts.items():
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        graph.metadata_props.add(key=key, value=text)
    with atomic_write(path) as partial:
        quantise(graph, partial, lambda node: "Gather" not in node or "lookup" in node, ["Gather"])
    return f"a BiLSTM tagger, {steps:,} steps on {len(rows):,} words"


def read_rows(
    texts: list[Path], language: str, random: np.random.Generator
) -> tuple[Vocabulary, Rows]:
    ids: dict[str, int] = defaultdict(count().__next__)
    stream, spellings, signs = array("i"), Counter[tuple[str, str]](), Counter[tuple[int, str]]()
    for labels in _passages(texts, language):
        for word, mark, case, spelling, sign in labels:
            stream.extend((ids[word], mark, case))
            if case == TITLE:
                spellings[word, spelling] += 1
            if mark:
                signs[mark, sign] += 1
        if random.random() < EDGES:
            stream.extend((ids[EDGE], NO_MARK, UNKNOWN_CASE))
    if len(stream) < 3 * LEAST_WORDS:
        raise InputError(
            f"{texts[0]}: the text has {len(stream) // 3:,} words in punctuated sentences, "
            f"and training needs {LEAST_WORDS:,}"
        )
    tokens, words = np.frombuffer(stream, np.int32).reshape(-1, 3), list(ids)
    by_case = [np.bincount(tokens[tokens[:, 2] == c, 0], minlength=len(words)) for c in range(3)]
    usual = np.argmax(by_case, axis=0)
    # The first word of a sentence gets its usual case. If it got none, the tagger would see only
    # such first words as NASA, and write them all in capitals.
    tokens[:, 2] = np.where(tokens[:, 2] == UNKNOWN_CASE, usual[tokens[:, 0]], tokens[:, 2])
    vocabulary = _choose_vocabulary(np.bincount(tokens[:, 0]), usual, words, spellings, signs)
    encoded = vocabulary.encode(words).astype(np.int32)
    return vocabulary, np.hstack([encoded[tokens[:, 0]], tokens[:, 1:]])


def windows(rows: Rows, steps: int, random: np.random.Generator) -> Iterator[Tensor]:
    """(BATCH, words, 4). They start and end anywhere, and some are short, as live phrases are."""
    for _ in range(steps):
        length = WINDOW // random.choice([1, 1, 2, 4])
        starts = random.integers(len(rows) - length, size=(BATCH * WINDOW // length, 1))
        yield torch.tensor(rows[starts + np.arange(length)], dtype=torch.long)


def _passages(texts: list[Path], language: str) -> Iterator[list[Label]]:
    """Without titles and headings, which end with no mark."""
    for path in tqdm(find_texts(texts), "Reading", unit="file", disable=None, leave=False, delay=1):
        for passage in read_passages(path):
            if (labels := list(label(passage, language))) and labels[-1].mark >= FULL_STOP:
                yield labels


def _choose_vocabulary(
    counts: NDArray[np.intp],
    usual: NDArray[np.intp],
    words: list[str],
    spellings: Counter[tuple[str, str]],
    signs: Counter[tuple[int, str]],
) -> Vocabulary:
    # Words that were seen once stay unknown, so that the tagger learns what to do with such ones.
    ranked = [at for at in np.argsort(-counts, kind="stable") if counts[at] > 1]
    rare = [at for at in ranked[WORDS:] if usual[at] != TITLE][:RARE_WORDS]
    kept = {words[at] for at in ranked[: WORDS + RARE_WORDS]}
    commonest = {word: spelling for (word, spelling), _ in reversed(spellings.most_common())}
    written = {mark: sign for (mark, sign), _ in reversed(signs.most_common())}
    return Vocabulary(
        [words[at] for at in ranked[:WORDS]],
        [words[at] for at in rare if usual[at] == LOWER],
        [words[at] for at in rare if usual[at] == UPPER],
        {w: s for w, s in commonest.items() if w in kept and s[1:] != w[1:]},
        ["", written.get(COMMA, ","), written.get(FULL_STOP, "."), written.get(QUESTION, "?")],
    )
