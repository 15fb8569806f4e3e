"""Find where words or phrases are said, in recordings or live."""

import logging
from contextlib import closing
from dataclasses import asdict

from asr.cli.batch import find_inputs, one_cell, process_all, show
from asr.cli.live import Interruptible
from asr.cli.options import Parser, add_model, add_raw, add_threads, add_track, reader
from asr.errors import InputError
from asr.inference.spotter import Scan, Spotter
from asr.media import STDIN
from asr.output.formats import json_line
from asr.transcript import Detection

log = logging.getLogger(__name__)


def run(arguments: list[str]) -> int:
    parser = Parser("asr spot", __doc__)
    add = parser.add_argument
    add("audio", nargs="+", metavar="AUDIO", help="a file, a folder, or - for a pipe")
    about = "quote a phrase of several words; may be repeated"
    add("--keyword", nargs="+", action="extend", required=True, metavar="PHRASE", help=about)
    parser.add_number("--sensitivity", 0.5, "from 0 to 1; more finds more, right or wrong")
    add("--format", choices=("txt", "json"), default="txt", help="default: txt")
    add_raw(parser)
    add_track(parser)
    add_model(parser)
    add_threads(parser)
    args = parser.parse_intermixed_args(arguments)
    spotter = Spotter(args.keyword, args.model, sensitivity=args.sensitivity, threads=args.threads)
    read = reader(args, spotter.recognizer.folder.language)

    def report(path: str, found: list[Detection]) -> None:
        for each in found:
            if args.format == "json":
                show(json_line({"path": path} | asdict(each) | {"end": round(each.end, 3)}))
            else:
                cells = (
                    path,
                    f"{each.start:.2f}",
                    f"{each.end:.2f}",
                    f"{each.score:.2f}",
                    each.keyword,
                )
                show("\t".join(map(one_cell, cells)) + "\n")

    if args.audio == [STDIN]:
        scan, sound = Scan(spotter, live=True), Interruptible(read(STDIN))
        for block in sound:
            report(STDIN, scan.feed(block))
        report(STDIN, scan.finish())
        return sound.status

    inputs, failures = find_inputs(args.audio, raw=bool(args.raw))
    paths, threads = [each.path for each in inputs], spotter.recognizer.workers.threads
    with closing(process_all(spotter.spot_blocks, paths, read, threads)) as results:
        for path, result in zip(paths, results, strict=True):
            if isinstance(result, InputError):
                log.error("%s", result)
                failures.append(result)
            else:
                report(path, result)
    return 1 if failures else 0
