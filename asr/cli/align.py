"""Find the time of each word of a known text."""

import logging
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from asr.alignment.align import Aligner, Alignment, runs_of
from asr.alignment.segment import cut
from asr.audio import mixed, read_channels
from asr.cli.batch import with_progress
from asr.cli.options import Parser, add_model, add_threads, add_track
from asr.corpora.manifest import manifest_entry
from asr.errors import InputError, UsageError
from asr.folder import ModelFolder
from asr.media import STDIN
from asr.output.formats import json_line, render
from asr.text.subtitle_text import spoken_lines

LEAST_MATCHED = 0.25  # share of the text's words, below which the pair is taken for a mistake

log = logging.getLogger(__name__)


def run(arguments: list[str]) -> int:
    parser = Parser("asr align", __doc__)
    add = parser.add_argument
    add("audio", metavar="AUDIO")
    add("text", type=Path, metavar="TEXTFILE", help="what is said, as UTF-8 text or subtitles")
    about = "manifest cuts the recording into utterances to train on; default: json"
    add("--format", choices=("json", "srt", "vtt", "manifest"), default="json", help=about)
    add_track(parser)
    add_model(parser)
    add_threads(parser)
    args = parser.parse_args(arguments)
    if args.format == "manifest" and args.audio == STDIN:
        raise UsageError("a manifest points into a file, so the audio cannot come from a pipe")

    folder = ModelFolder.open(args.model)
    aligner = Aligner(folder, "\n".join(spoken_lines(args.text)), str(args.text), args.threads)
    log.info("Model: %s", folder.name)
    read = partial(read_channels, track=args.track or folder.language)
    alignment = aligner(mixed(with_progress(args.audio, read)))
    if (found := sum(alignment.matched)) < LEAST_MATCHED * len(alignment.words):
        raise InputError(
            f"{args.text} does not match {args.audio}: "
            f"only {found:,} of its {len(alignment.words):,} words were heard"
        )
    _report_mismatches(alignment)
    if args.format == "manifest":
        utterances = list(cut(alignment, os.path.abspath(args.audio)))
        for utterance in utterances:
            print(json_line(manifest_entry(replace(utterance, track=args.track))), end="")
        kept = sum(utterance.duration or 0.0 for utterance in utterances)
        log.info("The manifest holds %.0f of the recording's %.0f s", kept, alignment.duration)
    else:
        print(render(alignment.transcript, args.audio, args.format), end="")
    return 0


def _report_mismatches(alignment: Alignment) -> None:
    for start, end in runs_of(alignment.matched, False):
        words = alignment.words[start:end]
        quoted = " ".join(word.word for word in words[:8]) + " ..." * (len(words) > 8)
        log.warning(
            'the text does not match the audio at %.1f s: "%s" (%d not heard)',
            *(words[0].start, quoted, len(words)),
        )
    for opens, closes in alignment.strays:
        log.warning("the speech from %.1f to %.1f s does not match the text", opens, closes)
