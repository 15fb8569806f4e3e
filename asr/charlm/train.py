"""Training the character LSTM, by truncated backpropagation through time."""

import logging
import math
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from asr.charlm.model import CharacterLSTM, State
from asr.config import OptimConfig
from asr.errors import InputError
from asr.folder import ModelFolder
from asr.text.normalise import normalise
from asr.text.sentences import find_texts, read_passages
from asr.training.small_module import SmallModule

STREAMS = 64  # places in the text that are read side by side
WINDOW = 64  # characters that a gradient goes back through
HELD_OUT, MOST_HELD_OUT = 0.05, 100_000  # the end of the text: its share, and characters
LEAST_TEXT = 2000  # characters
OPTIM = OptimConfig(lr=5e-3, weight_decay=0.01, warmup_steps=30)

Ids = NDArray[np.uint16]

log = logging.getLogger(__name__)


class CharacterModule(SmallModule):
    state: State | None = None

    def training_step(self, ids: Tensor) -> Tensor:
        logits, (hidden, cell) = self.model(ids[:, :-1], self.state)
        # The truncation: the state goes on into the next window, and the gradient does not.
        # One stream in turn starts afresh, as sampling and scoring always do.
        carried = torch.arange(len(ids), device=ids.device) != (self.global_step + 1) % len(ids)
        self.state = hidden.detach() * carried[:, None], cell.detach() * carried[:, None]
        return F.cross_entropy(logits.mT, ids[:, 1:])


def train_characters(
    texts: list[Path], folder: ModelFolder, *, steps: int, hidden: int, seed: int
) -> tuple[CharacterLSTM, str]:
    """The model, and a line that says what it learnt from and how well."""
    alphabet = "\n" + "".join(folder.heads["letters"][1:])
    ids = read_ids(texts, alphabet, folder.language)
    held = min(int(HELD_OUT * len(ids)), MOST_HELD_OUT)
    torch.manual_seed(seed)
    model = CharacterLSTM(alphabet, hidden)
    log.info("Training on %s characters", f"{len(ids) - held:,}")
    CharacterModule(model, OPTIM, steps).fit(windows(ids[:-held], steps))
    bits = bits_per_character(model.cpu().eval(), ids[-held:])
    return model, (
        f"an LSTM of {hidden} units, {steps:,} steps on {len(ids) - held:,} characters; "
        f"{bits:.2f} bits a character on {held:,} held out"
    )


def read_ids(texts: list[Path], alphabet: str, language: str) -> Ids:
    """Normalised passages, one a line. Those with letters outside the alphabet are left out."""
    known, table = set(alphabet), {ord(c): index for index, c in enumerate(alphabet)}
    ids = array("H")
    for path in tqdm(find_texts(texts), unit="file", disable=None, leave=False, delay=1):
        for passage in read_passages(path):
            if (text := normalise(passage, language)) and known.issuperset(text):
                ids.frombytes(f"{text}\n".translate(table).encode("utf-16-le"))
    if len(ids) < LEAST_TEXT:
        raise InputError(
            f"{texts[0]}: the text has {len(ids):,} characters in the model's alphabet, "
            f"and training needs {LEAST_TEXT:,}"
        )
    return np.frombuffer(ids, "<u2")


def windows(ids: Ids, steps: int) -> Iterator[Tensor]:
    """(STREAMS, WINDOW + 1): each row goes on where it stopped, round and round the text."""
    places = np.arange(STREAMS)[:, None] * (len(ids) // STREAMS) + np.arange(WINDOW + 1)
    for step in range(steps):
        yield torch.tensor(ids[(places + step * WINDOW) % len(ids)], dtype=torch.long)


@torch.no_grad()
def bits_per_character(model: CharacterLSTM, ids: Ids) -> float:
    row = torch.tensor(ids, dtype=torch.long)
    return float(F.cross_entropy(model(row[None, :-1])[0][0], row[1:])) / math.log(2)
