"""Layers that hold every member of an ensemble on their first axis.

Shapes: M members, B policies, T factors, V table rows, H heads, b embedding width, d = 2b token width,
C curves (continuous factors), N bands in the longest curve.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ctcore.models.networks.settings import NORM_EPSILON
from ctcore.models.saving import Arrays

_SEEDING = threading.Lock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw from torch's global generator with `seed`, leaving the caller's random state as it was."""
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def load_weights(network: nn.Module, arrays: Arrays) -> None:
    """Give a network the state that `saving.weights_of` took."""
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def uniform(bound: float, *shape: int) -> nn.Parameter:
    """Return a parameter that is drawn evenly between plus and minus `bound`."""
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def constant(module: nn.Module, name: str, values: NDArray[Any]) -> None:
    """Give `module` a tensor that follows from the factors, and so is not saved."""
    dtype = torch.float32 if values.dtype.kind == "f" else None
    module.register_buffer(name, torch.tensor(values, dtype=dtype), persistent=False)


class Linear(nn.Module):
    """A linear layer for each member: (M, B, inputs) -> (M, B, outputs)."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = uniform(inputs**-0.5, members, inputs, outputs)
        self.bias = uniform(inputs**-0.5, members, 1, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


class Norm(nn.Module):
    """A layer norm over the last axis of (M, B, width)."""

    def __init__(self, members: int, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(members, 1, width))
        self.bias = nn.Parameter(torch.zeros(members, 1, width))

    def forward(self, x: Tensor, scale: Tensor | float = 1.0, shift: Tensor | float = 0.0) -> Tensor:
        """Return the norm times `scale`, plus `shift`. Folded into its own, they cost no pass over the batch."""
        standardised = functional.layer_norm(x, x.shape[-1:], eps=NORM_EPSILON)
        return torch.addcmul(self.bias * scale + shift, standardised, self.gain * scale)


def row_sums(table: Tensor, codes: Tensor) -> Tensor:
    """Sum the rows of a table (V, width) that each policy's codes (B, T) pick."""
    sums: Tensor = _RowSums.apply(table, codes)  # type: ignore[no-untyped-call]
    return sums


class _RowSums(torch.autograd.Function):
    """An `embedding_bag` with a faster gradient: a second bag over sorted rows is four times as quick on a CPU."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, codes: Tensor) -> Tensor:
        ctx.codes, ctx.rows = codes, len(table)
        return functional.embedding_bag(codes, table.detach().contiguous(), mode="sum")

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        rows = ctx.codes.cpu().numpy().ravel().astype(np.min_scalar_type(ctx.rows))
        counts = np.bincount(rows, minlength=ctx.rows)
        policies = torch.from_numpy(np.argsort(rows, kind="stable") // ctx.codes.shape[1]).to(ctx.codes.device)
        starts = torch.from_numpy(counts.cumsum() - counts).to(ctx.codes.device)
        return functional.embedding_bag(policies, gradients[0].contiguous(), starts, mode="sum"), None
