"""Measure a model's word error rate on a corpus, or compare two models."""

import json
from pathlib import Path
from typing import Any

from asr.cli.options import (
    CORPUS_HELP,
    Parser,
    add_data_dir,
    add_decoding,
    add_overwrite,
    open_recognizer,
    require_free,
)
from asr.corpora.load import load_corpus
from asr.errors import InputError, UsageError
from asr.evaluation.corpus import Scored, evaluate, write_hypotheses
from asr.evaluation.report import write_report
from asr.evaluation.scores import difference, score
from asr.inference.recognizer import Recognizer
from asr.text.normalise import normaliser_name


def run(arguments: list[str]) -> int:
    parser = Parser("asr evaluate", __doc__)
    add = parser.add_argument
    add("corpus", metavar="CORPUS", help=CORPUS_HELP)
    add_data_dir(parser)
    add("--json", action="store_true", help="print the scores as one JSON object")
    add("--hypotheses", type=Path, metavar="FILE", help="write what was heard in each clip")
    add("--report", type=Path, metavar="FILE.html", help="write a page about the errors")
    add_overwrite(parser, "those two files")
    add("--model", type=Path, action="append", metavar="DIR", help="default: bundled; two compare")
    add_decoding(parser)
    args = parser.parse_args(arguments)
    if len(models := args.model or [None]) > 2:
        raise UsageError("give --model once, or twice to compare two models")
    for output in (args.hypotheses, args.report):
        require_free(output, args.overwrite)
    files = [Path(path).resolve() for path in (args.corpus, args.report, args.hypotheses) if path]
    if len(set(files)) < len(files):
        raise UsageError("the corpus, --report and --hypotheses must be different files")

    recognizer, *others = (open_recognizer(model, args) for model in models)
    if len({normaliser_name(each.folder.language) for each in (recognizer, *others)}) > 1:
        raise UsageError(
            "the two models normalise text differently, so their scores do not compare"
        )
    utterances = load_corpus(args.corpus, Path(args.data_dir))
    if not (scored := evaluate(recognizer, utterances)):
        raise InputError(f"{args.corpus}: none of its clips can be read")
    facts = _facts(recognizer, scored)
    lines = _lines(facts)
    for other in others:
        facts["second"] = _comparison(scored, other)
        lines = [f"{facts['model']}:", *lines, *_comparison_lines(facts["model"], facts["second"])]
    try:
        print(json.dumps(facts) if args.json else "\n".join(lines), flush=True)
    finally:  # a closed pipe must not cost the files
        if args.hypotheses:
            write_hypotheses(scored, args.hypotheses)
        if args.report:
            title = f"{facts['model']} on {Path(args.corpus).name}, {facts['decoder']} search"
            write_report(scored, title, lines, args.report)
    if missing := len(utterances) - len(scored):
        raise InputError(f"the score leaves out {missing} of {len(utterances)} clips, named above")
    return 0


def _facts(recognizer: Recognizer, scored: list[Scored]) -> dict[str, Any]:
    result = score([each.counts for each in scored])
    fields = ("wer", "cer", "substitutions", "deletions", "insertions", "words")
    return {name: getattr(result.counts, name) for name in fields} | {
        "utterances": result.utterances,
        "wer_interval": result.wer_interval,
        "model": recognizer.folder.name,
        "decoder": recognizer.decoder.name,
        "engine": recognizer.engine_name,
        "normaliser": normaliser_name(recognizer.folder.language),
    }


def _lines(facts: dict[str, Any]) -> list[str]:
    return [
        "WER {wer:.2%} (95% interval {wer_interval[0]:.2%} to {wer_interval[1]:.2%}), "
        "CER {cer:.2%}".format(**facts),
        "{substitutions:,} substitutions, {deletions:,} deletions and {insertions:,} insertions "
        "in {words:,} words of {utterances:,} utterances".format(**facts),
    ]


def _comparison(first: list[Scored], recognizer: Recognizer) -> dict[str, Any]:
    second = evaluate(recognizer, [each.utterance for each in first])
    if len(second) != len(first):
        raise InputError("the corpus changed between the two models' turns")
    change = difference(*([each.counts for each in scored] for scored in (first, second)))
    return _facts(recognizer, second) | {
        "difference": change.wer,
        "difference_interval": change.interval,
        "significant": change.is_real,
    }


def _comparison_lines(first: str, facts: dict[str, Any]) -> list[str]:
    change, (low, high) = facts["difference"], facts["difference_interval"]
    verdict = f"{facts['model'] if change < 0 else first} is significantly better"
    return [
        f"{facts['model']}:",
        *_lines(facts),
        f"Second minus first: {100 * change:+.2f} points of WER (95% interval {100 * low:+.2f} to "
        f"{100 * high:+.2f}): {verdict if facts['significant'] else 'this could be chance'}",
    ]
