"""`last.ckpt`: tensors and plain values only, so that it loads with `weights_only=True`."""

import io
import logging
import pickle
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from asr.config import TrainConfig
from asr.errors import InputError
from asr.files import atomic_write
from asr.training.module import CTCModule
from asr.training.optimiser import is_hidden_matrix
from asr.training.schedule import RunState
from asr.training.splits import Splits

FORMAT = 2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    config: dict[str, Any]
    corpus: str  # a digest of the training clips
    fingerprints: dict[str, torch.Tensor]  # of the "train" and "val" clips; none from format 1
    progress: dict[str, Any]  # the RunState
    network: dict[str, torch.Tensor]
    optimiser: dict[str, dict[str, torch.Tensor]]  # its state for each parameter
    projection: dict[str, torch.Tensor] = field(default_factory=dict)  # to a teacher's features

    @classmethod
    def of(cls, module: CTCModule, splits: Splits) -> "Checkpoint":
        return cls(
            asdict(module.config),
            splits.digest(),
            {name: torch.from_numpy(prints) for name, prints in splits.fingerprints.items()},
            asdict(module.state),
            module.network.state_dict(),
            module.optimiser.state_by_name(),
            module.teacher.projection.state_dict() if module.teacher else {},
        )

    def restore(self, module: CTCModule) -> None:
        module.network.load_state_dict(self.network)
        # The teacher may have come, gone or changed since, and a new one starts afresh.
        state = {k: values for k, values in self.optimiser.items() if k in self.network}
        shape = self.projection["weight"].shape if self.projection else None
        if module.teacher and module.teacher.projection.weight.shape == shape:
            module.teacher.projection.load_state_dict(self.projection)
            state = self.optimiser
        module.optimiser.load_state_by_name(state)

    def state_under(self, config: TrainConfig) -> RunState:
        """The budget, the optimiser's settings and the augmentation may change; the network not."""
        before = self.config["model"] | {"language": self.config["language"]}
        now = asdict(config.model) | {"language": config.language}
        for key, value in before.items():
            if key != "dropout" and now[key] != value:
                raise InputError(
                    f"cannot resume with another network: {key} was {value}, not {now[key]}"
                )

        state, was = RunState(**self.progress), self.config
        budget = (config.max_steps, config.max_minutes, config.optim.decay)
        if (was["max_steps"], was["max_minutes"], was["optim"]["decay"]) != budget:
            state.start_budget(config)
        return state

    def clips(self, split: str) -> np.ndarray | None:
        return self.fingerprints[split].numpy() if self.fingerprints else None

    def validated_on(self, config: TrainConfig, splits: Splits) -> bool:
        if (before := self.clips("val")) is None:
            return bool(self.config["val"] == config.val and self.corpus == splits.digest())
        return np.array_equal(before, splits.fingerprints["val"])

    def require_corpus(self, config: TrainConfig, splits: Splits) -> None:
        """It may have moved, or have lost or gained some clips under the same name."""
        if self.corpus == splits.digest():
            return
        was, now = ([Path(name).name for name in c] for c in (self.config["train"], config.train))
        before = self.clips("train")
        if was != now or (
            before is not None and np.isin(before, splits.fingerprints["train"]).mean() < 0.5
        ):
            raise InputError(
                f"cannot resume: the run was trained on another corpus ({', '.join(was)})"
            )
        log.warning("some training clips or their texts have changed since the last checkpoint")

    def save(self, path: Path) -> None:
        if not all(tensor.isfinite().all() for tensor in self.network.values()):
            raise InputError(
                f"the weights diverged; {path} is intact: --resume with a lower --optim.lr"
            )
        buffer = io.BytesIO()  # written by Python, which reports a full disk as such
        torch.save({"format": FORMAT} | asdict(self), buffer)
        with atomic_write(path) as partial:
            partial.write_bytes(buffer.getbuffer())

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        try:
            stored = torch.load(path, map_location="cpu", weights_only=True)
            if (version := stored.pop("format")) > FORMAT:
                raise InputError(f"{path}: checkpoint format {version} needs a newer release")
            return cls(**_from_format_1(stored) if version == 1 else stored)
        except (RuntimeError, EOFError, KeyError, TypeError, pickle.UnpicklingError):
            raise InputError(f"{path}: damaged, or not a checkpoint of this program") from None


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """It had no fingerprints, and numbered the parameters: the hidden matrices, then the rest."""
    weights = {name: w for name, w in stored["network"].items() if not name.endswith(".window")}
    names = sorted(weights, key=lambda name: not is_hidden_matrix(name, weights[name]))
    optimiser = {names[number]: state for number, state in stored["optimiser"].items()}
    return stored | {"fingerprints": {}, "optimiser": optimiser}
