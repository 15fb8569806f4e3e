"""Numba, cached on disk and free of the GIL, with a word on why the first call is slow."""

import importlib
import logging
import re
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)


def compiled(function: Function) -> Function:
    # Numba watches only a function's own file, though it compiles in what that imports. The
    # function's name is in that of its cache file, so a checksum there makes it watch them all.
    function.__qualname__ += f"_{_checksum(function.__module__):x}"
    try:
        return cast(Function, njit(cache=True, nogil=True)(function))
    except RuntimeError:  # there is nowhere to write a cache
        return cast(Function, njit(nogil=True)(function))


@cache
def _checksum(module: str) -> int:
    """Of a module's source, and of all those in this package that it imports."""
    source = Path(__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py").read_bytes()
    imported = re.findall(rb"^from (asr\.[\w.]+) import", source, re.MULTILINE)
    return zlib.crc32(source + repr([_checksum(name.decode()) for name in imported]).encode())


class _Notice(event.Listener):
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("asr."):
            log.info("Compiling with Numba: this takes a few seconds, and later calls reuse it")
            self.told = True

    def on_end(self, ended: Any) -> None:
        pass


def _load_without_blas() -> None:
    """Numba imports all of scipy.linalg to look for BLAS, which takes a fifth of a short call."""
    if "scipy.linalg" not in sys.modules:
        sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules["scipy.linalg"]


_load_without_blas()
event.register("numba:compile", _Notice())
