"""The settings of `asr train`: defaults, then a config file, then flags."""

import difflib
import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn, get_type_hints

import yaml
from jsonargparse import ArgumentParser

from asr import paths
from asr.cli.options import CORPUS_HELP, refuse_repeats
from asr.config import (
    OWN_FRONT_ENDS,
    AugmentConfig,
    DataConfig,
    ModelConfig,
    OptimConfig,
    TrainConfig,
)
from asr.errors import InputError, UsageError
from asr.files import read_lines
from asr.folder import ModelFolder
from asr.pretrained import PUBLISHED
from asr.text.normalise import is_english
from asr.training.run_folder import CONFIG_FORMAT, RunFolder

DEFAULT_CONFIG = "laptop"
SECTIONS = {
    "model": ModelConfig,
    "data": DataConfig,
    "augment": AugmentConfig,
    "optim": OptimConfig,
}
DEPTHS = ("model.conv_blocks", "model.layers")
LISTS = ("train", "val", "loggers")
FLAGS = {
    "train": ("CORPUS", CORPUS_HELP),
    "val": ("CORPUS", "by default a part of --train is held out"),
    "init": ("MODEL", "fine-tune a model folder, bundled or accurate"),
    "retain": ("SHARE", "of the --init model that the result keeps; 0 lets it forget other speech"),
    "teacher": ("MODEL", "also learn from this model, on clips with or without transcripts"),
    "mmi": ("SHARE", "of the loss that is MMI instead of CTC; 0.8 suits the beam search"),
    "mmi_after": ("SHARE", "of the run that is plain CTC, before --mmi begins"),
    "language": ("CODE", "only en, the default, gets phones and spelt-out numbers"),
    "lm": ("bundled|none|FILE", "the language model to attach and tune"),
    "max_steps": ("N", "length of the run"),
    "max_minutes": ("N", "length of the run; with both, the shorter counts"),
    "validate_steps": ("N", "steps between validations"),
    "checkpoint_steps": ("N", "checkpoint this often, besides every four minutes"),
    "precision": ("auto|32-true|bf16-mixed", "auto: bfloat16 where the hardware has it"),
    "seed": ("N", "of the first weights, the batches and the augmentation"),
    "devices": ("N", "GPUs, or processes on a CPU, on each host"),
    "threads": ("N", "cores that each process uses; by default all"),
    "data_dir": ("DIR", "where subsets are kept by name"),
    "loggers": ("NAME", "tensorboard, wandb"),
}


