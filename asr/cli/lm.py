"""Give a model a language model, tune its beam search, or sample text."""

import argparse
from dataclasses import asdict
from pathlib import Path

from asr.cli import charlm
from asr.cli.options import CORPUS_HELP, Parser, add_data_dir, add_model, add_overwrite, add_threads
from asr.corpora.load import load_corpus
from asr.evaluation.tuning import tune_folder
from asr.folder import LANGUAGE_MODEL, ModelFolder
from asr.lm import build
from asr.lm.install import install, target_folder


def run(arguments: list[str]) -> int:
    parser = Parser("asr lm", __doc__)
    actions = parser.add_subparsers(dest="action", required=True)

    about = "Copy a model, and give the copy an n-gram language model and a lexicon."
    builder = actions.add_parser("build", help=about, description=about)
    builder.add_argument(
        "text",
        nargs="+",
        type=Path,
        metavar="TEXT",
        help="files, folders of .txt files, or one ARPA file",
    )
    add_model(builder)
    builder.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="may be --model itself"
    )
    builder.add_argument(
        "--max-mb", type=float, metavar="N", help=f"prune to this size; default: {build.MAX_MB:g}"
    )
    builder.add_argument(
        "--order", type=int, default=build.ORDER, metavar="N", help="default: %(default)s"
    )
    builder.add_argument(
        "--vocabulary",
        type=int,
        default=build.VOCABULARY,
        metavar="N",
        help="the commonest words are kept; default: %(default)s",
    )
    add_overwrite(builder, "the language model that --out has")

    about = "Choose the beam search's weights on a validation corpus, and save them in the model."
    tuner = actions.add_parser("tune", help=about, description=about)
    tuner.add_argument("corpus", metavar="CORPUS", help=CORPUS_HELP)
    tuner.add_argument("--model", type=Path, required=True, metavar="DIR")
    add_data_dir(tuner)
    add_threads(tuner)

    builder.set_defaults(run=_build)
    tuner.set_defaults(run=_tune)

    about = "Copy a model, and give the copy a character LSTM, to sample from or rescore with."
    charlm.add_train(actions.add_parser("train", help=about, description=about))
    about = "Print text that a model's character LSTM makes up."
    charlm.add_sample(actions.add_parser("sample", help=about, description=about))

    args = parser.parse_args(arguments)
    return int(args.run(args))


def _build(args: argparse.Namespace) -> int:
    source = ModelFolder.open(args.model)
    out = target_folder(source, args.out, LANGUAGE_MODEL, args.overwrite)
    lm = build.build(
        args.text, source.language, order=args.order, vocabulary=args.vocabulary, max_mb=args.max_mb
    )
    install(lm, source, out)
    megabytes = out.file(LANGUAGE_MODEL).stat().st_size / 1e6
    print(f"{out.path}: {lm.description}; {len(lm.ngram.entries):,} n-grams, {megabytes:.2f} MB")
    return 0


def _tune(args: argparse.Namespace) -> int:
    folder = ModelFolder.open(args.model)
    folder.require_writable()
    utterances = load_corpus(args.corpus, Path(args.data_dir))
    tuned = tune_folder(folder, utterances, Path(args.corpus).name, args.threads)
    print(f"WER {tuned.wer_before:.1%} -> {tuned.wer:.1%} on {tuned.clips:,} clips")
    weights = asdict(tuned.weights)
    if tuned.wer_rescored is None:
        del weights["rescore_weight"]
    else:
        print(f"WER {tuned.wer_rescored:.1%} with --rescore")
    print(", ".join(f"{name} {value:g}" for name, value in weights.items()))
    return 0
