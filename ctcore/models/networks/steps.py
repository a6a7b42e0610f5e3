"""A path through a network as a list of steps, which scoring runs and `network_tariffs` translates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from ctcore.models.networks.layers import Norm

Operation = Callable[[Tensor], Tensor]  # (M, B, inputs) -> (M, B, outputs)
GELU = nn.GELU()


def run(steps: Sequence[Operation], x: Tensor) -> Tensor:
    """Apply each step in turn."""
    for step in steps:
        x = step(x)
    return x


@dataclass(frozen=True)
class Residual:
    """A step that adds what its own steps give to what it was given."""

    steps: Sequence[Operation]

    def __call__(self, x: Tensor) -> Tensor:
        return run(self.steps, x).add_(x)


@dataclass(frozen=True)
class ScaledNorm:
    """A step that gives norm(x) * scale + shift."""

    norm: Norm
    scale: Tensor  # (M, 1, 1)
    shift: Tensor  # (M, 1, d)

    def __call__(self, x: Tensor) -> Tensor:
        return self.norm.forward(x, self.scale, self.shift)
