"""Muon for the hidden weight matrices and AdamW for the rest, as one optimiser."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from asr.config import OptimConfig

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Muon's published coefficients (Jordan et al., 2024)


def orthogonalise(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value brought near one."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    x: Tensor = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class MuonAdamW(torch.optim.AdamW):
    """One optimiser, so that Lightning goes on doing the clipping and the precision.

    `torch.optim.Muon` would be a second one, and works in bfloat16, which many CPUs only emulate.
    """

    def __init__(self, network: nn.Module, config: OptimConfig) -> None:
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, weight in network.named_parameters():
            mixes_channels = weight.ndim > 1 and weight.shape[1] > 1
            (matrices if mixes_channels and not name.startswith("heads.") else others).append(
                weight
            )
        groups: list[dict[str, Any]] = [
            {"params": matrices, "weight_decay": config.weight_decay},
            {"params": others},
        ]
        super().__init__(groups, lr=config.lr, betas=(0.9, 0.98), weight_decay=0.0)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            self._step_matrices(self.param_groups[0])
        super().step()
        return loss

    def _step_matrices(self, group: dict[str, Any]) -> None:
        for weight in group["params"]:
            gradient, weight.grad = weight.grad, None  # AdamW passes over what has no gradient
            state = self.state[weight]
            if not state:  # AdamW expects a step count in every state that it loads
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            state["momentum"].lerp_(gradient, 1 - MOMENTUM)
            update = orthogonalise(gradient.lerp(state["momentum"], MOMENTUM).flatten(1))
            size = 0.2 * max(update.shape) ** 0.5  # that of an AdamW update, so one rate fits both
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * size)
