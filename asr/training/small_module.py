"""Training for the models that take minutes: a fixed number of steps, with no checkpoint."""

from collections.abc import Iterable
from typing import Any

import pytorch_lightning as pl
import torch
from torch import nn
from tqdm import tqdm

from asr.config import OptimConfig
from asr.training.optimiser import MuonAdamW
from asr.training.schedule import lr_multiplier
from asr.training.trainer import Launch, lightning_quiet, make_trainer


class SmallModule(pl.LightningModule):
    """A subclass adds `training_step`."""

    def __init__(self, model: nn.Module, optim: OptimConfig, steps: int) -> None:
        super().__init__()
        self.model, self.optim, self.steps = model, optim, steps

    def fit(self, batches: Iterable[Any]) -> None:
        shown: Any = tqdm(batches, total=self.steps, unit="step", disable=None, leave=False)
        options = {"max_steps": self.steps, "logger": False, "enable_progress_bar": False}
        with lightning_quiet():
            trainer = make_trainer(Launch.detect(), gradient_clip_val=self.optim.clip, **options)
            trainer.fit(self, shown)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return MuonAdamW(self.model, self.optim)

    def on_train_batch_start(self, *_: Any) -> None:
        warmup = min(self.optim.warmup_steps, self.steps // 4)
        decay_start = self.steps - round(self.optim.decay * self.steps)
        share = lr_multiplier(self.global_step, warmup, decay_start, self.steps)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.optim.lr * share
