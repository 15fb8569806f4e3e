"""Any recogniser's hypotheses, as manifests with `text` and `pred_text`."""

import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from pathlib import Path

from asr.corpora.manifest import manifest_entry
from asr.corpora.utterance import Utterance, parse_seconds
from asr.errors import InputError
from asr.evaluation.scores import Scored, scored_as
from asr.files import read_lines, write_text
from asr.media import is_media
from asr.output.formats import json_line

log = logging.getLogger(__name__)


def write_hypotheses(scored: list[Scored], path: Path) -> None:
    """A manifest in which each clip also has `pred_text`, and its own errors and words."""
    lines = (
        manifest_entry(replace(each.utterance, text=each.reference))
        | {"pred_text": each.hypothesis, "errors": each.counts.errors, "words": each.counts.words}
        | ({"raw_text": each.utterance.text} if each.utterance.text != each.reference else {})
        for each in scored
    )
    write_text(path, "".join(map(json_line, lines)))


def read_hypotheses(path: Path, normaliser: Callable[[str], str]) -> list[Scored]:
    scored = []
    for number, line in enumerate(read_lines(path), 1):
        try:
            if line.strip():
                scored.append(scored_as(*_row(json.loads(line), path.parent), normaliser))
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}:{number}: not one JSON object a line ({error.msg.lower()})"
            ) from None
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None
    clips = Counter(each.utterance.name for each in scored if each.utterance.path)
    if repeated := [name for name, times in clips.items() if times > 1]:
        log.warning("%s: clips that it lists twice count twice, such as %s", path, repeated[0])
    if not scored:
        raise InputError(f"{path}: it lists no clips")
    return scored


def _row(entry: object, folder: Path) -> tuple[Utterance, str]:
    if not isinstance(entry, dict):
        raise ValueError("not one JSON object a line")
    entry = {key.strip().lower(): value for key, value in entry.items()}
    for key in ("text", "pred_text"):
        if not isinstance(entry.get(key), str):
            raise ValueError(f'"{key}" is missing, or is not a string')
    name, speaker = entry.get("audio_filepath", entry.get("id")), entry.get("speaker")
    utterance = Utterance(
        "" if name is None else os.path.join(folder, str(name)),
        str(entry.get("raw_text", entry["text"])),
        parse_seconds(entry.get("duration"), "duration") or None,
        parse_seconds(entry.get("offset"), "offset"),
        None if speaker is None else str(speaker),
    )
    return utterance, entry["pred_text"]


def on_the_same_clips(
    systems: list[list[Scored]], names: list[str]
) -> tuple[list[list[Scored]], int]:
    """Each one's clips that all have, in one order; and how many others there are, each logged."""
    depth = max(_telling_depth(system) for system in systems)
    by_name = all(each.utterance.path for system in systems for each in system)
    keyed = [dict(_keyed(system, depth if by_name else 0)) for system in systems]
    clips = {key: each for system in reversed(keyed) for key, each in system.items()}
    shared = [key for key in keyed[0] if all(key in system for system in keyed)]
    for name, system in zip(names, keyed, strict=True):
        for key in [key for key in clips if key not in system]:
            log.error("%s lacks %s", name, clips[key].utterance.name or repr(clips[key].reference))
        for key in shared:
            if system[key].reference != clips[key].reference:
                clip = clips[key].utterance.name
                raise InputError(f"{name} and {names[0]} give {clip} different references")
    if not shared:
        raise InputError("the files have no clip in common")
    return [[system[key] for key in shared] for system in keyed], len(clips) - len(shared)


def _parts(clip: Utterance) -> tuple[str, ...]:
    path = Path(clip.path)
    return (path.with_suffix("") if is_media(path) else path).parts  # it may have been converted


def _telling_depth(system: list[Scored]) -> int:
    """Systems keep a corpus in different places, so only as much of a path counts as is needed."""
    paths = {_parts(each.utterance) for each in system}
    depths = range(1, max(map(len, paths)) + 2)
    return next(n for n in depths if len({parts[-n:] for parts in paths}) == len(paths))


def _keyed(system: list[Scored], depth: int) -> Iterator[tuple[Hashable, Scored]]:
    """By the end of the path, or with no paths by the reference; and by which such one it is."""
    seen = Counter[Hashable]()
    for each in system:
        clip = each.utterance
        key = (_parts(clip)[-depth:], round(clip.offset or 0, 2)) if depth else each.reference
        seen[key] += 1
        yield (key, seen[key]), each
