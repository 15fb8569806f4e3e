"""Lightning's trainer, set up the same way for every network that we train."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytorch_lightning as pl

from asr.config import TrainConfig
from asr.training.hardware import fastest_safe_precision, keep_freed_memory
from asr.training.ranks import trainer_options


def make_trainer(config: TrainConfig, *, logger: Any = False, max_steps: int = -1) -> pl.Trainer:
    keep_freed_memory()
    precision: Any = fastest_safe_precision() if config.precision == "auto" else config.precision
    return pl.Trainer(
        **trainer_options(config.devices),
        precision=precision,
        max_epochs=-1,
        max_steps=max_steps,
        accumulate_grad_batches=config.optim.accumulate,
        gradient_clip_val=config.optim.clip,
        num_sanity_val_steps=0,
        logger=logger,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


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
