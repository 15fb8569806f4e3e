"""The flags that several commands share."""

import argparse
import logging
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NoReturn

from asr import paths
from asr.errors import UsageError
from asr.folder import ModelFolder
from asr.inference.engines import ENGINES
from asr.inference.recognizer import DECODERS, Recognizer

CORPUS_HELP = "a LibriSpeech subset's name, a folder, a JSONL manifest, or a CSV or TSV table"

log = logging.getLogger(__name__)


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None, **options: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(prog=prog, description=description, allow_abbrev=False, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.refuse_repeats(args)
        return super().parse_known_args(args, namespace)

    def parse_known_intermixed_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.refuse_repeats(args)
        return super().parse_known_intermixed_args(args, namespace)

    def refuse_repeats(self, arguments: Sequence[str]) -> None:
        single = (each for each in self._actions if not isinstance(each, argparse._AppendAction))
        refuse_repeats(arguments, [flag for each in single for flag in each.option_strings])

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def refuse_repeats(arguments: Sequence[str], flags: Collection[str]) -> None:
    """argparse would keep the last value, and drop the others without a word."""
    given = Counter(argument.partition("=")[0] for argument in takewhile("--".__ne__, arguments))
    for flag, times in given.items():
        if times > 1 and flag in flags:
            raise UsageError(f"{flag} is given {times} times; give it once")


def add_overwrite(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--overwrite", action="store_true", help=f"replace {what}")


def require_free(path: Path | None, overwrite: bool) -> None:
    if path and path.is_dir():
        raise UsageError(f"{path} is a folder; name a file")
    if path and path.is_file() and path.stat().st_size and not overwrite:
        raise UsageError(f"{path} exists; --overwrite replaces it")


def add_track(parser: argparse.ArgumentParser) -> None:
    def number(text: str) -> int:
        if int(text) < 1:
            raise argparse.ArgumentTypeError("tracks are counted from 1")
        return int(text)

    about = "the sound track; default: one in the model's language, else the file's default"
    parser.add_argument("--track", type=number, metavar="N", help=about)


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir", metavar="DIR", default=str(paths.DATA), help="where subsets are kept by name"
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="DIR", help="default: the bundled model")


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, metavar="N", help="default: one for each core")


def picture_file(name: str) -> Path:
    if Path(name).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError(f"{name} must end in .png, .svg or .pdf")
    return Path(name)


def add_decoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--decoder", choices=DECODERS, help="default: beam, given a language model")
    parser.add_argument(
        "--hotword",
        action="append",
        default=[],
        metavar="PHRASE",
        help="make it likelier; may be repeated",
    )
    parser.add_argument(
        "--rescore", action="store_true", help="let the model's character LSTM pick among the best"
    )
    parser.add_argument("--engine", choices=ENGINES, help="default: onnx; torch can use a GPU")
    add_threads(parser)


def open_recognizer(model: Path | None, args: argparse.Namespace) -> Recognizer:
    recognizer = Recognizer(
        ModelFolder.open(model),
        decoder=args.decoder,
        engine=args.engine,
        threads=args.threads,
        hotwords=args.hotword,
        rescore=args.rescore,
    )
    log.info(
        "Model: %s (%s search, %s)",
        recognizer.folder.name,
        recognizer.decoder.name,
        recognizer.engine_name,
    )
    return recognizer
