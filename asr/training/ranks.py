"""Many devices and hosts: how this process was started, and sums over all the processes."""

import os
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from asr.errors import UsageError
from asr.model.device import best_device


def trainer_options(devices: int | None) -> dict[str, Any]:
    """torchrun and srun start a process for each device. Otherwise Lightning starts the others."""
    environment: Any = LightningEnvironment()
    here, nodes = devices or 1, 1
    if TorchElasticEnvironment.detect():
        environment, here = TorchElasticEnvironment(), int(os.environ["LOCAL_WORLD_SIZE"])
        nodes = int(os.environ["WORLD_SIZE"]) // here
    elif SLURMEnvironment.detect() and int(os.environ["SLURM_NTASKS"]) > 1:
        if "SLURM_NTASKS_PER_NODE" not in os.environ:  # the tasks may be spread unevenly
            raise UsageError("give srun or sbatch --ntasks-per-node instead of --ntasks")
        environment, nodes = SLURMEnvironment(auto_requeue=False), int(os.environ["SLURM_NNODES"])
        here = int(os.environ["SLURM_NTASKS"]) // nodes
    if devices not in (None, here):
        raise UsageError(f"--devices {devices}, but the launcher started {here} on each host")
    device = best_device()
    if device != "cpu" and here > (found := torch.cuda.device_count() or 1):
        raise UsageError(f"{here} devices were asked for, and this host has {found}")
    return {
        "accelerator": device,
        "devices": here,
        "num_nodes": nodes,
        "strategy": "ddp" if here * nodes > 1 else "auto",
        "plugins": [environment],
        "use_distributed_sampler": False,
    }


def sum_over_ranks(trainer: pl.Trainer, *values: float) -> list[float]:
    """In float64, which keeps counts exact."""
    if trainer.world_size == 1:
        return list(values)
    tensor = torch.tensor(values, dtype=torch.float64, device=trainer.strategy.root_device)
    return trainer.strategy.reduce(tensor, reduce_op="sum").tolist()
