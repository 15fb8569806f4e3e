"""Train a model. With no arguments: Mini LibriSpeech, for 30 minutes."""

import shlex

from asr import paths
from asr.cli.train_options import parse
from asr.corpora.load import EXAMPLES


def run(arguments: list[str]) -> int:
    config, folder, resume = parse(arguments, __doc__)
    from asr.training.run import train  # Lightning takes seconds to load, so mistakes come first

    scores = train(config, folder, resume=resume)
    if not scores:  # not the first rank
        return 0
    print(*scores, sep="\n")
    if config.train == [EXAMPLES]:
        print("This is a demonstration: the model has memorised a few clips and knows no others.")
    model = ["--model", str(folder.model)]
    corpus = config.val[:1] or ["CORPUS"]
    if config.data_dir:
        corpus += ["--data-dir", config.data_dir]
    print("Use the model:")
    print(" ", shlex.join(["asr", "transcribe", *model, str(paths.EXAMPLES)]))
    print(" ", shlex.join(["asr", "evaluate", *model, *corpus]))
    return 0
