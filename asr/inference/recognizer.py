"""The Python interface."""

import os
from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from asr.audio import array_blocks, read_blocks
from asr.errors import UsageError
from asr.folder import ModelFolder
from asr.inference.pipeline import Pipeline
from asr.transcript import Transcript


class Recognizer:
    """Loads a model once, and then transcribes any number of recordings, from any thread.

    Args:
        model: A model folder. By default the bundled model.
        decoder: "beam" or "greedy". By default beam, if the model has a language model.
        engine: "onnx" or "torch". By default onnx.
        threads: How many cores to use. By default all.
        hotwords: Names and phrases to make likelier.
        rescore: Whether the model's character LSTM picks among the best texts.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        decoder: str | None = None,
        engine: str | None = None,
        threads: int | None = None,
        hotwords: Sequence[str] = (),
        rescore: bool = False,
    ) -> None:
        self._pipeline = Pipeline(
            ModelFolder.open(model),
            decoder=decoder,
            engine=engine,
            threads=threads,
            hotwords=hotwords,
            rescore=rescore,
        )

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
        if alternatives < 0 or (alternatives and self._pipeline.decoder != "beam"):
            raise UsageError("alternatives is a count, and needs the beam decoder")
        if isinstance(audio, str | os.PathLike):
            if sample_rate is not None:
                raise UsageError("sample_rate is only for an array: a file states its own")
            blocks = read_blocks(
                Path(audio), self._pipeline.folder.language if track is None else track
            )
        elif sample_rate is None:
            raise UsageError("give a path, or an array with its sample_rate")
        elif track is not None:
            raise UsageError("track is only for a file")
        else:
            blocks = array_blocks(audio, sample_rate)
        return self._pipeline.transcribe(blocks, alternatives=alternatives)
