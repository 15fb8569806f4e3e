"""Putting a language model into a model folder, or into a copy of one."""

import filecmp
import shutil
from dataclasses import replace
from pathlib import Path

from asr.errors import InputError
from asr.files import replacing
from asr.folder import (
    CARD,
    CHARACTER_MODEL,
    CONFIG,
    GRAPH,
    LANGUAGE_MODEL,
    TRAINED_ON,
    WEIGHTS,
    ModelFolder,
)
from asr.lm.lexicon import lexicon_for
from asr.lm.store import LanguageModel


def require_fit_target(source: ModelFolder, path: Path) -> ModelFolder:
    """The folder to write: a new or empty one, or one that already has the source's weights."""
    if (path / "model").resolve() == source.path.resolve():  # a run's folder stands for its model
        path = source.path
    target = replace(source, path=path)
    target.require_writable()
    same = target.has(WEIGHTS) and filecmp.cmp(target.file(WEIGHTS), source.file(WEIGHTS), False)
    if path.exists() and any(path.iterdir()) and not same:
        raise InputError(
            f"{path}: it holds something other than the model {source.name}; "
            "choose another --out, or name it as --model too"
        )
    return ModelFolder.open(path) if target.has(CONFIG) else target


def require_sayable(lm: LanguageModel, folder: ModelFolder) -> None:
    if not len(lexicon_for(lm, folder.heads[folder.search_head]).words):
        raise InputError(f"{lm.description}: none of its words is in the model's alphabet")


def copy_model(source: ModelFolder, target: ModelFolder) -> None:
    """All that the target lacks but the config, which comes last and makes it a model folder."""
    for name in (WEIGHTS, GRAPH, LANGUAGE_MODEL, CHARACTER_MODEL, TRAINED_ON, CARD):
        if source.has(name) and not target.has(name):
            with replacing(target.path / name) as partial:
                shutil.copyfile(source.file(name), partial)


def attach(lm: LanguageModel, source: ModelFolder, target: ModelFolder) -> None:
    require_sayable(lm, source)
    copy_model(source, target)
    lm.save(target.path / LANGUAGE_MODEL)
    target.write_card_section(
        "Beam search",
        f"- Language model: {lm.description}.\n"
        "- Not tuned yet (`asr lm tune`). Any other beam-search score here is of an earlier one.",
    )
    target.write_config()
