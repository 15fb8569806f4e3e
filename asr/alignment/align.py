"""The time of each word of a known text, in a recording of any length that may stray from it.

The recording is first transcribed with a language model of the text alone, which gets nearly all of
it right. Runs of words on which the two agree are anchors, and only the short gaps between anchors
need forced alignment. So memory stays small, and a preface or a skipped page derails nothing.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
from rapidfuzz.distance import Indel, Prefix

from asr.audio import Samples
from asr.config import FRAME_RATE, SAMPLE_RATE, SearchWeights
from asr.decoding.beam import BeamDecoder
from asr.decoding.decoder import Hypothesis, LogProbs, on_time, timed_words
from asr.decoding.forced import forced_path
from asr.folder import ModelFolder
from asr.inference.phrases import PAUSE, PhraseCutter
from asr.inference.recognizer import Recognizer
from asr.lm.build import from_text
from asr.lm.install import require_words_in_alphabet
from asr.text.normalise import TAG, normalise
from asr.text.units import BLANK, BOUNDARY, frames_needed
from asr.transcript import Segment, Transcript, Word

ANCHOR = 3  # words in a row
DOUBTFUL = 0.1  # a word of less confidence may be other speech, forced into the text's words
LARGEST_GAP = 60 * FRAME_RATE  # frames; a longer stretch with no anchor does not match
# Nats a unit by which a matching path may fall short of the best path. Less drops names whose
# pronunciation is guessed; at 6, many wrong sentences pass.
WORST_FIT = 5.0
SPARE_UNITS = 2  # added to a path's count, since a short word often slurs into its neighbours
STRAY_UNITS = 6  # letters or phones between two words that count as speech outside the text


@dataclass(frozen=True)
class Alignment:
    """One word for each run of non-space characters in the text, spelt as it is there."""

    words: list[Word]
    matched: list[bool]  # if not, the word has confidence 0 and a time between its neighbours'
    strays: list[tuple[float, float]]  # from when to when the audio says something else
    duration: float

    @property
    def transcript(self) -> Transcript:
        words, pause = on_time(self.words), PAUSE / FRAME_RATE
        cuts = [at for at in range(1, len(words)) if words[at].start - words[at - 1].end >= pause]
        segments = (Segment(tuple(words[a:b])) for a, b in pairwise([0, *cuts, len(words)]))
        return Transcript(tuple(segments), self.duration)


class Aligner:
    def __init__(
        self, folder: ModelFolder, text: str, name: str, threads: int | None = None
    ) -> None:
        self.tokens = text.split()
        self.spoken = spoken_words(text, folder.language)
        self.words = list(chain.from_iterable(self.spoken))
        lm = from_text([" ".join(self.words)], name, folder.language, order=3)
        require_words_in_alphabet(lm, folder)
        units = folder.heads[folder.search_head]
        self.recognizer = Recognizer(folder, decoder="greedy", threads=threads, plain=True)
        self.decoder = BeamDecoder(lm, units, SearchWeights())
        self.units: dict[str, list[int]] = {}
        for word, run in lm.lexicon(units).runs():
            self.units.setdefault(lm.words[word], run)

    def __call__(self, blocks: Iterable[Samples]) -> Alignment:
        network = self.recognizer.network(self.decoder.head)
        pieces = network.run(blocks)
        if not pieces:
            return self._by_token([None] * len(self.words), [], 0.0)
        log_probs = np.concatenate(pieces)
        heard, path = self._recognise(log_probs)

        timed: list[Word | None] = []
        strays = []
        frame = 0
        for first, anchor in [*self._anchors(heard, path, log_probs), (len(self.words), [])]:
            until = _frame(anchor[0].start) if anchor else len(log_probs)
            between = self.words[len(timed) : first]
            found = self._force(between, log_probs[frame:until], frame)
            spoken = frame + np.flatnonzero(log_probs[frame:until].argmax(axis=1) > BOUNDARY)
            if not found and len(spoken) >= STRAY_UNITS:
                strays.append((int(spoken[0]) / FRAME_RATE, int(spoken[-1] + 1) / FRAME_RATE))
            timed += found if found else [None] * len(between)
            timed += anchor
            frame = _frame(anchor[-1].end) if anchor else until
        return self._by_token(timed, strays, network.samples / SAMPLE_RATE)

    def _recognise(self, log_probs: LogProbs) -> tuple[list[Word], np.ndarray]:
        cut = PhraseCutter().run([log_probs])
        best = self.recognizer.workers.map(lambda phrase: self.decoder(phrase.log_probs)[0], cut)
        heard, path = [], np.full(len(log_probs), BLANK)
        for (first, part), hypothesis in zip(cut, best, strict=True):
            # Beating the text's other words says little, so only the sound sets the confidence.
            heard += timed_words(replace(hypothesis, margins=None), part, first)
            path[first : first + len(part)] = hypothesis.path
        return heard, path

    def _anchors(
        self, heard: list[Word], path: np.ndarray, log_probs: LogProbs
    ) -> list[tuple[int, list[Word]]]:
        """Each one's place in the text, and its words as they were heard."""
        anchors = []
        for first, run in shared_runs(self.words, heard):
            frames = slice(_frame(run[0].start), _frame(run[-1].end))
            if len(run) >= ANCHOR and _fits(path[frames], log_probs[frames]):
                anchors.append((first, run))
        return anchors

    def _force(self, words: Sequence[str], log_probs: LogProbs, first: int) -> list[Word] | None:
        if not words or len(log_probs) > LARGEST_GAP or not self.units.keys() >= set(words):
            return None
        units = [unit for word in words for unit in (BOUNDARY, *self.units[word])][1:]
        if frames_needed(units) > len(log_probs):
            return None
        # The gap may also hold the boundaries that part it from its anchors.
        relaxed = log_probs.copy()
        relaxed[:, BLANK] = log_probs[:, [BLANK, BOUNDARY]].max(axis=1)
        path = forced_path(relaxed, np.array(units, np.int32))
        return (
            timed_words(Hypothesis(words, path, 0.0), log_probs, first)
            if _fits(path, relaxed)
            else None
        )

    def _by_token(
        self, timed: list[Word | None], strays: list[tuple[float, float]], duration: float
    ) -> Alignment:
        words: list[Word] = []
        matched: list[bool] = []
        at, now = 0, 0.0
        for token, spoken in zip(self.tokens, self.spoken, strict=True):
            parts = [word for word in timed[at : at + len(spoken)] if word]
            at += len(spoken)
            if not spoken:  # a dash, say, shares the fate of the word before it
                matched.append(matched[-1] if matched else timed[0] is not None)
                words.append(Word(token, now, now, float(matched[-1])))
            elif len(parts) == len(spoken):
                now = min(parts[-1].end, duration)
                matched.append(True)
                words.append(
                    Word(token, parts[0].start, now, max(min(p.confidence for p in parts), 0.001))
                )
            else:
                matched.append(False)
                words.append(Word(token, now, now, 0.0))
        for start, end in runs_of(matched, False):
            until = words[end].start if end < len(words) else duration
            times = np.linspace(words[start].start, until, end - start + 1).tolist()
            for index, (begins, ends) in enumerate(pairwise(times), start):
                words[index] = replace(words[index], start=begins, end=ends)
        return Alignment(words, matched, strays, duration)


