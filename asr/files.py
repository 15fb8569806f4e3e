"""Finding and reading a user's files, and writing one so that nobody ever sees half of it."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from asr.errors import InputError


def files_below(folder: Path) -> list[Path]:
    """Sorted, without hidden ones. Links to folders are followed, each folder once."""
    found, seen = [], set()
    for root, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(root)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [os.path.join(root, name) for name in names if not name.startswith(".")]
    return [Path(path) for path in sorted(found, key=lambda path: path.split(os.sep))]


def require_rereadable(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{path}: a pipe will not do here; save it to a file")


def read_lines(path: Path, errors: str = "strict") -> Iterator[str]:
    """The lines of a UTF-8 file, gzipped if its name says so, without their line ends."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors=errors) as file:
            for line in file:
                yield line.rstrip("\n")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; name a text file, saved as UTF-8") from None
    except (EOFError, zlib.error):
        raise InputError(f"{path}: the file is cut off or damaged") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a name to write to, which takes the place of `path` if the block succeeds."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    real = path.resolve()
    partial = real.with_name(f".partial-{zlib.crc32(os.fsencode(real.name)):x}{real.suffix}")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with open(partial, "rb+") as file:
            os.fsync(file.fileno())
        partial.replace(real)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")
