"""Where torch runs the network."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def on_one_core(work: Callable[..., Result]) -> Callable[..., Result]:
    """For callers whose own threads share out the cores. The program's setting is put back."""
    usual = torch.get_num_threads()

    def limited(*arguments: Any) -> Result:
        torch.get_num_threads()  # or torch would set up a new thread later, and undo the next line
        torch.set_num_threads(1)
        try:
            return work(*arguments)
        finally:
            torch.set_num_threads(usual)

    return limited
