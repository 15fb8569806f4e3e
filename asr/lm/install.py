"""Putting a language model into a model folder, or into a copy of one."""

import filecmp
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from asr.errors import InputError, UsageError
from asr.files import atomic_write
from asr.folder import CONFIG, CONTENTS, LANGUAGE_MODEL, WEIGHTS, ModelFolder
from asr.lm.store import LanguageModel


def target_folder(source: ModelFolder, path: Path, name: str, overwrite: bool) -> ModelFolder:
    """Where to write the file `name`: a new or empty folder, or one with the source's weights."""
    if (path / "model").resolve() == source.path.resolve():  # a run's folder stands for its model
        path = source.path
    target = replace(source, path=path)
    target.require_writable()
    if path.exists() and any(path.iterdir()) and not _is_copy(target, source, WEIGHTS):
        raise InputError(
            f"{path}: it holds something other than the model {source.name}; "
            "choose another --out, or name it as --model too"
        )
    originals = [
        each for each in (source, ModelFolder.open(None)) if each.path.resolve() != path.resolve()
    ]
    if target.has(name) and not overwrite and not any(_is_copy(target, o, name) for o in originals):
        raise UsageError(f"{target.file(name)} exists; --overwrite replaces it")
    return ModelFolder.open(path) if target.has(CONFIG) else target


def require_words_in_alphabet(lm: LanguageModel, folder: ModelFolder) -> None:
    if not len(lm.lexicon(folder.heads[folder.search_head]).words):
        raise InputError(f"{lm.description}: none of its words is in the model's alphabet")


def copy_model(source: ModelFolder, target: ModelFolder, names: Sequence[str] = CONTENTS) -> None:
    """All that the target lacks but the config, which comes last and makes it a model folder."""
    for name in names:
        if source.has(name) and not target.has(name):
            with atomic_write(target.path / name) as partial:
                shutil.copyfile(source.file(name), partial)


def install(lm: LanguageModel, source: ModelFolder, target: ModelFolder) -> None:
    require_words_in_alphabet(lm, source)
    copy_model(source, target)
    lm.save(target.path / LANGUAGE_MODEL)
    target.write_card_section(
        "Beam search",
        f"- Language model: {lm.description}.\n"
        "- Not tuned yet (`asr lm tune`). Any other beam-search score here is of an earlier one.",
    )
    target.write_config()


def _is_copy(folder: ModelFolder, other: ModelFolder, name: str) -> bool:
    both = folder.has(name) and other.has(name)
    return both and filecmp.cmp(folder.file(name), other.file(name), shallow=False)
