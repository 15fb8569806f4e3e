"""The trained tagger, without torch: spoken words in, the odds of each one's mark and case out."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asr.errors import InputError
from asr.graphs import open_graph

FORMAT = 1
EDGE = ""  # stands where a recording starts or ends
UNKNOWN, RARE_LOWER, RARE_UPPER, FIRST_WORD = range(4)  # rows of the embedding
ENDINGS = 2048  # further rows, one of which a word's last three letters choose


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]  # each has a row of its own
    rare_lower: list[str]  # of rare words, only the usual case is known; most others are names
    rare_upper: list[str]
    spellings: dict[str, str]  # with a capital inside: iPhone, McKay
    signs: list[str]  # how each mark is written

    @property
    def rows(self) -> int:
        return FIRST_WORD + len(self.words) + ENDINGS

    @cached_property
    def _ids(self) -> dict[str, int]:
        rare = dict.fromkeys(self.rare_lower, RARE_LOWER) | dict.fromkeys(
            self.rare_upper, RARE_UPPER
        )
        return rare | {word: row for row, word in enumerate(self.words, FIRST_WORD)}

    def encode(self, words: Sequence[str]) -> NDArray[np.int64]:
        """(words, 2): the two rows that are added up for each"""
        endings = self.rows - ENDINGS
        rows = [
            (self._ids.get(word, UNKNOWN), endings + zlib.crc32(word[-3:].encode()) % ENDINGS)
            for word in words
        ]
        return np.array(rows, np.int64)


class Tagger:
    def __init__(self, path: Path) -> None:
        self._graph = open_graph(path)
        facts = self._graph.get_modelmeta().custom_metadata_map
        try:
            if int(facts["format"]) > FORMAT:
                raise InputError(f"{path}: format {facts['format']} needs a newer release")
            self.vocabulary = Vocabulary(**json.loads(facts["vocabulary"]))
        except (KeyError, ValueError, TypeError):
            raise InputError(f"{path}: damaged, or not a punctuation model") from None

    def __call__(self, words: Sequence[str]) -> list[NDArray[np.float32]]:
        """Logits of the marks, (words, 4), and of the cases, (words, 3)."""
        return self._graph.run(["marks", "cases"], {"words": self.vocabulary.encode(words)})
