"""Give a model a language model, tune its search, teach it punctuation, or sample text."""

import argparse
from pathlib import Path

from asr.cli import charlm
from asr.cli.options import CORPUS_HELP, Parser, add_copy, add_data_dir, add_threads
from asr.corpora.load import load_corpus
from asr.errors import UsageError
from asr.evaluation.tuning import tune_folder
from asr.folder import LANGUAGE_MODEL, PUNCTUATION, ModelFolder
from asr.lm import build
from asr.lm.install import copy_model, install, target_folder
from asr.lm.store import LanguageModel

ADDED_SHARE = 0.3  # of a text that is added to a model's own, which then loses little elsewhere


def run(arguments: list[str]) -> int:
    parser = Parser("asr lm", __doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    ours = (("build", _add_build), ("tune", _add_tune), ("punctuation", _add_punctuation))
    for name, add_flags in (*ours, *charlm.ACTIONS):
        add_flags(actions.add_parser(name, help=add_flags.__doc__, description=add_flags.__doc__))
    args = parser.parse_args(arguments)
    return int(args.run(args))


def _add_build(parser: Parser) -> None:
    """Copy a model, and give the copy an n-gram language model and a lexicon."""
    add = parser.add_argument
    add("text", nargs="+", type=Path, metavar="TEXT", help="files, folders, or one ARPA file")
    add_copy(parser, "language model")
    add("--max-mb", type=float, metavar="N", help=f"prune to this size; default: {build.MAX_MB:g}")
    parser.add_number("--order", build.ORDER)
    parser.add_number("--vocabulary", build.VOCABULARY, "the commonest words are kept")
    add("--add", action="store_true", help="mix the text into the model's own language model")
    mixing = parser.add_mutually_exclusive_group().add_argument
    mixing(
        "--shares", nargs="+", type=float, metavar="X", help="mix a model of each TEXT like this"
    )
    mixing(
        "--val", nargs="+", type=Path, metavar="FILE", help="or choose shares to fit these texts"
    )
    parser.set_defaults(run=_build)


def _add_tune(parser: Parser) -> None:
    """Choose the beam search's weights on validation clips, and save them in the model."""
    parser.add_argument("corpus", nargs="+", metavar="CORPUS", help=CORPUS_HELP)
    parser.add_argument("--model", type=Path, required=True, metavar="DIR")
    add_data_dir(parser)
    add_threads(parser)
    parser.set_defaults(run=_tune)


def _add_punctuation(parser: Parser) -> None:
    """Copy a model, and teach the copy punctuation and capitals from written text."""
    parser.add_argument("text", nargs="+", type=Path, metavar="TEXT", help="files or folders")
    add_copy(parser, "punctuation model")
    parser.add_argument("--max-steps", type=int, metavar="N", help="default: by the text's length")
    parser.add_number("--seed", 0)
    parser.set_defaults(run=_punctuation)


def _build(args: argparse.Namespace) -> int:
    source = ModelFolder.open(args.model)
    out = target_folder(source, args.out, LANGUAGE_MODEL, args.overwrite)
    size = {"order": args.order, "vocabulary": args.vocabulary, "max_mb": args.max_mb}
    if args.add or args.shares or args.val:
        lm = build.build_mixture(
            [[path] for path in args.text] if args.shares or args.val else [args.text],
            source.language,
            base=LanguageModel.load(source.file(LANGUAGE_MODEL)) if args.add else None,
            shares=args.shares or ([] if args.val else [ADDED_SHARE]),
            validation=args.val or [],
            **size,
        )
    else:
        lm = build.build(args.text, source.language, **size)
    install(lm, source, out)
    megabytes = out.file(LANGUAGE_MODEL).stat().st_size / 1e6
    print(f"{out.path}: {lm.description}; {len(lm.ngram.entries):,} n-grams, {megabytes:.2f} MB")
    return 0


def _tune(args: argparse.Namespace) -> int:
    folder = ModelFolder.open(args.model)
    folder.require_writable()
    utterances = [clip for name in args.corpus for clip in load_corpus(name, Path(args.data_dir))]
    tuned = tune_folder(
        folder, utterances, ", ".join(Path(name).name for name in args.corpus), args.threads
    )
    print(f"WER {tuned.wer_before:.1%} -> {tuned.wer:.1%} on {tuned.clips:,} clips")
    names = ["lm_weight", "word_bonus", "blank_penalty"]
    if tuned.wer_rescored is not None:
        names.append("rescore_weight")
        print(f"WER {tuned.wer_rescored:.1%} with --rescore")
    print(", ".join(f"{name} {getattr(tuned.weights, name):g}" for name in names))
    return 0


def _punctuation(args: argparse.Namespace) -> int:
    if (args.max_steps is not None and args.max_steps < 1) or args.seed < 0:
        raise UsageError("--max-steps must be at least 1, and --seed at least 0")
    source = ModelFolder.open(args.model)
    out = target_folder(source, args.out, PUNCTUATION, args.overwrite)
    from asr.training.punctuation import train_tagger

    description = train_tagger(
        args.text, source.language, out.path / PUNCTUATION, args.max_steps, args.seed
    )
    copy_model(source, out)
    out.write_card_section("Punctuation", f"It is {description}.")
    out.write_config()
    print(f"{out.path}: {description}")
    return 0
