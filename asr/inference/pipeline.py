"""The one path of all transcription: blocks -> windows -> log-probabilities -> segments."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

from asr.audio import Samples, audible
from asr.config import SAMPLE_RATE
from asr.decoding.paths import Hypothesis, LogProbs, greedy, timed_words
from asr.errors import UsageError
from asr.folder import GRAPH, LANGUAGE_MODEL, ModelFolder
from asr.inference.engines import ENGINES
from asr.inference.parallel import Workers, usable_cores
from asr.inference.phrases import Phrase, phrases
from asr.inference.rescoring import N_BEST, load_judge, opinions, reranked
from asr.inference.windows import FOR_FILES, LIVE, listen
from asr.text.normalise import is_english, normalise
from asr.text.slurs import SLURS
from asr.transcript import Segment, Transcript

DECODERS = ("beam", "greedy")


class Clock:
    """Passes blocks on, and counts the seconds in them."""

    def __init__(self, blocks: Iterable[Samples]) -> None:
        self._blocks = blocks
        self._samples = 0

    def __iter__(self) -> Iterator[Samples]:
        for block in self._blocks:
            self._samples += len(block)
            yield block

    @property
    def seconds(self) -> float:
        return self._samples / SAMPLE_RATE


class Pipeline:
    """A model with its decoder and engine; by default the best ones that it supports."""

    def __init__(
        self,
        folder: ModelFolder,
        *,
        decoder: str | None = None,
        engine: str | None = None,
        threads: int | None = None,
        hotwords: Sequence[str] = (),
        rescore: bool = False,
    ) -> None:
        self.folder = folder
        self.decoder = decoder or ("beam" if folder.has(LANGUAGE_MODEL) else "greedy")
        self.engine = engine or ("onnx" if folder.has(GRAPH) else "torch")
        self._check(threads, needs_beam=rescore)
        self.hotwords = self._normalised(hotwords)
        self.workers = Workers(threads or usable_cores())
        self.judge = load_judge(folder) if rescore else None
        self._run = ENGINES[self.engine](folder)
        self.head, self.search = "letters", None
        if self.decoder == "beam":
            from asr.decoding.beam import BeamSearch  # greedy search starts faster without Numba
            from asr.lm.store import LanguageModel

            lm = LanguageModel.load(folder.file(LANGUAGE_MODEL))
            self.head = folder.search_head
            banned = SLURS if is_english(folder.language) else ()
            self._make_search = partial(BeamSearch, lm, folder.heads[self.head], banned=banned)
            self.search = self._make_search(self.hotwords)

    def with_hotwords(self, hotwords: Sequence[str]) -> "Pipeline":
        """One with these hotwords as well, which shares this one's model and threads."""
        other = copy(self)
        other.hotwords = self._normalised([*self.hotwords, *hotwords])
        if other.hotwords != self.hotwords:
            other.search = self._make_search(other.hotwords)
        return other

    def listen(self, blocks: Iterable[Samples], *, live: bool = False) -> Iterator[LogProbs]:
        windows, workers = (LIVE, Workers(1)) if live else (FOR_FILES, self.workers)
        return listen(blocks, lambda wave: self._run(audible(wave), self.head), windows, workers)

    def stream(
        self, clock: Clock, *, live: bool = False, alternatives: int = 0
    ) -> Iterator[Segment]:
        """Live, windows are short and nothing is read ahead, so that each phrase comes soon."""

        def decode(phrase: Phrase) -> Segment:
            best, *others = self._hypotheses(phrase.log_probs, 1 + alternatives)
            words = timed_words(best, phrase.log_probs, phrase.first_frame)
            if words:  # the last frame reaches past the last sample
                words[-1] = replace(words[-1], end=min(words[-1].end, clock.seconds))
            return Segment(tuple(words), tuple(" ".join(other.words) for other in others))

        workers = Workers(1) if live else self.workers
        segments = workers.map(decode, phrases(self.listen(clock, live=live)))
        return (segment for segment in segments if segment.words)

    def transcribe(self, blocks: Iterable[Samples], *, alternatives: int = 0) -> Transcript:
        clock = Clock(blocks)
        return Transcript(tuple(self.stream(clock, alternatives=alternatives)), clock.seconds)

    def _hypotheses(self, log_probs: LogProbs, n_best: int) -> list[Hypothesis]:
        weights = self.folder.search
        if not self.search:
            return [greedy(log_probs, self.folder.heads["letters"])]
        if not self.judge:
            return self.search(log_probs, weights, n_best=n_best)
        best = self.search(log_probs, weights, n_best=max(n_best, N_BEST))
        return reranked(best, opinions(self.judge, best), weights.rescore_weight)[:n_best]

    def _check(self, threads: int | None = None, *, needs_beam: bool) -> None:
        """Refuses options that do not fit together."""
        if self.decoder not in DECODERS or self.engine not in ENGINES:
            raise UsageError("the decoder is beam or greedy, and the engine onnx or torch")
        if threads is not None and threads < 1:
            raise UsageError(f"threads must be at least 1, not {threads}")
        if (self.decoder == "beam" or needs_beam) and not self.folder.has(LANGUAGE_MODEL):
            raise UsageError(
                f"{self.folder.name} has no language model, which beam search and hotwords need; "
                "`asr lm build` adds one"
            )
        if needs_beam and self.decoder == "greedy":
            raise UsageError("hotwords and rescoring need the beam decoder, not greedy")

    def _normalised(self, hotwords: Sequence[str]) -> list[str]:
        self._check(needs_beam=bool(hotwords))
        given = [hotwords] if isinstance(hotwords, str) else hotwords
        normalised = {normalise(phrase, self.folder.language): phrase for phrase in given}
        if "" in normalised:
            raise UsageError(f"the hotword {normalised['']!r} has no letters")
        return list(normalised)
