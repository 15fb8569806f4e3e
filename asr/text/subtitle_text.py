"""The words of a text file, which may be subtitles: SubRip, WebVTT, SubViewer or SubStation."""

import html
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from asr.files import read_lines

PREAMBLE = 200  # lines in which a first cue is looked for
_CLOCK = r"(?:\d+:)?\d+:\d+[.,]\d+"
_TIMING = re.compile(rf"\s*{_CLOCK}(?:\s*-->\s*|,){_CLOCK}")
_DIALOGUE = re.compile(rf"Dialogue:[^,]*,{_CLOCK},(?:[^,]*,){{7}}")
# Our own SubRip files mark a sign that is text by a word joiner after it.
_MARKUP = re.compile(r"<[\w/][^<>]*>|\{\\[^{}]*\}|\u2060")


def spoken_lines(path: Path, errors: str = "strict") -> Iterator[str]:
    """Every line of a plain text; of subtitles, the cues' text without times and markup."""
    lines = read_lines(path, errors)
    start = list(islice(lines, PREAMBLE))
    if not any(_TIMING.match(line) or _DIALOGUE.match(line) for line in start):
        yield from start
        yield from lines
        return
    in_cue = False
    for line, following in pairwise([*start, *lines, ""]):
        if dialogue := _DIALOGUE.match(line):
            yield _MARKUP.sub("", re.sub(r"\\[Nnh]", " ", line[dialogue.end() :]))
        elif _TIMING.match(line) or not line:
            in_cue = bool(line)
        elif in_cue and not (line.strip().isdigit() and _TIMING.match(following)):
            yield html.unescape(_MARKUP.sub("", line))
