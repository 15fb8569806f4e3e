"""Score any recogniser's hypotheses, or compare several on the same clips. No audio is needed."""

import json
from pathlib import Path

from asr.cli.options import Parser, add_normaliser, add_overwrite, require_free
from asr.errors import InputError, UsageError
from asr.evaluation.hypotheses import on_the_same_clips, read_hypotheses
from asr.evaluation.report import write_report
from asr.evaluation.scores import choose_normaliser
from asr.evaluation.summary import as_lines, as_object, summarise


def run(arguments: list[str]) -> int:
    parser = Parser("asr score", __doc__)
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        type=Path,
        metavar="HYPOTHESES",
        help="JSON lines with text and pred_text",
    )
    add("--json", action="store_true", help="print the scores as one JSON object")
    add(
        "--report", type=Path, metavar="FILE.html", help="write a page about the first one's errors"
    )
    add_overwrite(parser, "that file")
    add("--language", default="en", metavar="CODE", help="of the normaliser; default: en")
    add_normaliser(parser)
    args = parser.parse_intermixed_args(arguments)
    require_free(args.report, args.overwrite)
    if args.report and args.report.resolve() in [path.resolve() for path in args.files]:
        raise UsageError("--report must not be one of the hypotheses")

    name, normaliser = choose_normaliser(args.normaliser, args.language)
    names = list(map(str, args.files))
    systems, missing = on_the_same_clips(
        [read_hypotheses(p, normaliser) for p in args.files], names
    )
    rows = summarise(systems, [{"model": each, "normaliser": name} for each in names])
    lines = as_lines([rows])
    try:
        print(json.dumps(as_object(rows)) if args.json else "\n".join(lines), flush=True)
    finally:  # a closed pipe must not cost the report
        if args.report:
            write_report(systems[0], args.files[0].name, lines, args.report)
    if missing:
        raise InputError(
            f"the scores leave out {missing} of {missing + len(systems[0])} clips, named above"
        )
    return 0
