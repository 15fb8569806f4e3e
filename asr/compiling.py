"""Numba, loaded when it is first needed, cached on disk and free of the GIL."""

import logging
import re
import zlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)

compiler_lock = RLock()
_unannounced: list[tuple[Any, Any]] = []  # wrappers that Numba does not know yet, and their loops


def compiled(function: Function) -> Function:
    """It can be called from Python, and from other compiled functions."""
    version = checksum(function.__module__)

    @cache
    def load() -> Any:
        # Numba watches only a function's own file, though it compiles in what that imports. The
        # function's name is in that of its cache file, so a checksum there makes it watch them all.
        function.__qualname__ += f"_{version:x}"
        try:
            return load_numba().njit(cache=True, nogil=True)(function)
        except RuntimeError:  # there is nowhere to write a cache
            return load_numba().njit(nogil=True)(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        with compiler_lock:
            loop = load()
        return loop(*arguments)

    _unannounced.append((call, function))
    return cast(Function, call)


def load_numba() -> Any:
    """The module, ready to compile calls to every `compiled` function so far."""
    numba = _import_numba()
    while _unannounced:
        call, function = _unannounced.pop()
        numba.extending.overload(call, strict=False)(lambda *_, loop=function: loop)
    return numba


@cache
def checksum(module: str) -> int:
    """Of a module's source, and of all those in this package that it imports.

    Take it on import. By the first call, the files may hold other code than the process does.
    """
    source = Path(__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py").read_bytes()
    imported = re.findall(rb"^from (asr\.[\w.]+) import", source, re.MULTILINE)
    return zlib.crc32(source + repr([checksum(name.decode()) for name in imported]).encode())


@cache
def _import_numba() -> Any:
    import numba
    from numba.core import event

    class Notice(event.Listener):
        told = False

        def on_start(self, started: Any) -> None:
            if not self.told and started.data["dispatcher"].py_func.__module__.startswith("asr."):
                log.info("Compiling with Numba: this takes a few seconds, and later calls reuse it")
                self.told = True

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Notice())
    return numba
