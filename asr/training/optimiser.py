"""Muon for the hidden weight matrices and AdamW for the rest, as one optimiser."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from asr.config import OptimConfig

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Muon's published coefficients (Jordan et al., 2024)
ROUNDS = 5


def orthogonalise(matrices: Tensor) -> Tensor:
    """(count, rows, columns): the same singular vectors, with every singular value near one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(ROUNDS):  # x <- a x + (b G + c G^2) x
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def is_hidden_matrix(name: str, weight: Tensor) -> bool:
    return weight.ndim > 1 and weight.shape[1] > 1 and not name.startswith(("heads.", "lookup."))


class MuonAdamW(torch.optim.AdamW):
    """One optimiser, so that Lightning goes on doing the clipping and the precision.

    `torch.optim.Muon` would be a second one, and always uses bfloat16, which many CPUs emulate.
    """

    def __init__(self, network: nn.Module, config: OptimConfig) -> None:
        self.dtype = torch.float32  # of orthogonalising, which need not be exact
        self.weights = dict(network.named_parameters())
        matrices = [w for name, w in self.weights.items() if is_hidden_matrix(name, w)]
        others = [w for name, w in self.weights.items() if not is_hidden_matrix(name, w)]
        groups: list[dict[str, Any]] = [
            {"params": matrices, "weight_decay": config.weight_decay},
            {"params": others},
        ]
        super().__init__(groups, lr=config.lr, betas=(0.9, 0.98), weight_decay=0.0)

    def add_head(self, prefix: str, head: nn.Module) -> None:
        self.weights |= dict(head.named_parameters(prefix))
        self.param_groups[1]["params"] += head.parameters()

    def state_by_name(self) -> dict[str, dict[str, Tensor]]:
        return {name: self.state[w] for name, w in self.weights.items() if self.state.get(w)}

    def load_state_by_name(self, state: dict[str, dict[str, Tensor]]) -> None:
        self.state.update((self.weights[name], values) for name, values in state.items())

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            self._step_matrices(self.param_groups[0])
        super().step()
        return loss

    def _step_matrices(self, group: dict[str, Any]) -> None:
        alike = defaultdict(list)  # matrices of one shape go together, which keeps all cores busy
        for weight in group["params"]:
            alike[weight.shape].append(weight)
        for weights in alike.values():
            directions = torch.stack([self._direction(weight) for weight in weights])
            updates = orthogonalise(directions.to(self.dtype))
            size = 0.2 * max(updates.shape[1:]) ** 0.5  # an AdamW update's, so one rate fits both
            for weight, update in zip(weights, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * size)

    def _direction(self, weight: Tensor) -> Tensor:
        """The gradient with Nesterov momentum, as a matrix."""
        gradient, weight.grad = weight.grad, None  # AdamW passes over what has no gradient
        assert gradient is not None
        state = self.state[weight]
        if not state:  # AdamW expects a step count in every state that it loads
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        return gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM).flatten(1)
