"""One self-contained HTML page about an evaluation. Jinja escapes everything that goes into it."""

import base64
import io
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import jinja2
import jiwer

from asr import audio
from asr.errors import InputError
from asr.evaluation.scores import Counts, Scored, total
from asr.files import write_text

LENGTHS = (2, 5, 10, 20)  # seconds, between the groups
WORST, CONFUSIONS, SPEAKERS = 20, 15, 100  # rows
HEARD_SECONDS, SHOWN_WORDS = 40, 300  # of one utterance


class Pair(NamedTuple):
    kind: str  # equal, substitute, delete or insert
    said: str
    heard: str


class Group(NamedTuple):
    name: str
    utterances: int
    counts: Counts


def aligned(reference: str, hypothesis: str) -> Iterator[Pair]:
    said, heard = reference.split(), hypothesis.split()
    for chunk in jiwer.process_words(reference, hypothesis).alignments[0]:
        for pair in zip_longest(
            said[chunk.ref_start_idx : chunk.ref_end_idx],
            heard[chunk.hyp_start_idx : chunk.hyp_end_idx],
            fillvalue="",
        ):
            yield Pair(chunk.type, *pair)


def write_report(scored: list[Scored], title: str, summary: list[str], path: Path) -> None:
    confusions: dict[str, Counter[Pair]] = defaultdict(Counter)
    for each in scored:
        for pair in aligned(each.reference, each.hypothesis):
            confusions[pair.kind][pair] += 1
    # By rate alone, the worst would all be clips of a word or two.
    worst = sorted(scored, key=lambda each: -each.counts.errors / (each.counts.words + 10))
    speakers = _groups(scored, lambda each: each.utterance.speaker or "unknown")
    by_length = sorted(scored, key=lambda each: each.utterance.duration or 0.0)

    folder = _shared_folder(scored)

    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        title=title,
        short_name=lambda clip: clip.path and os.path.abspath(clip.name).removeprefix(folder),
        summary=summary,
        speakers=sorted(speakers, key=lambda group: -group.counts.wer)[:SPEAKERS],
        speaker_count=len(speakers),
        lengths=_groups(by_length, _length_group),
        confusions={
            kind: confusions[kind].most_common(CONFUSIONS)
            for kind in ("substitute", "delete", "insert")
        },
        worst=[
            (each, list(aligned(each.reference, each.hypothesis)), _sound(each))
            for each in worst[:WORST]
            if each.counts.errors
        ],
        shown_words=SHOWN_WORDS,
        heard_seconds=HEARD_SECONDS,
    )
    write_text(path, page)


def _groups(scored: list[Scored], name_of: Callable[[Scored], str]) -> list[Group]:
    groups = defaultdict(list)
    for each in scored:
        groups[name_of(each)].append(each.counts)
    return [Group(name, len(counts), total(counts)) for name, counts in groups.items()]


def _shared_folder(scored: list[Scored]) -> str:
    """The start of every clip's path, which tells a reader nothing."""
    folders = [os.path.dirname(os.path.abspath(each.utterance.path)) for each in scored]
    return os.path.join(os.path.commonpath(folders), "")


def _length_group(each: Scored) -> str:
    if each.utterance.duration is None:
        return "unknown"
    for low, high in zip((0, *LENGTHS), LENGTHS, strict=False):
        if each.utterance.duration < high:
            return f"{low} to {high} s"
    return f"{LENGTHS[-1]} s or more"


def _sound(each: Scored) -> str:
    """MP3, which every browser plays, in base 64."""
    clip, file = each.utterance, io.BytesIO()
    seconds = min(clip.duration or HEARD_SECONDS, HEARD_SECONDS)
    try:
        wave = audio.read(Path(clip.path), clip.offset or 0.0, seconds, clip.track)
    except InputError:  # it has gone since it was scored
        return ""
    if len(wave):
        audio.write(wave, file, "mp3", "libmp3lame")
    return base64.b64encode(file.getvalue()).decode()
