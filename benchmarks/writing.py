"""Punctuation and capitals, on written text and on recognised speech; and calls."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from rapidfuzz.distance import Levenshtein

from asr.config import SAMPLE_RATE
from asr.evaluation.scores import count_errors
from asr.folder import PUNCTUATION
from asr.punctuation.labels import COMMA, FULL_STOP, LOWER, Label, label
from asr.punctuation.tagger import Tagger
from asr.text.sentences import read_passages
from benchmarks.common import Setup

PIECE = 300  # words of text that are tagged at once, which start and end anywhere
JOINED = 5  # clips in one recording


def f1(pairs: Iterable[tuple[Sequence[bool], Sequence[bool]]]) -> str:
    counts = Counter(
        (kind, *each) for pair in pairs for kind, each in enumerate(zip(*pair, strict=True))
    )
    scores = []
    for kind, name in enumerate(("sentence ends", "commas", "capitals")):
        hits, errors = (
            counts[kind, True, True],
            counts[kind, True, False] + counts[kind, False, True],
        )
        scores.append(f"{name} {2 * hits / max(2 * hits + errors, 1):.2f}")
    return "F1: " + ", ".join(scores)


def features(word: Label) -> tuple[bool, bool, bool]:
    """A capital counts wherever it stands, the start of a sentence included."""
    return word.mark >= FULL_STOP, word.mark == COMMA, word.case != LOWER


def text(setup: Setup) -> None:
    """--data: a written text that the tagger has not read. There are no pauses to help it."""
    tagger, language = Tagger(setup.folder.file(PUNCTUATION)), setup.folder.language
    words = (w for passage in read_passages(setup.require_data()) for w in label(passage, language))
    pairs, opens = [], True
    while piece := list(islice(words, PIECE)):
        marks, cases = (x.argmax(1) for x in tagger([word.word for word in piece]))
        for word, mark, case in zip(piece, marks.tolist(), cases.tolist(), strict=True):
            pairs.append(
                (features(word), (mark >= FULL_STOP, mark == COMMA, opens or case != LOWER))
            )
            opens = mark >= FULL_STOP
    print(f"{len(pairs):,} words; {f1(pairs)} (targets: 0.70, 0.55, 0.80)")


def speech(setup: Setup) -> None:
    """Clips with punctuated transcripts, joined five at a time. Misheard words count too."""
    recognizer, language = setup.recognizer(plain=False), setup.folder.language
    waves = [clip.read() for clip in setup.clips]
    pairs: list[tuple[Sequence[bool], Sequence[bool]]] = []
    for at in range(0, len(waves), JOINED):
        written = recognizer.transcribe(np.concatenate(waves[at : at + JOINED]), SAMPLE_RATE).text
        heard = list(label(written, language))
        said = [w for clip in setup.clips[at : at + JOINED] for w in label(clip.text, language)]
        for step in Levenshtein.opcodes(*([word.word for word in each] for each in (said, heard))):
            left, right = (
                said[step.src_start : step.src_end],
                heard[step.dest_start : step.dest_end],
            )
            none = [(False,) * 3] * max(len(left), len(right))
            pairs += zip(
                [*map(features, left)] or none, [*map(features, right)] or none, strict=True
            )
    print(f1(pairs))
    rounds, plain = [], recognizer.as_plain()
    for each in 3 * (recognizer, plain):
        started = time.process_time()
        for wave in waves[:200]:
            each.transcribe(wave, SAMPLE_RATE)
        rounds.append(time.process_time() - started)
    print(f"writing adds {min(rounds[::2]) / min(rounds[1::2]) - 1:.1%} to the time (target: 10%)")


def calls(setup: Setup) -> None:
    """Ten clips take turns on two channels, each starting a second before the last has ended."""
    recognizer, errors, words = setup.recognizer(), Counter[str](), 0
    for at in range(0, len(setup.clips) - 9, 10):
        waves, texts = [c.read() for c in setup.clips[at : at + 10]], setup.references[at : at + 10]
        starts = np.cumsum([0, *(max(len(w) - SAMPLE_RATE, len(w) // 2) for w in waves)])
        call = np.zeros((starts[-1] + 30 * SAMPLE_RATE, 2), np.float32)
        for turn, wave in enumerate(waves):
            call[starts[turn] : starts[turn] + len(wave), turn % 2] += wave
        words += len(" ".join(texts).split())
        for side in (0, 1):
            heard = recognizer.transcribe(call[:, side], SAMPLE_RATE).text
            errors["each channel alone"] += count_errors(" ".join(texts[side::2]), heard).errors
        for name, sound, mode in (
            ("the call", call, "auto"),
            ("with crosstalk at -20 dB", call + 0.1 * call[:, ::-1], "auto"),
            ("mixed", call, "mix"),
        ):
            heard = recognizer.transcribe(sound, SAMPLE_RATE, channels=mode).text
            errors[name] += count_errors(" ".join(texts), heard).errors
    for name, count in errors.items():
        print(f"{name:26}WER {count / words:.1%}")
