"""The Python interface: a model folder, with the engine and decoder that its options ask for."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from numpy.typing import ArrayLike

from asr.audio import Channels, Samples, open_audio
from asr.decoding.decoder import Decoder, Hypothesis, LogProbs, calibrated, on_time, timed_words
from asr.decoding.greedy import GreedyDecoder
from asr.errors import UsageError
from asr.folder import GRAPH, LANGUAGE_MODEL, PUNCTUATION, ModelFolder
from asr.inference.channels import MODES, ChannelStream, Keep
from asr.inference.chunks import LiveStream
from asr.inference.engines import ENGINES
from asr.inference.live import LivePhrases
from asr.inference.phrases import GRAMMAR_PAUSE, LIVE_PAUSE, PAUSE, Phrase, WindowedPhrases
from asr.inference.stream import Stream
from asr.inference.windows import FOR_FILES, FOR_PRETRAINED, WindowedNetwork, with_margins
from asr.parallel import Workers, usable_cores
from asr.punctuation.tagger import Tagger
from asr.punctuation.writer import Writer
from asr.text.jsgf import read_grammar
from asr.text.normalise import is_english, normalise
from asr.text.slurs import SLURS
from asr.transcript import Segment, Transcript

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
        plain: Give the spoken words in lower case, with no punctuation, capitals or digits.
        grammar: What may be said: a file of phrases or JSGF, or a list of phrases.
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
        plain: bool = False,
        grammar: str | Path | Sequence[str] | None = None,
    ) -> None:
        self.folder = folder = model if isinstance(model, ModelFolder) else ModelFolder.open(model)
        if grammar is not None and (decoder or hotwords or rescore):
            raise UsageError("a grammar is its own decoder, and takes no hotwords or rescoring")
        decoder = decoder or ("beam" if folder.has(LANGUAGE_MODEL) else "greedy")
        self.engine_name = engine or ("onnx" if folder.has(GRAPH) else "torch")
        if decoder not in DECODERS or self.engine_name not in ENGINES:
            raise UsageError("the decoder is beam or greedy, and the engine onnx or torch")
        if threads is not None and threads < 1:
            raise UsageError(f"threads must be at least 1, not {threads}")
        self.workers = Workers(threads or usable_cores())
        self._hotwords = [hotwords] if isinstance(hotwords, str) else list(hotwords)
        self._spellings, self._rescore = self._hotwords, rescore
        self._plain = plain
        opening = (  # the lexicon tree is built while the graphs load
            self.workers.submit(self._open_decoder, decoder)
            if grammar is None
            else self.workers.submit(self._open_grammar, grammar)
        )
        self._tagger = None if plain or grammar is not None else _open_tagger(folder)
        self.engine = ENGINES[self.engine_name](folder)
        self.decoder = opening.result()

    def transcribe(
        self,
        audio: str | Path | bytes | BinaryIO | ArrayLike,
        sample_rate: int | None = None,
        *,
        alternatives: int = 0,
        track: int | None = None,
        channels: str = "auto",
    ) -> Transcript:
        """Raises `InputError` for a file that cannot be read.

        Args:
            audio: A file (its path, its bytes, or open), or an array of shape
                (samples,) or (samples, channels).
            sample_rate: Of an array, in hertz.
            alternatives: How many next best texts each segment lists at most. Needs beam search.
            track: Which of a file's sound tracks, from 1. By default one in the model's language.
            channels: "split" transcribes each apart, "mix" together, and "auto" splits a call.
        """
        if alternatives < 0 or (alternatives and self.decoder.name != "beam"):
            raise UsageError("alternatives is a count, and needs the beam decoder")
        if channels not in MODES:
            raise UsageError(f"channels must be auto, mix or split, not {channels}")
        blocks = open_audio(audio, sample_rate, track, self.folder.language)
        return self.transcribe_blocks(blocks, alternatives, channels)

    def stream(self, sample_rate: float) -> LiveStream:
        """For sound that is still arriving, in chunks of any size."""
        return LiveStream(self.channel_stream("auto", live=True), sample_rate)

    # The rest serves the commands and the server, and may change between releases.

    def transcribe_blocks(
        self, blocks: Iterable[Samples | Channels], alternatives: int = 0, channels: str = "auto"
    ) -> Transcript:
        stream = self.channel_stream(channels, alternatives=alternatives)
        segments = [
            s for block in blocks for s in stream.feed(block[:, None] if block.ndim == 1 else block)
        ]
        return Transcript((*segments, *stream.finish()), stream.seconds)

    def channel_stream(
        self, channels: str, *, alternatives: int = 0, live: bool = False
    ) -> ChannelStream:
        def make(keep: Keep | None) -> Stream:
            tagger, language = self._tagger, self.folder.language
            writer = Writer(tagger, language, self._spellings, live=live) if tagger else None
            head, decode = self.decoder.head, partial(self._decode, alternatives)
            if live:  # the work is done at once, by the caller
                pause = PAUSE if self.decoder.name == "grammar" else LIVE_PAUSE
                phrases = LivePhrases(partial(self._hear, head), pause)
                return Stream(phrases, Workers(1), decode, writer, keep)
            pause = GRAMMAR_PAUSE if self.decoder.name == "grammar" else PAUSE
            return Stream(
                WindowedPhrases(self.network(head), pause), self.workers, decode, writer, keep
            )

        return ChannelStream(make, channels, live=live)

    def network(self, head: str) -> WindowedNetwork:
        windows = FOR_PRETRAINED if self.folder.pretrained else FOR_FILES
        return WindowedNetwork(partial(self._hear, head), windows, self.workers)

    def as_plain(self) -> "Recognizer":
        other = copy(self)
        other._tagger = None
        return other

    def with_grammar(self, phrases: Sequence[str]) -> "Recognizer":
        other = self.as_plain()
        other.decoder = other._open_grammar(phrases)
        return other

    def with_hotwords(self, hotwords: Sequence[str], unspelt: Sequence[str] = ()) -> "Recognizer":
        """One with more hotwords, on the same engine. `unspelt` ones are written as any word is."""
        other = copy(self)
        if self.decoder.name == "grammar":  # which alone says what may be heard
            return other
        other._spellings = [*self._spellings, *hotwords]
        other._hotwords = [*self._hotwords, *(hotwords := [*hotwords, *unspelt])]
        other.decoder = other._open_decoder(self.decoder.name) if hotwords else self.decoder
        return other

    def _hear(self, head: str, wave: Samples) -> LogProbs:
        if self.decoder.name == "grammar":  # commands can be single words
            return with_margins(lambda longer: self.engine(longer, head), wave)
        return self.engine(wave, head)

    def _decode(self, alternatives: int, phrase: Phrase) -> list[Segment]:
        def segment(hypothesis: Hypothesis, others: Sequence[Hypothesis] = ()) -> Segment:
            words = timed_words(hypothesis, phrase.log_probs, phrase.first_frame)
            if hypothesis.tags is None:  # under a grammar, no set of right answers is typical
                words = calibrated(
                    words, None if hypothesis.margins is None else self.folder.search
                )
            texts = tuple(" ".join(other.words) for other in others)
            return Segment(tuple(on_time(words)), texts, tags=hypothesis.tags)

        found = self.decoder(phrase.log_probs, 1 + alternatives)
        return (
            list(map(segment, found))
            if self.decoder.name == "grammar"
            else [segment(found[0], found[1:])]
        )

    def _open_grammar(self, grammar: str | Path | Sequence[str]) -> Decoder:
        from asr.decoding.grammar import GrammarDecoder

        head = self.folder.search_head
        return GrammarDecoder(
            read_grammar(grammar),
            head,
            self.folder.heads[head],
            self.folder.language,
            plain=self._plain,
            sharpness=self.folder.search.sharpness,
        )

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
        from asr.decoding.beam import BeamDecoder  # greedy search starts faster without it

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


def _open_tagger(folder: ModelFolder) -> Tagger | None:
    """An English model with none of its own borrows the bundled one."""
    if is_english(folder.language) and not folder.has(PUNCTUATION):
        folder = ModelFolder.open(None)
    return Tagger(folder.file(PUNCTUATION)) if folder.has(PUNCTUATION) else None
