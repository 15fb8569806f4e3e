"""Run benchmarks, by default all. Some need the peers: pip install -e ".[peers]"."""

import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np

from asr.cli.options import CORPUS_HELP, Parser, add_data_dir, add_model, picture_file
from asr.corpora.load import load_corpus
from asr.errors import InputError, UsageError
from asr.folder import ModelFolder
from asr.parallel import usable_cores
from benchmarks.common import Setup, joined_examples

BENCHMARKS = {
    "step": "training.step",
    "scale": "training.scale",
    "encoders": "encoders.cost",
    "guesser": "search.g2p",
    "flashlight": "flashlight.compare",
    "hotwords": "search.hotwords",
    "confidence": "search.confidence",
    "times": "search.times",
    "int8": "accuracy.int8",
    "joined": "accuracy.joined",
    "degraded": "accuracy.degraded",
    "punctuation": "writing.text",
    "writing": "writing.speech",
    "calls": "writing.calls",
    "live": "live.accuracy",
    "delay": "live.beside_sphinx",
    "streams": "live.load",
    "orders": "commands.orders",
    "digits": "commands.digits",
    "triggers": "commands.triggers",
    "startup": "speed.startup",
    "length": "speed.length",
    "peers": "speed.peers",
    "serve": "serving.load",
}


def main() -> int:
    parser = Parser("python scripts/benchmark.py", __doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--corpus", help=f"{CORPUS_HELP}; by default the examples, joined")
    parser.add_argument("--clips", type=int, metavar="N", help="use a seeded sample of the corpus")
    parser.add_argument("--threads", type=int, default=usable_cores(), metavar="N")
    parser.add_argument("--noise", type=Path, metavar="DIR", help="noise recordings, to add")
    parser.add_argument("--rooms", type=Path, metavar="DIR", help="impulse responses, for degraded")
    parser.add_argument("--data", type=Path, help="for punctuation, orders, digits and triggers")
    parser.add_argument("--picture", type=picture_file, metavar="FILE.png", help="for encoders")
    add_model(parser)
    add_data_dir(parser)
    try:
        args = parser.parse_args()
        if unknown := set(args.names) - set(BENCHMARKS):
            parser.error(f"there is no benchmark called {unknown.pop()}")
        joined = tempfile.TemporaryDirectory()
        clips = (
            load_corpus(args.corpus, Path(args.data_dir))
            if args.corpus
            else joined_examples(Path(joined.name))
        )
        chosen = sorted(np.random.default_rng(0).permutation(len(clips))[: args.clips])
        clips = [clips[index].measured() for index in chosen]
        folder = ModelFolder.open(args.model)
    except (InputError, UsageError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1

    for name in args.names or BENCHMARKS:
        module, function = BENCHMARKS[name].split(".")
        with tempfile.TemporaryDirectory() as scratch:
            setup = Setup(
                folder,
                clips,
                args.threads,
                Path(scratch),
                args.noise,
                args.rooms,
                args.data,
                args.picture,
            )
            print(f"\n== {name}: {len(clips)} clips, {setup.seconds:.0f} s, {args.threads} threads")
            try:
                getattr(importlib.import_module(f"benchmarks.{module}"), function)(setup)
            except ModuleNotFoundError as error:
                print(f'skipped: {error.name} is missing; pip install -e ".[peers]"')
            except UsageError as error:
                print(f"skipped: {error}")
            sys.stdout.flush()
    return 0
