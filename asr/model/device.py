"""Where torch runs the network."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def on_one_core(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For callers whose own threads share out the cores. The program's setting is put back."""
    usual = torch.get_num_threads()

    def limited(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        torch.get_num_threads()  # or torch would set up a new thread later, and undo the next line
        torch.set_num_threads(1)
        try:
            return work(*args, **kwargs)
        finally:
            torch.set_num_threads(usual)

    return limited
