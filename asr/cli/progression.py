"""Train six networks alike, from a CNN alone to a BiLSTM, and compare them."""

from itertools import islice
from pathlib import Path

from asr import paths
from asr.cli import train_options
from asr.cli.options import CORPUS_HELP, Parser, add_data_dir
from asr.corpora.load import load_corpus
from asr.errors import InputError
from asr.files import write_text
from asr.folder import ModelFolder

GRADIENT_CLIPS = 32


def run(arguments: list[str]) -> int:
    parser = Parser("asr progression", __doc__)
    parser.add_argument("--train", metavar="CORPUS", default="train-clean-5", help=CORPUS_HELP)
    parser.add_argument("--val", metavar="CORPUS", default="dev-clean-2", help="the same")
    parser.add_argument("--max-steps", metavar="N", help="of each network")
    parser.add_argument("--seed", metavar="N")
    parser.add_argument("--out", type=Path, metavar="DIR", default=Path("runs/progression"))
    add_data_dir(parser)
    args = parser.parse_args(arguments)
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in vars(args).items() if value]
    config, _, _ = train_options.parse([f"--config={paths.CONFIGS}/progression.yaml", *flags], None)

    from asr.figures import save_figure
    from asr.inspection.gradients import draw_gradients, gradient_sizes, stretches
    from asr.inspection.progression import draw_progression, table, train_all
    from asr.model.store import load_network

    waves = list(islice(stretches(load_corpus(args.val, Path(args.data_dir))), GRADIENT_CLIPS))
    if not waves:
        raise InputError(f"{args.val}: too little sound to measure gradients on")
    stages = train_all(config, args.out)
    write_text(args.out / "table.md", table(stages))
    save_figure(draw_progression(stages), args.out / "progression.png")
    before = {stage.name: gradient_sizes(stage.untrained(), waves) for stage in stages}
    after = {
        stage.name: gradient_sizes(load_network(ModelFolder.open(stage.files.model)), waves)
        for stage in stages
    }
    save_figure(draw_gradients(before, after), args.out / "gradients.png")
    print(table(stages))
    print(f"table.md, progression.png, gradients.png and the six runs are in {args.out}")
    return 0
