"""From what the user calls a corpus to its utterances."""

import logging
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
from asr.media import find_media
from asr.text.normalise import TAG

EXAMPLES = "examples"  # the name of the clips that ship with the project
LISTS = (".csv", ".tsv", ".jsonl")
AUDIO_FOLDERS = ("", "clips", "wavs")  # beside the list; Common Voice and LJSpeech use the others
PROBES = 100  # clips that are looked for, to tell where a list's paths start

log = logging.getLogger(__name__)


def load_corpus(
    corpus: str, data_dir: Path = paths.DATA, *, needs_text: bool = True
) -> list[Utterance]:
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
    read = _read_folder if path.is_dir() else _read_file
    if not (utterances := list(read(path, needs_text))):
        raise InputError(f"{path}: it lists no clips")
    if tags := [tag for each in utterances for tag in TAG.findall(each.text)]:
        log.info("%s: tags such as %s are not words; dropped: %d", path.name, tags[0], len(tags))
    # Where a file is listed in parts, the part with no offset is its first, not the whole.
    in_parts = {each.path for each in utterances if each.offset is not None}
    return [replace(u, offset=u.offset or 0.0) if u.path in in_parts else u for u in utterances]


def _read_file(path: Path, needs_text: bool) -> Iterable[Utterance]:
    first = next((line.strip() for line in read_lines(path) if line.strip()), "")
    is_json = first.startswith("{") or any(
        s.lower().startswith(".json") for s in path.suffixes[-2:]
    )
    rows = read_manifest(path, needs_text) if is_json else read_table(path)
    return _located(list(rows), path.parent)


def _read_folder(folder: Path, needs_text: bool) -> Iterable[Utterance]:
    if (folder / "wav.scp").is_file():
        return _located(list(read_kaldi(folder)), folder)
    if utterances := list(read_librispeech(folder)) or list(read_sidecars(folder, needs_text)):
        return utterances
    lists = sorted(p for p in folder.iterdir() if _is_list(p))
    if len(lists) > 1:
        raise InputError(f"{folder}: name one of its tables: {', '.join(p.name for p in lists)}")
    if not lists and not needs_text:
        return (Utterance(str(clip), "") for clip in find_media(folder))
    if not lists:
        raise InputError(
            f"{folder}: no transcripts: it has no table, manifest, wav.scp, *.trans.txt, "
            "or .txt beside a clip"
        )
    return _read_file(lists[0], needs_text)


def _is_list(path: Path) -> bool:
    if path.name[0] == "." or not path.is_file():
        return False
    if path.suffix.lower() == ".json":  # NeMo's name for a manifest, and anyone's for settings
        return "audio_filepath" in next(filter(str.strip, read_lines(path, "replace")), "").lower()
    return path.suffix.lower() in LISTS


def _located(utterances: list[Utterance], folder: Path) -> Iterable[Utterance]:
    """Relative paths start beside the list or, as in Kaldi and NeMo, in the working directory.

    One start serves the whole list, so a missing clip never gets a namesake from elsewhere.
    """
    names = [os.path.expanduser(each.path) for each in utterances]
    probes = names[:: len(names) // PROBES + 1]
    start = max(
        [*(folder / below for below in AUDIO_FOLDERS), Path.cwd()],
        key=lambda start: sum(os.path.isfile(start / name) for name in probes),
    )
    pairs = zip(utterances, names, strict=True)
    return (replace(each, path=os.path.join(start, name)) for each, name in pairs)
