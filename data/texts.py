"""`texts.py CORPUS OUT`: the cleaned texts that the bundled language model and tagger learn from.

data/README.md says what CORPUS holds. A passage is left out if it shares eight words in a row, or
all of its words, with a validation or test utterance.
"""

import csv
import html
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from asr.corpora.load import load_corpus
from asr.files import files_below, read_lines
from asr.text.normalise import normalise
from asr.text.sentences import read_passages

RUN = 8  # words
HELD_OUT = 100  # one conversation in so many is validation text
WIKIPEDIA_SHARE, BOOKS_SHARE = 5, 8  # the tagger reads one file in so many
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


def careful(passages: Iterable[str]) -> Iterator[str]:
    """Those that start and end as sentences do. Typed talk often does not."""
    return (each for each in passages if re.fullmatch(r'\W*[A-Z].*[.?!]"?\s*', each))


def runs(words: list[str]) -> Iterator[tuple[str, ...]]:
    yield tuple(words)
    yield from zip(*(words[start:] for start in range(RUN)), strict=False)


def write(
    path: Path, passages: Iterable[str], forbidden: set[tuple[str, ...]], *, plain: bool = True
) -> None:
    kept = dropped = 0
    with open(path, "w", encoding="utf-8") as file:
        for passage in passages:
            text = normalise(passage, "en")
            if not forbidden.isdisjoint(runs(words := text.split())):
                dropped += 1
            elif text and text.isascii():
                print(text if plain else " ".join(passage.split()), file=file)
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

    # The same as it was written. The meetings are left out, since their marks follow the pauses.
    written: dict[str, list[tuple[Callable[[Path], Iterator[str]], Path]]] = {
        "val-written-talk": [each for each in held if each[0] is podcast],
        "val-written-wikipedia": [(wikipedia, articles[1])],
        "written-talk": [each for each in talk if each not in held and each[0] is not meeting],
        "written-wikipedia": [(wikipedia, path) for path in articles[::WIKIPEDIA_SHARE]],
        "written-books": [(read_passages, p) for p in files_below(corpus / "books")[::BOOKS_SHARE]],
    }
    for name, files in written.items():
        passages = careful(p for read, path in files for p in read(path))
        write(out / f"{name}.txt", passages, forbidden, plain=False)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
