"""Turn audio or video into text."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from threading import Event

from tqdm import tqdm

from asr.audio import read_live
from asr.cli.batch import Input, find_inputs, output_names, transcribe_all
from asr.cli.options import (
    Parser,
    add_decoding,
    add_model,
    add_overwrite,
    add_track,
    open_recognizer,
)
from asr.errors import InputError, UsageError
from asr.files import write_text
from asr.inference.recognizer import Recognizer
from asr.media import STDIN, TrackChoice
from asr.output.formats import FORMATS, SUBTITLES, render
from asr.transcript import Segment, Transcript

log = logging.getLogger(__name__)


def run(arguments: list[str]) -> int:
    parser = Parser("asr transcribe", __doc__)
    add = parser.add_argument
    add("audio", nargs="+", metavar="AUDIO", help="a file, a folder, or - for a pipe")
    add("--format", choices=FORMATS, action="append", help="default: txt; may be repeated")
    add("--output-dir", type=Path, metavar="DIR", help="write a file for each input")
    add_overwrite(parser, "files in --output-dir")
    add_track(parser)
    add_model(parser)
    add_decoding(parser)
    args = parser.parse_intermixed_args(arguments)

    format, *_ = formats = list(dict.fromkeys(args.format or ["txt"]))
    if len(formats) > 1 and not args.output_dir:
        raise UsageError("more than one --format needs --output-dir")
    one_file = len(args.audio) == 1 and not os.path.isdir(args.audio[0])
    if format in SUBTITLES and not one_file and not args.output_dir:
        raise UsageError(f"--format {format} needs --output-dir for more than one file")
    if args.overwrite and not args.output_dir:
        raise UsageError("--overwrite needs --output-dir")
    if STDIN in args.audio and sys.stdin.isatty():
        raise UsageError("- reads audio from a pipe, but standard input is a terminal")
    recognizer = open_recognizer(args.model, args)
    track = args.track or recognizer.folder.language
    if args.audio == [STDIN] and not args.output_dir:
        return _live(recognizer, format, track)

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

    jobs: list[tuple[str, dict[str, Path]]] = [(each.path, {}) for each in inputs]
    if args.output_dir:
        args.output_dir.mkdir(parents=True, exist_ok=True)
        inputs, jobs = list({os.path.abspath(each.path): each for each in inputs}.values()), []
        names = {kind: output_names(inputs, f".{kind}") for kind in formats}
        for index, each in enumerate(inputs):
            outputs = {kind: args.output_dir / names[kind][index] for kind in formats}
            for kind, target in list(outputs.items()):
                if target.exists() and not args.overwrite:
                    fail(InputError(f"{each.path}: {target} exists; --overwrite replaces it"))
                    del outputs[kind]
            if outputs:
                jobs.append((each.path, outputs))

    with closing(transcribe_all(recognizer, [path for path, _ in jobs], track)) as results:
        for (path, outputs), result in zip(jobs, results, strict=True):
            if isinstance(result, InputError):
                fail(result)
            elif outputs:
                try:
                    for kind, target in outputs.items():
                        write_text(target, render(result, path, kind))
                except InputError as error:
                    fail(error)
            else:
                label = f"{_one_cell(path)}\t" if format == "txt" and not one_file else ""
                _print(label + render(result, path, format))
    return 1 if failures else 0


def _live(recognizer: Recognizer, format: str, track: TrackChoice) -> int:
    """Prints each phrase as it ends. Ctrl-C ends the audio, so the last words are not lost."""
    stream, stop = recognizer.live_stream(), Event()

    def interrupt(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second one stops at once

    def spoken() -> Iterator[Segment]:
        for block in read_live(track, stop):
            yield from stream.feed(block)
        yield from stream.finish()

    signal.signal(signal.SIGINT, interrupt)
    segments = spoken()
    if format == "json":
        _print(render(Transcript(tuple(segments), stream.seconds), STDIN, format))
    else:
        lines = (f"{segment.text}\n" for segment in segments)
        for text in lines if format == "txt" else SUBTITLES[format](segments):
            _print(text)
    return 128 + signal.SIGINT if stop.is_set() else 0


def _one_cell(path: str) -> str:
    """A tab or a line break in a file's name must not make a new column or row."""
    printable = path.encode(errors="backslashreplace").decode()
    return printable.translate({ord("\t"): "\\t", ord("\n"): "\\n", ord("\r"): "\\r"})


def _print(text: str) -> None:
    tqdm.write(text, file=sys.stdout, end="")
    sys.stdout.flush()