class _Parser(ArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        cause = " ".join(" ".join(message.splitlines()[:2]).split()).removeprefix("Parser key ")
        raise UsageError(f"{cause} (see `asr train --help`)")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would keep the last of two equal keys."""
        names = [str(key.value).lower().replace("-", "_") for key, _ in node.value]
        for at, (key, _) in enumerate(node.value):
            if names[at] in names[:at]:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
        return super().construct_mapping(node, deep)


def parse(arguments: list[str], description: str | None) -> tuple[TrainConfig, RunFolder, bool]:
    """The settings, the run's folder, and whether to resume it."""
    parser = _parser(description)
    arguments = [_respelt(argument) for argument in arguments]
    refuse_repeats(arguments, parser._option_string_actions)
    args = parser.parse_args(arguments)
    flags = dict(parser.parse_args(arguments, defaults=False).items())

    if args.out:
        folder = RunFolder(Path(args.out))
    else:
        folder = RunFolder.latest() if args.resume else RunFolder.fresh()
    if args.resume:
        folder.require_run()
    usual = DEFAULT_CONFIG
    if args.resume or args.init:
        usual = str(folder.config) if args.resume else "finetune"
    elif flags.get("model.front_end", "log-mel") not in OWN_FRONT_ENDS:
        usual = "pretrained"
    settings = _read(parser, _find(args.config or usual))

    # A config's validation corpus belongs to its training corpus, and its two budgets together.
    if (
        "train" in flags
        and not args.resume
        and settings.get("train")
        and _anchored(flags["train"]) != _anchored(settings["train"])
    ):
        settings["val"] = []
    if flags.keys() & {"max_steps", "max_minutes"}:
        settings |= {"max_steps": None, "max_minutes": None}
    # With no language model, decoding is greedy, which the default config's MMI would make worse.
    lm, english = flags.get("lm", "bundled"), is_english(flags.get("language", "en"))
    if (lm == "none" or (lm == "bundled" and not english)) and not (args.config or args.resume):
        settings["mmi"] = 0.0
    settings |= flags
    if args.resume and "init" in flags:  # the run has its own copy, wherever the model is now
        settings["init"] = os.path.abspath(args.init) if os.path.exists(args.init) else args.init
    elif settings.get("init") and not args.resume:
        settings = _fitted_to(ModelFolder.open(settings["init"]), settings, flags)
    return _config(settings), folder, args.resume


def _parser(description: str | None) -> _Parser:
    parser = _Parser(
        prog="asr train", description=description, allow_abbrev=False, usage="asr train [options]"
    )
    add = parser.add_argument
    add("--config", metavar="NAME|FILE", help=f"{_config_names()}, or a YAML file")
    add("--out", metavar="DIR", help="the run's folder; by default a new one under runs/")
    add("--resume", action="store_true", help="go on with the run in --out, or the latest in runs/")
    for key, kind in get_type_hints(TrainConfig).items():
        if key not in SECTIONS:
            flag, (metavar, about) = f"--{key.replace('_', '-')}", FLAGS[key]
            if key in LISTS:
                add(flag, nargs="+", type=str, metavar=metavar, help=about)
            else:
                add(flag, type=kind, metavar=metavar, help=about)
    for name, section in SECTIONS.items():
        parser.add_class_arguments(section, name)
    return parser


def _respelt(argument: str) -> str:
    """Dashes and underscores both do. The parser has `--max-steps`, but `--data.batch_seconds`."""
    return re.sub(
        r"(?<=^--)[\w.-]+",
        lambda key: re.sub("[-_]", "_" if "." in key[0] else "-", key[0]),
        argument,
    )


def _find(name: str) -> Path:
    for path in (Path(name), paths.CONFIGS / f"{name}.yaml"):
        if path.is_file():
            return path
    raise UsageError(f"--config {name}: no such file, and not one of {_config_names()}")


def _config_names() -> str:
    return ", ".join(sorted(path.stem for path in paths.CONFIGS.glob("*.yaml")))


def _read(parser: _Parser, path: Path) -> dict[str, Any]:
    """The file's settings, by dotted key, with their types checked."""
    try:
        stored = yaml.load("\n".join(read_lines(path)), _Loader) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: not YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not YAML") from None
    if not isinstance(stored, dict):
        raise InputError(f"{path}: a config is lines of `key: value`")
    settings = _flatten(stored)
    if settings.pop("format", CONFIG_FORMAT) != CONFIG_FORMAT:
        raise InputError(f"{path}: its config format needs a newer release")
    if settings.get("language") is False:  # YAML's reading of the code for Norwegian
        settings["language"] = "no"
    known = _flatten(asdict(TrainConfig()))
    for key in settings.keys() - known.keys():
        close = difflib.get_close_matches(key, known, n=1)
        raise UsageError(
            f"{path}: {key} is not a setting" + "".join(f"; did you mean {c}?" for c in close)
        )
    lists = {key: settings.pop(key) or [] for key in LISTS if key in settings}
    try:
        checked = dict(parser.parse_object(settings, defaults=False).items())
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return checked | {
        k: list(map(str, v if isinstance(v, list) else [v])) for k, v in lists.items()
    }


def _flatten(settings: dict[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        key = prefix + str(name).lower().replace("-", "_")
        if isinstance(value, dict) or (value is None and key in SECTIONS):
            flat |= _flatten(value or {}, f"{key}.")
        else:
            flat[key] = value
    return flat


def _fitted_to(
    base: ModelFolder, settings: dict[str, Any], flags: dict[str, Any]
) -> dict[str, Any]:
    """Fine-tuning keeps the language unless told otherwise, and the network, which may deepen."""
    inherited = _flatten({"language": base.language, "model": asdict(base.network)})
    for key in sorted(inherited.keys() - {"language", "model.dropout"}):
        was, now = inherited[key], settings.get(key, inherited[key])
        if key in DEPTHS and key not in flags:  # the model may have grown since a config was saved
            settings = settings | {key: max(was, now)}
        elif now < was if key in DEPTHS else now != was:
            change = "fall" if key in DEPTHS else "change"
            raise UsageError(f"{key} is {was} in --init {base.name}, and cannot {change}")
    return (
        inherited
        | settings
        | {"init": base.name if base.is_shipped else os.path.abspath(base.path)}
    )


def _config(settings: dict[str, Any]) -> TrainConfig:
    values = asdict(TrainConfig())
    for key in _flatten(values).keys() & settings.keys():
        section, _, name = key.rpartition(".")
        if settings[key] is not None:
            (values[section] if section else values)[name] = settings[key]
    if not values["train"]:
        raise UsageError("there is nothing to train on: give --train")
    if values["max_steps"] is None and values["max_minutes"] is None:
        raise UsageError("the run has no length: give --max-steps or --max-minutes")

    values["train"], values["val"] = _anchored(values["train"]), _anchored(values["val"])
    if values["lm"] not in ("bundled", "none"):
        values["lm"] = os.path.abspath(values["lm"])
    if values["teacher"]:
        teacher = ModelFolder.open(values["teacher"])
        values["teacher"] = teacher.name if teacher.is_shipped else os.path.abspath(teacher.path)
    if (front_end := values["model"]["front_end"]) not in (*OWN_FRONT_ENDS, *PUBLISHED):
        values["model"]["front_end"] = _anchored([front_end])[0]
    values["data_dir"] = values["data_dir"] and os.path.abspath(values["data_dir"])
    for key in ("noise_folder", "rooms_folder"):
        values["augment"][key] = values["augment"][key] and os.path.abspath(values["augment"][key])
    return TrainConfig(**values | {name: kind(**values[name]) for name, kind in SECTIONS.items()})


def _anchored(corpora: list[str]) -> list[str]:
    """With absolute paths, so that a run resumes from any working directory."""
    return [os.path.abspath(c) if os.path.exists(c) else c for c in corpora]
