"""`asr lm train` and `asr lm sample`: the character LSTM."""

import argparse
from itertools import islice
from pathlib import Path

from asr.cli.options import Parser, add_copy, add_model, add_overwrite, picture_file, require_free
from asr.errors import UsageError
from asr.folder import CHARACTER_MODEL, ModelFolder
from asr.lm.install import copy_model, target_folder
from asr.text.normalise import normalise

MOST_PICTURED = 3000  # characters


def _add_train(parser: Parser) -> None:
    """Copy a model, and give the copy a character LSTM, to sample from or rescore with."""
    parser.add_argument("text", nargs="+", type=Path, metavar="TEXT", help="files or folders")
    add_copy(parser, "character LSTM")
    parser.add_number("--max-steps", 2000)
    parser.add_number("--hidden", 384, "LSTM units")
    parser.add_number("--seed", 0)
    parser.set_defaults(run=_train)


def _add_sample(parser: Parser) -> None:
    """Print text that a model's character LSTM makes up."""
    add = parser.add_argument
    add_model(parser)
    add("--prompt", default="", metavar="TEXT", help="the words to go on from")
    parser.add_number("--temperature", 0.8)
    parser.add_number("--length", 400, "characters")
    parser.add_number("--seed", 0)
    add("--picture", type=picture_file, metavar="FILE.png", help="colour the text by one cell")
    add("--cell", type=int, metavar="N", help="default: one that remembers for long")
    add_overwrite(parser, "the picture")
    parser.set_defaults(run=_sample)


ACTIONS = (("train", _add_train), ("sample", _add_sample))


def _train(args: argparse.Namespace) -> int:
    if min(args.max_steps, args.hidden) < 1:
        raise UsageError("--max-steps and --hidden must be at least 1")
    source = ModelFolder.open(args.model)
    out = target_folder(source, args.out, CHARACTER_MODEL, args.overwrite)
    from asr.charlm.train import train_characters

    model, description = train_characters(
        args.text, source, steps=args.max_steps, hidden=args.hidden, seed=args.seed
    )
    copy_model(source, out)
    model.save(out.path / CHARACTER_MODEL)
    out.write_card_section("Character language model", f"It is {description}.")
    out.write_config()
    print(f"{out.path}: {description}")
    return 0


def _sample(args: argparse.Namespace) -> int:
    if not (args.temperature >= 0 and args.length >= 0):
        raise UsageError("--temperature and --length cannot be negative")
    if args.cell is not None and not args.picture:
        raise UsageError("--cell needs --picture")
    require_free(args.picture, args.overwrite)
    folder = ModelFolder.open(args.model)
    path = folder.character_model()
    prompt = normalise(args.prompt, folder.language)
    prompt += " " * (bool(prompt) and args.prompt.endswith(" "))
    if args.picture and not 0 < len(prompt) + args.length <= MOST_PICTURED:
        raise UsageError(f"a picture holds 1 to {MOST_PICTURED:,} characters")
    from asr.charlm.model import CharacterLSTM

    model = CharacterLSTM.load(path)
    if unknown := set(prompt).difference(model.alphabet):
        raise UsageError(f"the prompt has letters outside the alphabet: {''.join(sorted(unknown))}")
    if not 0 <= (args.cell or 0) < model.lstm.hidden_size:
        raise UsageError(f"--cell must be from 0 to {model.lstm.hidden_size - 1}")
    text = prompt + "".join(islice(model.sample(prompt, args.temperature, args.seed), args.length))
    print(text)
    if args.picture:
        from asr.charlm.picture import draw_cell
        from asr.figures import save_figure

        save_figure(draw_cell(model, text, args.cell), args.picture)
    return 0
