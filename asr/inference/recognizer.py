"""The Python interface: a model folder, with the engine and decoder that its options ask for."""

import os
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from asr.audio import Samples, array_blocks, read_blocks
from asr.decoding.decoder import Decoder
from asr.decoding.greedy import GreedyDecoder
from asr.errors import UsageError
from asr.folder import GRAPH, LANGUAGE_MODEL, ModelFolder
from asr.inference.engines import ENGINES
from asr.inference.stream import Stream
from asr.inference.windows import FOR_FILES, FOR_PRETRAINED, LIVE, WindowedNetwork
from asr.parallel import Workers, usable_cores
from asr.text.normalise import is_english, normalise
from asr.text.slurs import SLURS
from asr.transcript import Transcript

if TYPE_CHECKING:
    from asr.lm.store import LanguageModel

DECODERS = ("beam", "greedy")


class Recognizer:
    """Loads a model once, and then transcribes any number of recordings, from any thread.

    Args:
        model: A model folder, "bundled" (the default) or "accurate".
        decoder: "beam" or "greedy". By default beam, if the model has a language model.
        engine: "onnx" or "torch". By default onnx.
        threads: How many cores to use. By default all.
        hotwords: Names and phrases to make likelier.
        rescore: Whether the model's character LSTM picks among the best texts.
    """

    def __init__(
        self,
        model: str | Path | ModelFolder | None = None,
        *,
        decoder: str | None = None,
        engine: str | None = None,
        threads: int | None = None,
        hotwords: Sequence[str] = (),
        rescore: bool = False,
    ) -> None:
        self.folder = folder = model if isinstance(model, ModelFolder) else ModelFolder.open(model)
        decoder = decoder or ("beam" if folder.has(LANGUAGE_MODEL) else "greedy")
        self.engine_name = engine or ("onnx" if folder.has(GRAPH) else "torch")
        if decoder not in DECODERS or self.engine_name not in ENGINES:
            raise UsageError("the decoder is beam or greedy, and the engine onnx or torch")
        if threads is not None and threads < 1:
            raise UsageError(f"threads must be at least 1, not {threads}")
        self.workers = Workers(threads or usable_cores())
        self._hotwords = [hotwords] if isinstance(hotwords, str) else list(hotwords)
        self._rescore = rescore
        self.decoder = self._open_decoder(decoder)
        self.engine = ENGINES[self.engine_name](folder)

    def transcribe(
        self,
        audio: str | Path | ArrayLike,
        sample_rate: int | None = None,
        *,
        alternatives: int = 0,
        track: int | None = None,
    ) -> Transcript:
        """Raises `InputError` for a file that cannot be read.

        Args:
            audio: A file, or an array of shape (samples,) or (samples, channels).
            sample_rate: Of an array, in hertz.
            alternatives: How many next best texts each segment lists at most. Needs beam search.
            track: Which of a file's sound tracks, from 1. By default one in the model's language.
        """
        if alternatives < 0 or (alternatives and self.decoder.name != "beam"):
            raise UsageError("alternatives is a count, and needs the beam decoder")
        if isinstance(audio, str | os.PathLike):
            if sample_rate is not None:
                raise UsageError("sample_rate is only for an array: a file states its own")
            blocks = read_blocks(Path(audio), self.folder.language if track is None else track)
        elif sample_rate is None:
            raise UsageError("give a path, or an array with its sample_rate")
        elif track is not None:
            raise UsageError("track is only for a file")
        else:
            blocks = array_blocks(audio, sample_rate)
        return self.transcribe_blocks(blocks, alternatives)

    # The rest serves the commands and the server, and may change between releases.

    def transcribe_blocks(self, blocks: Iterable[Samples], alternatives: int = 0) -> Transcript:
        stream = Stream(self.network(self.decoder.head), self.decoder, alternatives)
        segments = [segment for block in blocks for segment in stream.feed(block)]
        return Transcript((*segments, *stream.finish()), stream.seconds)

    def live_stream(self) -> Stream:
        return Stream(self.network(self.decoder.head, live=True), self.decoder)

    def network(self, head: str, *, live: bool = False) -> WindowedNetwork:
        """Live, windows are short and no work waits, so that each phrase comes soon."""
        for_files = FOR_PRETRAINED if self.folder.pretrained else FOR_FILES
        windows, workers = (LIVE, Workers(1)) if live else (for_files, self.workers)
        return WindowedNetwork(lambda wave: self.engine(wave, head), windows, workers)

    def with_hotwords(self, hotwords: Sequence[str]) -> "Recognizer":
        """One with these hotwords as well, which shares this one's engine and threads."""
        other = copy(self)
        other._hotwords = [*self._hotwords, *hotwords]
        other.decoder = other._open_decoder(self.decoder.name) if hotwords else self.decoder
        return other

    def _open_decoder(self, name: str) -> Decoder:
        folder = self.folder
        if name == "greedy" and not (self._hotwords or self._rescore):
            return GreedyDecoder(folder.heads["letters"])
        if not folder.has(LANGUAGE_MODEL):
            raise UsageError(
                f"{folder.name} has no language model, which beam search and hotwords need; "
                "`asr lm build` adds one"
            )
        if name == "greedy":
            raise UsageError("hotwords and rescoring need the beam decoder, not greedy")
        phrases = {normalise(phrase, folder.language): phrase for phrase in self._hotwords}
        if "" in phrases:
            raise UsageError(f"the hotword {phrases['']!r} has no letters")
        from asr.decoding.beam import BeamDecoder  # greedy search starts faster without Numba

        units, banned = (
            folder.heads[folder.search_head],
            SLURS if is_english(folder.language) else (),
        )
        return BeamDecoder(self._lm, units, folder.search, list(phrases), banned, self._rescorer)

    @cached_property
    def _lm(self) -> "LanguageModel":
        from asr.lm.store import LanguageModel

        return LanguageModel.load(self.folder.file(LANGUAGE_MODEL))

    @cached_property
    def _rescorer(self) -> Callable[[Sequence[str]], list[float]] | None:
        if not self._rescore:
            return None
        path = self.folder.character_model()
        from asr.charlm.model import CharacterLSTM  # only those who rescore wait for torch
        from asr.model.device import on_one_core

        return on_one_core(CharacterLSTM.load(path).log_probs)
