"""Many inputs in one call: finding them, naming their outputs, and working on them in order."""

import logging
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import TypeVar

from tqdm import tqdm

from asr.audio import Channels
from asr.config import SAMPLE_RATE
from asr.errors import InputError
from asr.files import files_below
from asr.media import STDIN, is_media, open_track
from asr.parallel import Workers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Input:
    path: str  # as the user gave it
    name: Path  # below an output folder: a file's own name, or its place in the folder given


Result = TypeVar("Result")
Reader = Callable[[str], Iterator[Channels]]


def find_inputs(arguments: list[str], *, raw: bool) -> tuple[list[Input], list[InputError]]:
    """With the errors, which are logged, of arguments that have none."""
    inputs, failures = [], []
    for argument in arguments:
        try:
            inputs += _inputs_of(argument, raw)
        except InputError as error:
            log.error("%s", error)
            failures.append(error)
    return inputs, failures


def _inputs_of(argument: str, raw: bool) -> list[Input]:
    if argument == STDIN:
        return [Input(STDIN, Path("stdin"))]
    if not os.path.isdir(argument):
        return [Input(argument, Path(Path(argument).name or "audio"))]
    files = files_below(Path(argument))
    wanted = (lambda path: path.suffix.lower() in (".raw", ".pcm")) if raw else is_media
    names = [path.relative_to(argument) for path in files if wanted(path)]
    if others := [path.suffix.lower() or "none" for path in files if not wanted(path)]:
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


def process_all(
    work: Callable[[Iterable[Channels]], Result], paths: list[str], read: Reader, threads: int
) -> Generator[Result | InputError, None, None]:
    """One result for each path, in order. Files are read side by side."""
    abandoned = Event()

    def watched(blocks: Iterable[Channels]) -> Iterator[Channels]:
        for block in blocks:
            if abandoned.is_set():  # or the program could not end until this file did
                return
            yield block

    def attempt(path: str) -> Result | InputError:
        try:
            blocks = with_progress(path, read) if len(paths) == 1 else watched(read(path))
            return work(blocks)
        except InputError as error:
            return error

    results = Workers(min(threads, len(paths))).map(attempt, paths)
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


def with_progress(path: str, read: Reader) -> Iterator[Channels]:
    """A file's blocks, with a bar on the terminal once the work has lasted a second."""
    shape = "{percentage:3.0f}%|{bar}| {n:.0f} s of audio [{elapsed}<{remaining}]"
    with tqdm(bar_format=shape, disable=None, leave=False, delay=1) as bar:
        declared = 0.0
        if not bar.disable and os.path.isfile(path):
            with suppress(InputError), open_track(path) as opened:  # raw sound has no header
                declared = opened.estimated_seconds
        for block in read(path):
            bar.total = max(declared, bar.n + 1)
            bar.update(len(block) / SAMPLE_RATE)
            yield block


def _clashes(paths: list[Path]) -> list[list[int]]:
    same = defaultdict(list)
    for index, path in enumerate(paths):
        same[str(path).casefold()].append(index)  # some file systems ignore case
    return [group for group in same.values() if len(group) > 1]


def one_cell(text: str) -> str:
    """A tab or a line break in a file's name must not make a new column or row."""
    printable = text.encode(errors="backslashreplace").decode()
    return printable.translate({ord("\t"): "\\t", ord("\n"): "\\n", ord("\r"): "\\r"})


def show(text: str) -> None:
    tqdm.write(text, file=sys.stdout, end="")
    sys.stdout.flush()
