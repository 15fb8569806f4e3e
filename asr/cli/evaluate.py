"""Measure a model's word error rate on a corpus."""

import json
from pathlib import Path

from asr.cli.options import CORPUS_HELP, Parser, add_data_dir, add_recogniser, open_pipeline
from asr.corpora.load import load_corpus
from asr.errors import InputError, UsageError
from asr.evaluation.corpus import evaluate, write_hypotheses
from asr.evaluation.scores import score
from asr.files import read_lines
from asr.text.normalise import normaliser_name


def run(arguments: list[str]) -> int:
    parser = Parser("asr evaluate", __doc__)
    parser.add_argument("corpus", metavar="CORPUS", help=CORPUS_HELP)
    add_data_dir(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    parser.add_argument(
        "--hypotheses", type=Path, metavar="FILE", help="write what was heard in each clip"
    )
    add_recogniser(parser)
    args = parser.parse_args(arguments)
    if args.hypotheses and args.hypotheses.is_file():
        first = next(read_lines(args.hypotheses, errors="replace"), None)
        if first is not None and '"pred_text"' not in first:
            raise UsageError(
                f"--hypotheses would overwrite {args.hypotheses}, which holds other data"
            )
    if args.hypotheses and args.hypotheses.is_dir():
        raise UsageError(f"--hypotheses names a file, and {args.hypotheses} is a folder")

    pipeline = open_pipeline(args)
    utterances = load_corpus(args.corpus, Path(args.data_dir))
    if not (scored := evaluate(pipeline, utterances)):
        raise InputError(f"{args.corpus}: none of its clips can be read")
    result = score([each.counts for each in scored])
    counts, (low, high) = result.counts, result.wer_interval
    if args.json:
        fields = ("wer", "cer", "substitutions", "deletions", "insertions", "words")
        facts = {name: getattr(counts, name) for name in fields} | {
            "utterances": result.utterances,
            "wer_interval": [low, high],
            "model": pipeline.folder.name,
            "decoder": pipeline.decoder,
            "engine": pipeline.engine,
            "normaliser": normaliser_name(pipeline.folder.language),
        }
        print(json.dumps(facts))
    else:
        print(f"WER {counts.wer:.2%} (95% interval {low:.2%} to {high:.2%}), CER {counts.cer:.2%}")
        print(
            f"{counts.substitutions:,} substitutions, {counts.deletions:,} deletions and "
            f"{counts.insertions:,} insertions "
            f"in {counts.words:,} words of {len(scored):,} utterances"
        )
    if args.hypotheses:
        write_hypotheses(scored, args.hypotheses)
    if missing := len(utterances) - len(scored):
        raise InputError(f"the score leaves out {missing} of {len(utterances)} clips, named above")
    return 0
