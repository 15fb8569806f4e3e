"""SubRip and WebVTT: cues of two lines, which break at sentences, clauses and pauses."""

import html
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from asr.output.paragraphs import speaker
from asr.punctuation.labels import SIGNS, ends_sentence, last_sign
from asr.transcript import Segment, Word

LINE = 42  # characters
LONGEST = 7.0  # seconds of one cue
PAUSE = 0.6  # seconds between two words that always end a cue
SHORT = 1.0  # seconds; a sentence that takes less may share a cue with the next
CLAUSE = 0.4  # seconds of pause that a comma is worth, as a place to break
LINGER = 0.3  # seconds that a cue stays after its last word


class Cue(NamedTuple):
    start: int  # milliseconds
    end: int
    lines: list[str]
    words: Sequence[Word]
    channel: int | None


def cues(segments: Iterable[Segment]) -> Iterator[Cue]:
    """In the order of the segments. Only those of different channels can overlap."""
    shown_until: dict[int | None, int] = defaultdict(int)
    for segment in segments:
        channel, label = segment.channel, speaker(segment.channel)
        groups = list(_split(segment.words, label))
        next_starts = [group[0].start for group in groups[1:]] + [
            segment.end + LINGER * (not label)
        ]
        for group, next_start in zip(groups, next_starts, strict=True):
            lines = _wrap(label + " ".join(word.word for word in group))
            for at in range(0, len(lines), 2):  # once, unless a single word overfills a cue
                start = max(round(1000 * group[0].start), shown_until[channel])
                end = max(round(1000 * min(group[-1].end + LINGER, next_start)), start + 1)
                shown_until[channel] = end
                yield Cue(start, end, lines[at : at + 2], () if at else group, channel)


def in_order(segments: Iterable[Segment]) -> Iterable[Cue]:
    """By time, unless the segments are still arriving."""
    if isinstance(segments, Iterator):
        return cues(segments)
    return sorted(cues(segments), key=lambda cue: cue.start)


def srt(segments: Iterable[Segment]) -> Iterator[str]:
    for number, cue in enumerate(in_order(segments), 1):
        # SubRip has no escapes. An invisible word joiner stops players from reading text as markup.
        text = re.sub(r"(?<=[<{\\])|(?<=--)(?=>)", "\u2060", "\n".join(cue.lines))
        yield f"{number}\n{_clock(cue.start, ',')} --> {_clock(cue.end, ',')}\n{text}\n\n"


def vtt(segments: Iterable[Segment]) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for cue in in_order(segments):
        text = html.escape("\n".join(cue.lines), quote=False)
        yield f"{_clock(cue.start, '.')} --> {_clock(cue.end, '.')}\n{text}\n\n"


def split_at_pause(words: Sequence[Word]) -> int:
    """Where to part two or more words: a clause's end or the longest gap, near the middle."""
    gaps = [b.start - a.end + CLAUSE * bool(last_sign(a.word)) for a, b in pairwise(words)]
    return max(range(1, len(words)), key=lambda at: gaps[at - 1] - 0.5 * abs(at / len(words) - 0.5))


def _split(words: Sequence[Word], label: str) -> Iterator[Sequence[Word]]:
    cuts = [0]
    for at, (before, after) in enumerate(pairwise(words), 1):
        is_whole = ends_sentence(before.word) and before.end - words[cuts[-1]].start >= SHORT
        if is_whole or after.start - before.end >= PAUSE:
            cuts.append(at)
    pending = [words[start:end] for start, end in pairwise([*cuts, len(words)])][::-1]
    while pending:
        group = pending.pop()
        fits = len(_wrap(label + " ".join(word.word for word in group))) <= 2
        if len(group) == 1 or (fits and group[-1].end - group[0].start <= LONGEST):
            yield group
        else:
            at = split_at_pause(group)
            pending += [group[at:], group[:at]]


def _wrap(text: str) -> list[str]:
    """Two lines are made as even as the words allow, or parted after a mark."""
    breaks = [at for at, c in enumerate(text) if c == " " and max(at, len(text) - at - 1) <= LINE]
    if len(text) <= LINE or not breaks:
        return textwrap.wrap(text, LINE, break_on_hyphens=False)
    at = min(breaks, key=lambda at: abs(2 * at - len(text)) - LINE // 2 * (text[at - 1] in SIGNS))
    return [text[:at], text[at + 1 :]]


def _clock(milliseconds: int, point: str) -> str:
    seconds, rest = divmod(milliseconds, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{point}{rest:03}"
