"""From what the user calls a corpus to its utterances."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from asr import paths
from asr.corpora.kaldi import read_kaldi
from asr.corpora.librispeech import SUBSETS, read_librispeech, subset_folder
from asr.corpora.manifest import read_manifest
from asr.corpora.sidecars import read_sidecars
from asr.corpora.table import read_table
from asr.corpora.utterance import Utterance
from asr.errors import InputError
from asr.files import read_lines, require_rereadable

EXAMPLES = "examples"  # the name of the clips that ship with the project
LISTS = (".csv", ".tsv", ".jsonl")


def load_corpus(corpus: str, data_dir: Path = paths.DATA) -> list[Utterance]:
    """A file or folder comes before a subset of the same name. docs/corpora.md has the formats."""
    path = Path(os.path.expanduser(corpus))
    if not path.exists():
        if corpus == EXAMPLES:
            path = paths.EXAMPLES
        elif corpus in SUBSETS:
            path = subset_folder(corpus, data_dir)
        else:
            raise InputError(f"{corpus}: no such file, folder or subset ({', '.join(SUBSETS)})")
    require_rereadable(path)
    if not (utterances := list(_read_folder(path) if path.is_dir() else _read_file(path))):
        raise InputError(f"{path}: it lists no clips")
    # Where a file is listed in parts, the part with no offset is its first, not the whole.
    in_parts = {each.path for each in utterances if each.offset is not None}
    return [replace(u, offset=u.offset or 0.0) if u.path in in_parts else u for u in utterances]


def _read_file(path: Path) -> Iterable[Utterance]:
    first = next((line.strip() for line in read_lines(path) if line.strip()), "")
    is_json = first.startswith("{") or any(
        s.lower().startswith(".json") for s in path.suffixes[-2:]
    )
    return read_manifest(path) if is_json else read_table(path)


def _read_folder(folder: Path) -> Iterable[Utterance]:
    if (folder / "wav.scp").is_file():
        return read_kaldi(folder)
    if utterances := list(read_librispeech(folder)) or list(read_sidecars(folder)):
        return utterances
    lists = sorted(p for p in folder.iterdir() if p.suffix.lower() in LISTS and p.name[0] != ".")
    if len(lists) > 1:
        raise InputError(f"{folder}: name one of its tables: {', '.join(p.name for p in lists)}")
    if not lists:
        raise InputError(
            f"{folder}: no transcripts: it has no table, manifest, wav.scp, *.trans.txt, "
            "or .txt beside a clip"
        )
    return _read_file(lists[0])
