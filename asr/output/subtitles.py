"""SubRip and WebVTT: cues that break at pauses, fit two lines, and never overlap."""

import html
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from asr.transcript import Segment, Word

LINE = 42  # characters
LONGEST = 7.0  # seconds of one cue
PAUSE = 0.6  # seconds between two words that always end a cue
LINGER = 0.3  # seconds that a cue stays after its last word


class Cue(NamedTuple):
    start: int  # milliseconds
    end: int
    lines: list[str]


def cues(segments: Iterable[Segment]) -> Iterator[Cue]:
    shown_until = 0
    for segment in segments:
        groups = list(_split(segment.words))
        next_starts = [group[0].start for group in groups[1:]] + [float("inf")]
        for group, next_start in zip(groups, next_starts, strict=True):
            lines = _wrap(" ".join(word.word for word in group))
            for at in range(0, len(lines), 2):  # once, unless a single word overfills a cue
                start = max(round(1000 * group[0].start), shown_until)
                shown_until = max(round(1000 * min(group[-1].end + LINGER, next_start)), start + 1)
                yield Cue(start, shown_until, lines[at : at + 2])


def srt(segments: Iterable[Segment]) -> Iterator[str]:
    for number, cue in enumerate(cues(segments), 1):
        # SubRip has no escapes. An invisible word joiner stops players from reading text as markup.
        text = re.sub(r"(?<=[<{\\])|(?<=--)(?=>)", "\u2060", "\n".join(cue.lines))
        yield f"{number}\n{_clock(cue.start, ',')} --> {_clock(cue.end, ',')}\n{text}\n\n"


def vtt(segments: Iterable[Segment]) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for cue in cues(segments):
        text = html.escape("\n".join(cue.lines), quote=False)
        yield f"{_clock(cue.start, '.')} --> {_clock(cue.end, '.')}\n{text}\n\n"


def split_at_pause(words: Sequence[Word]) -> int:
    """Where to part two or more words: the longest gap, with the middle preferred."""
    gaps = [after.start - before.end for before, after in pairwise(words)]
    return max(range(1, len(words)), key=lambda at: gaps[at - 1] - 0.5 * abs(at / len(words) - 0.5))


def _split(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    pauses = [at for at in range(1, len(words)) if words[at].start - words[at - 1].end >= PAUSE]
    pending = [words[start:end] for start, end in pairwise([0, *pauses, len(words)])][::-1]
    while pending:
        group = pending.pop()
        fits = len(_wrap(" ".join(word.word for word in group))) <= 2
        if len(group) == 1 or (fits and group[-1].end - group[0].start <= LONGEST):
            yield group
        else:
            at = split_at_pause(group)
            pending += [group[at:], group[:at]]


def _wrap(text: str) -> list[str]:
    """Two lines are made as even as the words allow."""
    breaks = [at for at, c in enumerate(text) if c == " " and max(at, len(text) - at - 1) <= LINE]
    if len(text) <= LINE or not breaks:
        return textwrap.wrap(text, LINE, break_on_hyphens=False)
    at = min(breaks, key=lambda at: abs(2 * at - len(text)))
    return [text[:at], text[at + 1 :]]


def _clock(milliseconds: int, point: str) -> str:
    seconds, rest = divmod(milliseconds, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{point}{rest:03}"
