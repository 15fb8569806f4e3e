"""A folder of clips, each with its transcript in a `.txt` file of the same name."""

import logging
from collections.abc import Iterator
from pathlib import Path

from asr.corpora.utterance import Utterance
from asr.files import files_below, read_lines
from asr.media import find_media

log = logging.getLogger(__name__)


def read_sidecars(folder: Path, needs_text: bool = True) -> Iterator[Utterance]:
    texts = {str(path).lower(): path for path in files_below(folder)}
    bare, found = [], 0
    for clip in find_media(folder):
        if text := texts.get(str(clip.with_suffix(".txt")).lower()) or texts.get(
            f"{clip}.txt".lower()
        ):
            found += 1
            yield Utterance(str(clip), " ".join(" ".join(read_lines(text)).split()))
        else:
            bare.append(clip)
    for clip in bare if found else []:
        if needs_text:
            name = clip.with_suffix(".txt").name
            log.warning("left out %s: there is no %s beside it", clip, name)
        else:
            yield Utterance(str(clip), "")
