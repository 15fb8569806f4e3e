"""`texts.py CORPUS OUT`: the cleaned texts that the bundled language model is built from.

data/README.md says what CORPUS holds. A passage is left out if it shares eight words in a row, or
all of its words, with a validation or test utterance.
"""

import csv
import html
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from asr.corpora.load import load_corpus
from asr.files import files_below, read_lines
from asr.text.normalise import normalise

RUN = 8  # words
HELD_OUT = 100  # one conversation in so many is validation text
SCORED = (
    "LibriSpeech/dev-clean",
    "LibriSpeech/dev-other",
    "test-clean.jsonl",
    "val-everyday.jsonl",
)
_SENTENCE_END = re.compile(r"(?:(?<=[a-z0-9)]{2}[.!?])|(?<=[.!?]\"))(?<!Mrs\.) +(?=[A-Z\"])")


def sentences(paragraph: str) -> list[str]:
    return _SENTENCE_END.split(paragraph)


def wikipedia(path: Path) -> Iterator[str]:
    """Without titles, headings and asides in brackets, which are seldom read aloud."""
    for line in read_lines(path, "replace"):
        if line.rstrip().endswith((".", '."')) and line.count(" ") > 4 and line[0] != "<":
            yield from sentences(re.sub(r" ?\([^()]*\)", "", html.unescape(line)))


def podcast(path: Path) -> Iterator[str]:
    """Whole paragraphs, so that the model also learns how a speaker runs on."""
    for line in read_lines(path, "replace"):
        line = re.sub(r"\[([^][]*)\]\([^()]*\)", r"\1", line)  # a link keeps its text
        yield re.sub(r"^\*\*[^*]*\*\*|\\\[.*?\\\]|`[^`]*`|https?://\S+", " ", line)


def dialogues(path: Path) -> Iterator[str]:
    for row in csv.DictReader(f"{line}\n" for line in read_lines(path, "replace")):
        yield from (v for k, v in row.items() if v and k and k.startswith("Answer.sentence"))


def meeting(path: Path) -> Iterator[str]:
    for turn in json.loads(path.read_bytes())["meeting_transcripts"]:
        yield re.sub(r" (?='(?:s|m|d|ve|re|ll|t)\b|n't\b)", "", turn["content"])


def speech(path: Path) -> Iterator[str]:
    if path.suffix == ".txt":
        yield from sentences(" ".join(read_lines(path, "replace")))


def runs(words: list[str]) -> Iterator[tuple[str, ...]]:
    yield tuple(words)
    yield from zip(*(words[start:] for start in range(RUN)), strict=False)


def write(path: Path, passages: Iterable[str], forbidden: set[tuple[str, ...]]) -> None:
    kept = dropped = 0
    with open(path, "w", encoding="utf-8") as file:
        for passage in passages:
            text = normalise(passage, "en")
            if not forbidden.isdisjoint(runs(words := text.split())):
                dropped += 1
            elif text and text.isascii():
                print(text, file=file)
                kept += len(words)
    print(f"{path.name}: {kept:,} words; {dropped:,} passages left out", flush=True)


def main(corpus: Path, out: Path) -> None:
    def transcripts(name: str) -> list[str]:
        return [clip.text for clip in load_corpus(str(corpus / name))]

    scored = (normalise(text, "en").split() for name in SCORED for text in transcripts(name))
    forbidden = {run for words in scored for run in runs(words)}
    readers = {"podcasts": podcast, "dialogues": dialogues, "meetings": meeting, "speeches": speech}
    talk = [
        (read, p) for name, read in readers.items() for p in files_below(corpus / f"text-{name}")
    ]
    held = [(read, path) for read, path in talk[::HELD_OUT] if read in (podcast, meeting)]

    out.mkdir(parents=True, exist_ok=True)
    write(
        out / "val-read.txt", transcripts("val-clean.jsonl") + transcripts("val-other.jsonl"), set()
    )
    write(out / "val-everyday.txt", transcripts("val-everyday.jsonl"), set())
    write(out / "val-talk.txt", (p for read, path in held for p in read(path)), set())
    spoken = (p for read, path in talk if (read, path) not in held for p in read(path))
    write(out / "talk.txt", spoken, forbidden)
    articles = files_below(corpus / "text-wikipedia")
    write(out / "wikipedia.txt", (p for path in articles for p in wikipedia(path)), forbidden)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
