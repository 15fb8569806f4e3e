"""The device and the precision that a run uses."""

import ctypes
import os
import platform
from pathlib import Path

import torch

from asr.model.device import best_device


def fastest_safe_precision() -> str:
    """bfloat16 where the hardware has it. float16 is never chosen: it needs loss scaling."""
    device = best_device()
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        cpuinfo = Path("/proc/cpuinfo")
        native = device == "cpu" and cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    return "bf16-mixed" if native else "32-true"


def keep_freed_memory() -> None:
    """glibc returns each large tensor to the system, and the page faults cost a tenth of a step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # mallopt's names for them
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 25)  # the most that it accepts


def describe_hardware(precision: str, ranks: int) -> str:
    device = best_device()
    name = "Apple silicon GPU"
    if device != "mps":
        cores = f"{torch.get_num_threads()} of {os.cpu_count()} cores"
        name = torch.cuda.get_device_name() if device == "cuda" else f"CPU ({cores})"
    return f"{ranks} x {name}, {precision}" if ranks > 1 else f"{name}, {precision}"
