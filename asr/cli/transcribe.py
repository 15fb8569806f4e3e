"""Turn audio or video into text."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from asr.audio import STDIN, Samples, read_live
from asr.cli.options import Parser, add_decoding, add_model, open_pipeline
from asr.errors import InputError, UsageError
from asr.files import write_text
from asr.inference.batch import Input, find_inputs, output_names, transcribe_all
from asr.inference.formats import FORMATS, SUBTITLES, render
from asr.inference.pipeline import Clock, Pipeline
from asr.transcript import Transcript

log = logging.getLogger(__name__)


def run(arguments: list[str]) -> int:
    parser = Parser("asr transcribe", __doc__)
    parser.add_argument(
        "audio", nargs="+", metavar="AUDIO", help="a file, a folder, or - for a pipe"
    )
    parser.add_argument("--format", choices=FORMATS, default="txt", help="default: txt")
    parser.add_argument(
        "--output-dir", type=Path, metavar="DIR", help="write a file for each input"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace files in --output-dir")
    add_model(parser)
    add_decoding(parser)
    args = parser.parse_intermixed_args(arguments)

    one_file = len(args.audio) == 1 and not os.path.isdir(args.audio[0])
    if args.format in SUBTITLES and not one_file and not args.output_dir:
        raise UsageError(f"--format {args.format} needs --output-dir for more than one file")
    if args.overwrite and not args.output_dir:
        raise UsageError("--overwrite needs --output-dir")
    if STDIN in args.audio and sys.stdin.isatty():
        raise UsageError("- reads audio from a pipe, but standard input is a terminal")
    pipeline = open_pipeline(args.model, args)
    if args.audio == [STDIN] and not args.output_dir:
        return _live(pipeline, args.format)

    failures: list[InputError] = []

    def fail(error: InputError) -> None:
        log.error("%s", error)
        failures.append(error)

    inputs: list[Input] = []
    for argument in args.audio:
        try:
            inputs += find_inputs(argument)
        except InputError as error:
            fail(error)

    jobs: list[tuple[str, Path | None]] = [(each.path, None) for each in inputs]
    if args.output_dir:
        args.output_dir.mkdir(parents=True, exist_ok=True)
        inputs, jobs = list({os.path.abspath(each.path): each for each in inputs}.values()), []
        for each, name in zip(inputs, output_names(inputs, f".{args.format}"), strict=True):
            if (target := args.output_dir / name).exists() and not args.overwrite:
                fail(InputError(f"{each.path}: {target} exists; --overwrite replaces it"))
            else:
                jobs.append((each.path, target))

    with closing(transcribe_all(pipeline, [path for path, _ in jobs])) as results:
        for (path, output), result in zip(jobs, results, strict=True):
            if isinstance(result, InputError):
                fail(result)
            elif output:
                try:
                    write_text(output, render(result, path, args.format))
                except InputError as error:
                    fail(error)
            else:
                label = f"{_one_cell(path)}\t" if args.format == "txt" and not one_file else ""
                _print(label + render(result, path, args.format))
    return 1 if failures else 0


def _live(pipeline: Pipeline, format: str) -> int:
    """Prints each phrase as it ends. Ctrl-C ends the audio, so the last words are not lost."""
    status = 0

    def until_interrupted() -> Iterator[Samples]:
        nonlocal status
        try:
            yield from read_live()
        except KeyboardInterrupt:
            status = 128 + signal.SIGINT

    clock = Clock(until_interrupted())
    segments = pipeline.stream(clock, live=True)
    if format == "json":
        _print(render(Transcript(tuple(segments), clock.seconds), STDIN, format))
    else:
        for text in (
            (f"{s.text}\n" for s in segments) if format == "txt" else SUBTITLES[format](segments)
        ):
            _print(text)
    return status


def _one_cell(path: str) -> str:
    """A tab or a line break in a file's name must not make a new column or row."""
    printable = path.encode(errors="backslashreplace").decode()
    return printable.translate({ord("\t"): "\\t", ord("\n"): "\\n", ord("\r"): "\\r"})


def _print(text: str) -> None:
    tqdm.write(text, file=sys.stdout, end="")
    sys.stdout.flush()
