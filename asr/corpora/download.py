"""Downloading and unpacking an archive, so that an interruption leaves nothing that looks whole."""

import hashlib
import logging
import shutil
import tarfile
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from tqdm import tqdm

from asr.errors import InputError

TIMEOUT = 30  # seconds of silence from the server

log = logging.getLogger(__name__)


def download(url: str, target: Path) -> None:
    """Goes on from `target.part`, if an earlier call left one. Raises ConnectionError."""
    target.parent.mkdir(parents=True, exist_ok=True)
    part = target.with_name(f"{target.name}.part")
    try:
        _append(url, part)
    except HTTPError as error:
        if error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # else nothing was left to get
            raise ConnectionError(error) from None
    except (URLError, HTTPException, TimeoutError) as error:
        raise ConnectionError(getattr(error, "reason", error)) from None
    part.replace(target)


def _append(url: str, part: Path) -> None:
    have = part.stat().st_size if part.exists() else 0
    request = Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    with urlopen(request, timeout=TIMEOUT) as response:
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            have = 0
        total = have + response.length if response.length else None
        size = f"{total / 1e6:,.0f} MB" if total else "size unknown"
        log.info("Downloading %s (%s) to %s", url, size, part.parent)
        if total and shutil.disk_usage(part.parent).free < 2 * total - have:
            raise InputError(f"{part.parent}: no room to download and unpack {size}")
        bar = tqdm(total=total, initial=have, unit="B", unit_scale=True, disable=None)
        with bar, open(part, "ab" if have else "wb") as file:
            while chunk := response.read(1 << 16):
                bar.update(file.write(chunk))
    if total and part.stat().st_size < total:
        raise ConnectionError("the connection broke")


def unpack(archive: Path, member: str, folder: Path, algorithm: str, digest: str) -> None:
    """Checks an archive, then makes `folder/member` from it in one step."""
    log.info("Checking and unpacking %s", archive)
    with open(archive, "rb") as file:
        if hashlib.file_digest(file, algorithm).hexdigest() != digest:
            raise InputError(f"{archive}: the checksum is wrong: the file is damaged or incomplete")
    staging = folder / f".unpacking-{archive.name}"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        with tarfile.open(archive, "r|gz") as tar:
            for entry in tar:
                if PurePosixPath(entry.name).is_relative_to(member):
                    tar.extract(entry, staging, filter="data")
        (folder / member).parent.mkdir(exist_ok=True)
        (staging / member).rename(folder / member)
    except tarfile.TarError as error:
        raise InputError(f"{archive}: cannot be unpacked: {error}") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
