"""`label.py TEACHER CLIPS.jsonl OUT.jsonl`: transcripts for unlabelled clips, made by Whisper.

This made the bundled model's model-labelled corpus; it is no part of the package. TEACHER is a
CTranslate2 copy of a Whisper model. OUT belongs beside CLIPS, since it keeps the same paths.

Whisper takes as long over one sentence as over 30 s, so it hears several clips at once. Our own
rough transcripts say where each clip's speech is, and how to share Whisper's text out again.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from asr import Recognizer, audio
from asr.audio import Samples
from asr.config import SAMPLE_RATE
from asr.text.normalise import normalise

WINDOW = 29 * SAMPLE_RATE  # samples that Whisper hears at once
CLEAR = 0.66  # our mean confidence; below it, most labels would be dropped anyway
MARGIN = 0.3  # seconds kept around the words
FASTEST = {"beam_size": 1, "temperature": 0, "without_timestamps": True, "max_new_tokens": 160}
MID_SENTENCE = 6  # what a cut costs where no sentence ends, in wrong characters
FARTHEST = 0.5  # share of characters in which the two may differ, if a label is to be trusted


class Clip(NamedTuple):
    row: dict[str, Any]
    speech: Samples
    rough: str


def listen(manifest: Path) -> Iterator[Clip]:
    recognizer = Recognizer()
    for row in map(json.loads, manifest.read_text().splitlines()):
        wave = audio.read(manifest.parent / row["audio_filepath"])
        heard = recognizer.transcribe(wave, sample_rate=SAMPLE_RATE)
        if heard.words and fmean(word.confidence for word in heard.words) >= CLEAR:
            start, end = max(heard.words[0].start - MARGIN, 0), heard.words[-1].end + MARGIN
            speech = wave[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
            yield Clip(row, speech * (0.5 / np.abs(speech).max()), heard.text)


def windows(clips: Iterable[Clip]) -> Iterator[list[Clip]]:
    window: list[Clip] = []
    for clip in clips:
        if window and sum(len(each.speech) for each in [*window, clip]) > WINDOW:
            yield window
            window = []
        window.append(clip)
    if window:
        yield window


def teach(whisper: Any, window: list[Clip]) -> str:
    wave = np.concatenate([clip.speech for clip in window])
    parts, _ = whisper.transcribe(wave, "en", **FASTEST)
    return " ".join(part.text for part in parts)


def share_out(text: str, roughs: list[str]) -> list[str]:
    """Cuts a text into one piece for each rough transcript, as like them as can be."""
    words = text.split()
    spoken = [normalise(word, "en") for word in words]

    @cache
    def best(start: int, clip: int) -> tuple[int, list[str]]:
        choices = []
        last = clip == len(roughs) - 1
        for end in range(len(words) if last else start, len(words) + 1):
            cost, rest = (0, []) if last else best(end, clip + 1)
            cost += Levenshtein.distance(" ".join(spoken[start:end]), roughs[clip])
            cost += MID_SENTENCE * (end > start and words[end - 1][-1] not in '.?!"')
            choices.append((cost, [" ".join(words[start:end]), *rest]))
        return min(choices)

    return best(0, 0)[1]


def main(teacher: str, manifest: str, out: str) -> None:
    from faster_whisper import WhisperModel

    whisper = WhisperModel(teacher, "cpu", compute_type="int8")
    with open(out, "x", buffering=1) as file:
        for window in windows(listen(Path(manifest))):
            labels = share_out(teach(whisper, window), [clip.rough for clip in window])
            for clip, label in zip(window, labels, strict=True):
                if Levenshtein.normalized_distance(normalise(label, "en"), clip.rough) <= FARTHEST:
                    print(json.dumps(clip.row | {"text": label}), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
