"""Train a CNN, an RNN, a GRU and an LSTM to name a word that was said before a gap."""

import logging
from pathlib import Path

from asr.cli.options import (
    CORPUS_HELP,
    Parser,
    add_data_dir,
    add_overwrite,
    picture_file,
    require_free,
)
from asr.corpora.load import load_corpus

log = logging.getLogger(__name__)


def run(arguments: list[str]) -> int:
    parser = Parser("asr memory", __doc__)
    parser.add_argument("--train", metavar="CORPUS", default="train-clean-5", help=CORPUS_HELP)
    parser.add_argument("--val", metavar="CORPUS", default="dev-clean-2", help="the same")
    parser.add_argument("--out", type=picture_file, required=True, metavar="FILE.png")
    parser.add_number("--max-steps", 1500, "of each network")
    parser.add_number("--seed", 0)
    add_overwrite(parser, "the picture")
    add_data_dir(parser)
    args = parser.parse_args(arguments)
    if args.max_steps < 1:
        parser.error("--max-steps must be at least 1")
    require_free(args.out, args.overwrite)
    corpora = [load_corpus(name, Path(args.data_dir)) for name in (args.train, args.val)]

    from asr.figures import save_figure
    from asr.inspection import memory

    words, train, val = memory.choose_examples(*map(memory.cut_words, corpora))
    log.info("%s: %d to train on, %d to test", ", ".join(words), len(train.words), len(val.words))
    curves = {}
    for name, cell in memory.CELLS.items():
        log.info("Training the %s", name)
        curves[name] = memory.measure(cell, words, train, val, args.max_steps, args.seed)
    save_figure(memory.draw_memory(curves), args.out)
    print(memory.table(curves), end="")
    return 0