def spoken_words(text: str, language: str) -> list[list[str]]:
    """What is said for each run of non-space characters. Its neighbour can change that."""
    tokens = TAG.sub(lambda tag: re.sub(r"\S", "_", tag[0]), text).split()
    spoken = [normalise(token, language).split() for token in tokens]
    start = 0  # of the tokens that are read as one, such as "$5 million"
    for at in range(1, len(tokens)):
        if at - start > 3 or not any(map(str.isdigit, "".join(tokens[start:at]))):
            start = at
            continue
        joint = normalise(" ".join(tokens[start : at + 1]), language).split()
        if joint == list(chain.from_iterable(spoken[start : at + 1])):
            start = at
            continue
        for each in range(start, at):
            kept = max(Prefix.similarity(spoken[each], joint), 1)
            spoken[each], joint = joint[:kept], joint[kept:]
        spoken[at] = joint
    return spoken


def shared_runs(text: list[str], heard: list[Word]) -> list[tuple[int, list[Word]]]:
    """The runs of words on which the two agree, each with its place in the text."""
    sure = [word.word if word.confidence >= DOUBTFUL else "" for word in heard]
    runs: list[tuple[int, list[Word]]] = []
    for step in Indel.opcodes(text, sure):
        if step.tag != "equal":
            continue
        first, start = step.src_start, step.dest_start
        # Speech outside the text may seem to hold the word that follows it, which is then heard
        # twice. An anchor keeps the earlier one only if that is the surer.
        while runs and text[first - 1] == sure[start - 1]:
            place, before = runs[-1]
            if place + len(before) != first or (
                len(before) >= ANCHOR and before[-1].confidence >= heard[start - 1].confidence
            ):
                break
            before.pop()
            if not before:
                runs.pop()
            first, start = first - 1, start - 1
        runs.append((first, heard[start : step.dest_end]))
    return runs


def runs_of(flags: Sequence[bool], value: bool) -> list[tuple[int, int]]:
    """The start and the end of each run of `value`."""
    edges = np.flatnonzero(np.diff(np.equal(flags, value), prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _frame(seconds: float) -> int:
    return round(seconds * FRAME_RATE)


def _fits(path: np.ndarray, log_probs: LogProbs) -> bool:
    shortfall = (log_probs.max(axis=1) - log_probs[np.arange(len(path)), path]).sum()
    units = np.count_nonzero((np.diff(path, prepend=BLANK) != 0) & (path != BLANK))
    return bool(shortfall <= WORST_FIT * (units + SPARE_UNITS))
