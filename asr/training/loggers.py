"""TensorBoard and Weights & Biases. `metrics.csv` is written with or without them."""

import hashlib
import importlib.util
from dataclasses import asdict

from pytorch_lightning.loggers import Logger, TensorBoardLogger, WandbLogger

from asr.config import TrainConfig
from asr.errors import UsageError
from asr.training.run_folder import RunFolder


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
