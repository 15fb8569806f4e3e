"""The flags that several commands share."""

import argparse
import logging
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, NoReturn

from asr import paths
from asr.audio import Channels, checked_rate, read_channels, read_raw
from asr.errors import UsageError
from asr.folder import ModelFolder
from asr.inference.channels import MODES
from asr.inference.engines import ENGINES
from asr.inference.recognizer import DECODERS, Recognizer
from asr.media import STDIN

CORPUS_HELP = "a LibriSpeech subset's name, a folder, a JSONL manifest, or a CSV or TSV table"

log = logging.getLogger(__name__)


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None, **options: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(prog=prog, description=description, allow_abbrev=False, **options)

    def add_number(self, flag: str, default: float, about: str = "") -> None:
        about = f"{about}; default: {default:g}".removeprefix("; ")
        self.add_argument(flag, type=type(default), default=default, metavar="N", help=about)

    def add_repeatable(self, flag: str, metavar: str, about: str) -> None:
        about += "; may be repeated"
        self.add_argument(flag, action="append", default=[], metavar=metavar, help=about)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.refuse_repeats(sys.argv[1:] if args is None else args)
        return super().parse_known_args(args, namespace)

    def parse_known_intermixed_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.refuse_repeats(sys.argv[1:] if args is None else args)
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


def add_overwrite(parser: Parser, what: str) -> None:
    parser.add_argument("--overwrite", action="store_true", help=f"replace {what}")


def require_free(path: Path | None, overwrite: bool) -> None:
    if path and path.is_dir():
        raise UsageError(f"{path} is a folder; name a file")
    if path and path.is_file() and path.stat().st_size and not overwrite:
        raise UsageError(f"{path} exists; --overwrite replaces it")


def add_track(parser: Parser) -> None:
    about = "the sound track; default: one in the model's language, else the file's default"
    parser.add_argument("--track", type=int, choices=range(1, 100), metavar="N", help=about)


def add_data_dir(parser: Parser) -> None:
    parser.add_argument(
        "--data-dir", metavar="DIR", default=str(paths.DATA), help="where subsets are kept by name"
    )


def add_model(parser: Parser) -> None:
    parser.add_argument(
        "--model", type=Path, metavar="DIR", help="a folder, bundled (default) or accurate"
    )


def add_copy(parser: Parser, replaced: str) -> None:
    """For commands that write a changed copy of a model."""
    add_model(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="may be --model too")
    add_overwrite(parser, f"the {replaced} that --out has")


def add_threads(parser: Parser) -> None:
    parser.add_argument("--threads", type=int, metavar="N", help="default: one for each core")


def picture_file(name: str) -> Path:
    if Path(name).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError(f"{name} must end in .png, .svg or .pdf")
    return Path(name)


def add_decoding(parser: Parser) -> None:
    parser.add_argument("--decoder", choices=DECODERS, help="default: beam, given a language model")
    parser.add_repeatable("--hotword", "PHRASE", "make it likelier")
    about = "hear only its sentences: phrases, one a line, or JSGF"
    parser.add_argument("--grammar", type=Path, metavar="FILE", help=about)
    about = "let the model's character LSTM pick among the best texts"
    parser.add_argument("--rescore", action="store_true", help=about)
    parser.add_argument("--engine", choices=ENGINES, help="default: onnx; torch can use a GPU")
    add_threads(parser)


def add_normaliser(parser: Parser) -> None:
    about = "whisper makes scores compare with those that are published with it; default: asr"
    parser.add_argument(
        "--normaliser", "--normalizer", choices=("asr", "whisper"), default="asr", help=about
    )


def add_plain(parser: Parser) -> None:
    about = "the spoken words in lower case, with no punctuation or digits"
    parser.add_argument("--plain", action="store_true", help=about)


def add_raw(parser: Parser) -> None:
    about = "the audio is headerless 16-bit little-endian mono, at this many hertz"
    parser.add_argument("--raw", type=int, metavar="RATE", help=about)


def reader(args: argparse.Namespace, language: str) -> Callable[[str], Iterator[Channels]]:
    """What reads each input, by --raw and --track."""
    if STDIN in args.audio and sys.stdin.isatty():
        raise UsageError("- reads audio from a pipe, but standard input is a terminal")
    if args.raw is None:
        return partial(read_channels, track=args.track or language)
    if args.track:
        raise UsageError("raw sound has no tracks")
    return partial(read_raw, sample_rate=checked_rate(args.raw))


def add_channels(parser: Parser) -> None:
    about = "transcribe them together or apart; default: auto, which splits a call"
    parser.add_argument("--channels", choices=MODES, default="auto", help=about)


def open_recognizer(model: Path | None, args: argparse.Namespace) -> Recognizer:
    recognizer = Recognizer(
        ModelFolder.open(model),
        decoder=args.decoder,
        engine=args.engine,
        threads=args.threads,
        hotwords=args.hotword,
        rescore=args.rescore,
        plain=args.plain,
        grammar=args.grammar,
    )
    log.info(
        "Model: %s (%s search, %s)",
        recognizer.folder.name,
        recognizer.decoder.name,
        recognizer.engine_name,
    )
    return recognizer
