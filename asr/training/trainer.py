"""Lightning's trainer for any of our networks: its ranks, precision and loggers."""

import ctypes
import hashlib
import importlib.util
import logging
import os
import platform
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.plugins import environments
from pytorch_lightning.loggers import Logger, TensorBoardLogger, WandbLogger

from asr.config import TrainConfig
from asr.errors import UsageError
from asr.model.device import best_device
from asr.training.run_folder import RunFolder


@dataclass(frozen=True)
class Launch:
    """How this process was started. Each device has a process of its own, called a rank."""

    environment: Any
    devices: int  # on each host
    hosts: int
    is_first: bool

    @classmethod
    def detect(cls, devices: int | None = None) -> "Launch":
        """torchrun and srun start all the ranks. Otherwise Lightning starts the others."""
        environment: Any = environments.LightningEnvironment()
        here, hosts, rank = devices or 1, 1, int(os.environ.get("LOCAL_RANK", 0))
        if environments.TorchElasticEnvironment.detect():
            environment = environments.TorchElasticEnvironment()
            here = int(os.environ["LOCAL_WORLD_SIZE"])
            hosts, rank = environment.world_size() // here, environment.global_rank()
        elif environments.SLURMEnvironment.detect() and int(os.environ["SLURM_NTASKS"]) > 1:
            if "SLURM_NTASKS_PER_NODE" not in os.environ:  # the tasks may be spread unevenly
                raise UsageError("give srun or sbatch --ntasks-per-node instead of --ntasks")
            environment = environments.SLURMEnvironment(auto_requeue=False)
            hosts = int(os.environ["SLURM_NNODES"])
            here, rank = environment.world_size() // hosts, environment.global_rank()
        if devices not in (None, here):
            raise UsageError(f"--devices {devices}, but the launcher started {here} on each host")
        if best_device() != "cpu" and here > (found := torch.cuda.device_count() or 1):
            raise UsageError(f"{here} devices were asked for, and this host has {found}")
        return cls(environment, here, hosts, rank == 0)


def make_trainer(launch: Launch, precision: Any = "auto", **options: Any) -> pl.Trainer:
    """`options` are those of `pl.Trainer`."""
    keep_freed_memory()
    keep_few_kernels()
    if precision == "auto":
        precision = fastest_safe_precision()
    return pl.Trainer(
        accelerator=best_device(),
        devices=launch.devices,
        num_nodes=launch.hosts,
        strategy="ddp" if launch.devices * launch.hosts > 1 else "auto",
        plugins=[launch.environment],
        use_distributed_sampler=False,
        precision=precision,
        max_epochs=-1,
        num_sanity_val_steps=0,
        enable_checkpointing=False,
        enable_model_summary=False,
        **options,
    )


def sum_over_ranks(trainer: pl.Trainer, *values: float) -> list[float]:
    """In float64, which keeps counts exact."""
    if trainer.world_size == 1:
        return list(values)
    tensor = torch.tensor(values, dtype=torch.float64, device=trainer.strategy.root_device)
    return trainer.strategy.reduce(tensor, reduce_op="sum").tolist()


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


def keep_few_kernels() -> None:
    """Torch's CPU library, oneDNN, compiles kernels for each shape, and keeps the last 1,024.

    A batch's shape seldom comes again, and the stale kernels fragment gigabytes of the heap.
    """
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):  # its own, and torch's
        os.environ.setdefault(cache, "64")


def describe_hardware(trainer: pl.Trainer) -> str:
    device, precision, ranks = best_device(), trainer.precision, trainer.world_size
    name = "Apple silicon GPU"
    if device != "mps":
        cores = f"{torch.get_num_threads()} of {os.cpu_count()} cores"
        name = torch.cuda.get_device_name() if device == "cuda" else f"CPU ({cores})"
    return f"{ranks} x {name}, {precision}" if ranks > 1 else f"{name}, {precision}"


def make_loggers(config: TrainConfig, run: RunFolder) -> list[Logger]:
    """A resumed run goes on in the same log."""
    loggers: list[Logger] = []
    for name in config.loggers:
        if importlib.util.find_spec(name) is None:
            raise UsageError(f"the {name} logger needs `pip install {name}`")
        if name == "tensorboard":
            loggers.append(TensorBoardLogger(run.path, "tensorboard", "", default_hp_metric=False))
        else:
            key = hashlib.sha256(bytes(run.path.resolve())).hexdigest()[:16]
            loggers.append(
                WandbLogger(run.path.name, run.path, id=key, project="asr", config=asdict(config))
            )
    return loggers


@contextmanager
def lightning_quiet() -> Iterator[None]:
    """Lightning's tips and its warnings about loader workers are not for our users to act on."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        # DDP compares the strides of the depthwise kernels' axes of size one, which mean nothing.
        warnings.filterwarnings("ignore", message="Grad strides do not match")
        yield


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
