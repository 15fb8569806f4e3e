"""From what the user calls a corpus to its utterances."""

from pathlib import Path

from asr import paths
from asr.corpora.librispeech import SUBSETS, read_librispeech, subset_folder
from asr.corpora.manifest import read_manifest
from asr.corpora.utterance import Utterance
from asr.errors import InputError

EXAMPLES = "examples"  # the name of the clips that ship with the project


def load_corpus(corpus: str, data_dir: Path = paths.DATA) -> list[Utterance]:
    """Reads a manifest, a folder in LibriSpeech's layout, or a LibriSpeech subset by its name."""
    path = Path(corpus).expanduser()
    if corpus == EXAMPLES:
        path = paths.EXAMPLES / "manifest.jsonl"
    elif corpus in SUBSETS and not path.exists():
        path = subset_folder(corpus, data_dir)
    if not path.exists():
        raise InputError(f"{corpus}: no such file, folder or subset ({', '.join(SUBSETS)})")
    utterances = list(read_librispeech(path) if path.is_dir() else read_manifest(path))
    if not utterances:
        cause = "no *.trans.txt file below it lists a clip" if path.is_dir() else "it is empty"
        raise InputError(f"{path}: no utterances: {cause}")
    return utterances
