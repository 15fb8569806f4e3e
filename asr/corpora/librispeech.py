"""LibriSpeech: its folder layout, and its subsets by name."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from asr.corpora.download import download, unpack
from asr.corpora.utterance import Utterance
from asr.errors import InputError
from asr.files import files_below, read_lines

MIRROR_VARIABLE = "ASR_OPENSLR_URL"
OPENSLR = "https://www.openslr.org/resources"


@dataclass(frozen=True)
class Subset:
    resource: int  # OpenSLR's number: 12 is LibriSpeech and 31 is Mini LibriSpeech
    algorithm: str
    digest: str


SUBSETS = {
    "train-clean-5": Subset(31, "md5", "5df7d4e78065366204ca6845bb08f490"),
    "dev-clean-2": Subset(31, "md5", "6d7ab67ac6a1d2c993d050e16d61080d"),
} | {
    name: Subset(12, "sha256", digest)
    for name, digest in {
        "dev-clean": "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
        "dev-other": "12661c48e8c3fe1de2c1caa4c3e135193bfb1811584f11f569dd12645aa84365",
        "test-clean": "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
        "test-other": "d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29",
        "train-clean-100": "d4ddd1d5a6ab303066f14971d768ee43278a5f2a0aa43dc716b0e64ecbbbf6e2",
        "train-clean-360": "146a56496217e96c14334a160df97fffedd6e0a04e66b9c5af0d40be3c792ecf",
        "train-other-500": "ddb22f27f96ec163645d53215559df6aa36515f26e01dd70798188350adcb6d2",
    }.items()
}


def read_librispeech(folder: Path) -> Iterator[Utterance]:
    """Every clip that a `*.trans.txt` below the folder lists, whether or not its audio is there."""
    files = files_below(folder)
    audio = {os.path.splitext(path)[0]: str(path) for path in files if path.suffix != ".txt"}
    for listing in files:
        if listing.name.lower().endswith(".trans.txt"):
            for line in filter(str.strip, read_lines(listing)):
                key, *words = line.split()
                stem = str(listing.parent / key)
                yield Utterance(
                    audio.get(stem, f"{stem}.flac"), " ".join(words), speaker=key.split("-")[0]
                )


def subset_folder(name: str, data_dir: Path) -> Path:
    """Where a subset is under the data folder, after downloading and unpacking it if need be."""
    member = f"LibriSpeech/{name}"
    for folder in (data_dir / member, data_dir / name):
        if folder.is_dir():
            return folder
    data_dir.mkdir(parents=True, exist_ok=True)
    with FileLock(data_dir / ".lock"):  # the ranks of one run all come here at once
        if not (data_dir / member).is_dir():
            _fetch(name, member, data_dir)
    return data_dir / member


def _fetch(name: str, member: str, data_dir: Path) -> None:
    subset = SUBSETS[name]
    archive = data_dir / f"{name}.tar.gz"
    url = f"{os.environ.get(MIRROR_VARIABLE, OPENSLR).rstrip('/')}/{subset.resource}/{archive.name}"
    ours = not archive.exists()
    if ours:
        try:
            download(url, archive)
        except ConnectionError as error:
            raise InputError(
                f"cannot download {url} ({error}). Run this again to resume, or fetch the file "
                f"yourself and put it at {archive}. `asr train --config tiny` needs no download"
            ) from None
    try:
        unpack(archive, member, data_dir, subset.algorithm, subset.digest)
    except InputError as error:
        if not ours:
            raise
        archive.unlink()
        raise InputError(f"{error}; it was deleted, so run this again") from None
    if ours:
        archive.unlink()
