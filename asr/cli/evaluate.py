"""Measure a model's word error rate on corpora, or compare models."""

import json
from itertools import chain
from pathlib import Path
from typing import Any

from asr.cli.options import (
    CORPUS_HELP,
    Parser,
    add_data_dir,
    add_decoding,
    add_normaliser,
    add_overwrite,
    open_recognizer,
    require_free,
)
from asr.corpora.load import load_corpus
from asr.corpora.utterance import Utterance
from asr.errors import InputError, UsageError
from asr.evaluation.corpus import evaluate
from asr.evaluation.hypotheses import write_hypotheses
from asr.evaluation.report import write_report
from asr.evaluation.scores import Scored, choose_normaliser
from asr.evaluation.summary import as_lines, as_object, summarise
from asr.inference.recognizer import Recognizer
from asr.text.normalise import normaliser_name


def run(arguments: list[str]) -> int:
    parser = Parser("asr evaluate", __doc__)
    add = parser.add_argument
    add("corpora", nargs="+", metavar="CORPUS", help=CORPUS_HELP)
    add_data_dir(parser)
    add("--json", action="store_true", help="print the scores as one JSON object for each corpus")
    add("--hypotheses", type=Path, metavar="FILE", help="write what was heard in each clip")
    add("--report", type=Path, metavar="FILE.html", help="write a page about the errors")
    add_overwrite(parser, "those two files")
    add(
        "--model",
        type=Path,
        action="append",
        metavar="DIR",
        help="default: bundled; several are compared",
    )
    add_normaliser(parser)
    add_decoding(parser)
    parser.set_defaults(plain=True)  # errors are counted in spoken words
    args = parser.parse_intermixed_args(arguments)
    models = args.model or [None]
    kept = [_numbered(args.hypotheses, n) for n in range(1, len(models) + 1) if args.hypotheses]
    for output in (*kept, args.report):
        require_free(output, args.overwrite)
    files = [Path(path).resolve() for path in (*args.corpora, args.report, *kept) if path]
    if len(set(files)) < len(files):
        raise UsageError("the corpora, --report and --hypotheses must be different files")

    recognizers = [open_recognizer(model, args) for model in models]
    if len({normaliser_name(each.folder.language) for each in recognizers}) > 1:
        raise UsageError("the models normalise text differently, so their scores do not compare")
    corpora = {name: load_corpus(name, Path(args.data_dir)) for name in args.corpora}
    results = {
        name: _evaluate(recognizers, name, clips, args.normaliser)
        for name, clips in corpora.items()
    }
    about = [_about(each, args.normaliser) for each in recognizers]
    rows = [
        summarise(systems, [each | {"corpus": name} for each in about])
        for name, systems in results.items()
    ]
    lines = as_lines(rows)
    by_model = [list(chain.from_iterable(parts)) for parts in zip(*results.values(), strict=True)]
    try:
        print(
            *([json.dumps(as_object(each)) for each in rows] if args.json else lines),
            sep="\n",
            flush=True,
        )
    finally:  # a closed pipe must not cost the files
        for path, scored in zip(kept, by_model, strict=False):
            write_hypotheses(scored, path)
        if args.report:
            names = ", ".join(Path(name).name for name in corpora)
            title = f"{about[0]['model']} on {names}, {about[0]['decoder']} search"
            write_report(by_model[0], title, lines, args.report)
    if missing := (total := sum(map(len, corpora.values()))) - len(by_model[0]):
        raise InputError(f"the score leaves out {missing} of {total} clips, named above")
    return 0


def _numbered(path: Path, number: int) -> Path:
    return path if number == 1 else path.with_suffix(f".{number}{path.suffix}")


def _evaluate(
    recognizers: list[Recognizer], name: str, clips: list[Utterance], normaliser: str
) -> list[list[Scored]]:
    if not (first := evaluate(recognizers[0], clips, normaliser)):
        raise InputError(f"{name}: none of its clips can be read")
    others = [evaluate(each, [s.utterance for s in first], normaliser) for each in recognizers[1:]]
    if any(len(scored) != len(first) for scored in others):
        raise InputError(f"{name} changed between the models' turns")
    return [first, *others]


def _about(recognizer: Recognizer, normaliser: str) -> dict[str, Any]:
    return {
        "model": recognizer.folder.name,
        "decoder": recognizer.decoder.name,
        "engine": recognizer.engine_name,
        "normaliser": choose_normaliser(normaliser, recognizer.folder.language)[0],
    }
