"""A language model as it is kept: n-gram, vocabulary and pronunciations in one mapped file."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from asr.errors import InputError
from asr.files import replacing
from asr.lm.ngram import Ints, NGram

FORMAT = 1
_DTYPES = {"U8": np.uint8, "I16": np.int16, "I32": np.int32, "U32": np.uint32}


class Lexicon(NamedTuple):
    """Ways to say words, as runs of a head's units. A word may have several, or none."""

    words: Ints
    lengths: NDArray[np.uint8]
    units: NDArray[Any]  # all the runs, end to end

    @classmethod
    def of(cls, pairs: Iterable[tuple[int, Iterable[int]]]) -> "Lexicon":
        runs = [(word, run) for word, units in pairs if 0 < len(run := list(units)) < 256]
        units = np.array([unit for _, run in runs for unit in run], np.int32)
        return cls(
            np.array([word for word, _ in runs], np.int32),
            np.array([len(run) for _, run in runs], np.uint8),
            units.astype(np.min_scalar_type(units.max(initial=0))),
        )

    def joined(self, other: "Lexicon") -> "Lexicon":
        return Lexicon(
            np.append(self.words, other.words),
            np.append(self.lengths, other.lengths),
            np.append(self.units, other.units),
        )

    def without(self, words: list[int]) -> "Lexicon":
        kept = ~np.isin(self.words, words)
        return Lexicon(self.words[kept], self.lengths[kept], self.units[kept.repeat(self.lengths)])

    def runs(self) -> Iterator[tuple[int, list[int]]]:
        units = iter(self.units.tolist())
        for word, length in zip(self.words.tolist(), self.lengths.tolist(), strict=True):
            yield word, list(islice(units, length))


@dataclass(frozen=True)
class LanguageModel:
    ngram: NGram
    words: list[str]  # by id, the three markers first
    phones: Lexicon  # empty outside English
    description: str  # what it was made from

    @cached_property
    def ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    def save(self, path: Path) -> None:
        arrays = {f"ngram.{name}": getattr(self.ngram, name) for name in NGram._fields[1:]}
        arrays |= {f"phones.{name}": array for name, array in self.phones._asdict().items()}
        arrays["words"] = np.frombuffer("\n".join(self.words).encode(), np.uint8)
        facts = {"format": FORMAT, "order": self.ngram.order, "description": self.description}
        with replacing(path) as partial:
            partial.write_bytes(save(arrays, {key: str(value) for key, value in facts.items()}))

    @classmethod
    def load(cls, path: Path) -> "LanguageModel":
        try:
            with safe_open(path, "np") as checked:
                facts = checked.metadata() or {}
            if int(facts["format"]) > FORMAT:
                raise InputError(f"{path}: format {facts['format']} needs a newer release")
            arrays = _map(path)
            return cls(
                NGram(int(facts["order"]), *(arrays[f"ngram.{n}"] for n in NGram._fields[1:])),
                arrays["words"].tobytes().decode().split("\n"),
                Lexicon(*(arrays[f"phones.{name}"] for name in Lexicon._fields)),
                facts["description"],
            )
        except (SafetensorError, KeyError, ValueError):
            raise InputError(f"{path}: damaged, or not a language model") from None


def _map(path: Path) -> dict[str, Any]:
    """The arrays of a safetensors file, left on disk. The library's own reader would copy them."""
    # Copy-on-write, because Numba would compile everything a second time for read-only arrays.
    data = np.asarray(np.memmap(path, np.uint8, mode="c"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    del header["__metadata__"]
    return {
        name: data[start:][slice(*entry["data_offsets"])].view(_DTYPES[entry["dtype"]])
        for name, entry in header.items()
    }
