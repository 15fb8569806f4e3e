"""Many inputs in one call: finding them, naming their outputs, and transcribing them in order."""

import logging
import os
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from tqdm import tqdm

from asr.audio import Samples, read_blocks
from asr.config import SAMPLE_RATE
from asr.errors import InputError
from asr.files import files_below
from asr.inference.recognizer import Recognizer
from asr.media import STDIN, TrackChoice, is_media, open_track
from asr.parallel import Workers
from asr.transcript import Transcript

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Input:
    path: str  # as the user gave it
    name: Path  # below an output folder: a file's own name, or its place in the folder given


def find_inputs(argument: str) -> list[Input]:
    if argument == STDIN:
        return [Input(STDIN, Path("stdin"))]
    if not os.path.isdir(argument):
        return [Input(argument, Path(Path(argument).name or "audio"))]
    files = files_below(Path(argument))
    names = [path.relative_to(argument) for path in files if is_media(path)]
    if others := [path.suffix.lower() or "none" for path in files if not is_media(path)]:
        kinds = ", ".join(sorted(set(others))[:8])
        log.info("%s: files passed over for their extension (%s): %d", argument, kinds, len(others))
    if not names:
        raise InputError(f"{argument}: there is no audio or video file below it")
    return [Input(os.path.join(argument, name), name) for name in names]


def output_names(inputs: list[Input], suffix: str) -> list[Path]:
    """`x.txt` for `x.wav`. Clashes keep folders (`a/x.txt`), then extensions (`x.wav.txt`)."""
    names = [each.name for each in inputs]
    for clash in _clashes([name.with_suffix(suffix) for name in names]):
        paths = [Path(os.path.abspath(inputs[index].path)) for index in clash]
        if len({path.parent for path in paths}) > 1:
            shared = os.path.commonpath([path.parent for path in paths])
            for index, path in zip(clash, paths, strict=True):
                names[index] = path.relative_to(shared)
    outputs = [name.with_suffix(suffix) for name in names]
    for clash in _clashes(outputs):
        for index in clash:
            outputs[index] = names[index].with_name(names[index].name + suffix)
    for clash in _clashes(outputs):
        for number, index in enumerate(clash[1:], 2):
            outputs[index] = outputs[index].with_suffix(f".{number}{suffix}")
    return outputs


def transcribe_all(
    recognizer: Recognizer, paths: list[str], track: TrackChoice
) -> Generator[Transcript | InputError, None, None]:
    """One result for each path, in order. Files are read side by side."""
    abandoned = Event()

    def watched(blocks: Iterable[Samples]) -> Iterator[Samples]:
        for block in blocks:
            if abandoned.is_set():  # or the program could not end until this file did
                return
            yield block

    def attempt(path: str) -> Transcript | InputError:
        try:
            blocks = (
                with_progress(path, track) if len(paths) == 1 else watched(read_blocks(path, track))
            )
            return recognizer.transcribe_blocks(blocks)
        except InputError as error:
            return error

    results = Workers(min(recognizer.workers.threads, len(paths))).map(attempt, paths)
    try:
        yield from tqdm(
            results,
            total=len(paths),
            unit="file",
            disable=len(paths) == 1 or None,
            leave=False,
            delay=1,
        )
    finally:
        abandoned.set()


def with_progress(path: str, track: TrackChoice) -> Iterator[Samples]:
    """A file's blocks, with a bar on the terminal once the work has lasted a second."""
    shape = "{percentage:3.0f}%|{bar}| {n:.0f} s of audio [{elapsed}<{remaining}]"
    with tqdm(bar_format=shape, disable=None, leave=False, delay=1) as bar:
        declared = 0.0
        if not bar.disable and os.path.isfile(path):
            with open_track(path, track) as opened:
                declared = opened.estimated_seconds
        for block in read_blocks(path, track):
            bar.total = max(declared, bar.n + 1)
            bar.update(len(block) / SAMPLE_RATE)
            yield block


def _clashes(paths: list[Path]) -> list[list[int]]:
    same = defaultdict(list)
    for index, path in enumerate(paths):
        same[str(path).casefold()].append(index)  # some file systems ignore case
    return [group for group in same.values() if len(group) > 1]
