"""Moves a team's weights, and keeps their running mean, which is the model that is validated and saved."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel

from ctcore.models.networks.layers import Linear
from ctcore.models.networks.network import Network
from ctcore.models.networks.settings import NetworkSettings

WARM_UP, AVERAGED = 0.1, 0.18  # shares of all the steps
MOMENTUM = 0.95


class Optimiser:
    """An optimiser: AdamW, and Muon (Jordan and others, 2024) for the hidden layers if `settings.muon` is set.

    torch's own Muon takes one matrix at a time, and ours hold every member.
    """

    def __init__(self, network: Network, settings: NetworkSettings, steps: int) -> None:
        self.settings, self.steps, self.done = settings, steps, 0
        self.network = network
        self.live: list[Tensor] = list(network.parameters())

        def move_mean(means: Sequence[Tensor], weights: Sequence[Tensor], earlier: Tensor | int) -> None:
            share = max(1 / (AVERAGED * steps), 4 / (int(earlier) + 1))
            torch._foreach_lerp_(list(means), list(weights), min(1.0, share))

        self._mean = AveragedModel(network, multi_avg_fn=move_mean).eval().requires_grad_(False)
        self.average = cast(Network, self._mean.module)
        hidden = [m for m in network.modules() if isinstance(m, Linear) and m is not network.decoder.output]
        self.momenta = {layer.weight: torch.zeros_like(layer.weight) for layer in hidden if settings.muon}
        rest = [weight for weight in self.live if weight not in self.momenta]
        self.adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=settings.weight_decay, fused=True)

    def step(self, loss: Tensor) -> None:
        """Move the weights against the loss's gradient, and update their running mean."""
        self.done += 1
        rate = self.settings.learning_rate * min(1.0, self.done / (WARM_UP * self.steps))
        for weight in self.live:
            weight.grad = None
        torch.autograd.backward(loss)
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        with torch.no_grad():
            for weight, momentum in self.momenta.items():
                assert weight.grad is not None
                direction = orthogonalise(weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM))
                size = rate * self.settings.muon * max(weight.shape[1:]) ** 0.5
                weight.mul_(1 - rate * self.settings.weight_decay).sub_(direction, alpha=size)
        self._mean.update_parameters(self.network)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring each matrix's singular values near to 1, by five Newton-Schulz steps with Muon's coefficients."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.square().sum((1, 2), keepdim=True).sqrt() + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
