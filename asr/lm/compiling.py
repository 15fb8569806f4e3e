"""Numba, cached on disk and free of the GIL, with a word on why the first call is slow."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)


def compiled(function: Function) -> Function:
    return cast(Function, njit(cache=True, nogil=True)(function))


class _Notice(event.Listener):
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("asr."):
            log.info("Compiling with Numba: this takes a few seconds, and later calls reuse it")
            self.told = True

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
