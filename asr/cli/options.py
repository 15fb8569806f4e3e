"""The flags that several commands share."""

import argparse
import logging
from pathlib import Path
from typing import Any, NoReturn

from asr import paths
from asr.errors import UsageError
from asr.folder import ModelFolder
from asr.inference.engines import ENGINES
from asr.inference.pipeline import DECODERS, Pipeline

CORPUS_HELP = "a LibriSpeech subset's name, a folder, a JSONL manifest, or a CSV or TSV table"

log = logging.getLogger(__name__)


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None, **options: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(prog=prog, description=description, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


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


def open_pipeline(model: Path | None, args: argparse.Namespace) -> Pipeline:
    pipeline = Pipeline(
        ModelFolder.open(model),
        decoder=args.decoder,
        engine=args.engine,
        threads=args.threads,
        hotwords=args.hotword,
        rescore=args.rescore,
    )
    if pipeline.engine == "torch" or args.rescore:
        import torch

        torch.set_num_threads(1)  # the pipeline's own threads share out the cores
    log.info("Model: %s (%s search, %s)", pipeline.folder.name, pipeline.decoder, pipeline.engine)
    return pipeline
