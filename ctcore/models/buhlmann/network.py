"""The network that reads what the manual leaves. Shapes are named in `networks.layers`.

Its attention is not learned: it follows from the manual's variances. The CLS token keeps the share that the claims have
left unexplained, so the network fades where data is thin. In the first head the factors share the rest by the variance
that each explains; in the others they share it evenly.
"""

from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ctcore.arrays import Floats
from ctcore.models import saving
from ctcore.models.fit import members_mean
from ctcore.models.manual.factors import Codes
from ctcore.models.manual.manual import Manual
from ctcore.models.networks.ensemble import cores, in_chunks
from ctcore.models.networks.layers import Linear, load_weights, row_sums, seeded
from ctcore.models.networks.settings import NetworkSettings
from ctcore.models.networks.steps import GELU, Operation, run

SCORED_AT_ONCE = 2048  # policies; one quote costs as much as this many


class InteractionDecoder(nn.Module):
    """The layers from CLS tokens (M, B, d) to log multipliers (M, B). A token of zeros, for nothing known, gives 0."""

    def __init__(self, members: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.first = Linear(members, 2 * settings.embedding_dim, settings.feed_forward)
        self.second = Linear(members, settings.feed_forward, settings.feed_forward // 2)
        self.output = Linear(members, settings.feed_forward // 2, 1)
        self.output.weight.data *= 0.05

    def steps(self) -> list[Operation]:
        return [self.first, GELU, self.second, GELU, self.output]

    def at_zero(self) -> Tensor:
        """Return (M, 1) the steps' output for a token of zeros, which `forward` takes off."""
        return run(self.steps(), self.first.bias.new_zeros(len(self.first.bias), 1, self.first.weight.shape[1]))[..., 0]

    def forward(self, tokens: Tensor) -> Tensor:
        # The token of zeros rides with the batch, which halves the operations of a training step.
        outputs = run(self.steps(), functional.pad(tokens, (0, 0, 0, 1)))[..., 0]
        return outputs[:, :-1] - outputs[:, -1:]

    def outputs(self, tokens: Tensor) -> Tensor:
        """Return (M, B) the steps' outputs, before `at_zero` is taken off. It is the quick way to score."""
        # A layer with one output is several times quicker with the policies along its rows.
        return torch.baddbmm(self.output.bias, self.output.weight.mT, run(self.steps()[:-1], tokens).mT)[:, 0]


def head_scales(weights: Tensor, codes: Tensor) -> Tensor:
    """Return (B, H) one over each head's total weight, the CLS token's own included."""
    return 1 / (1 + functional.embedding_bag(codes, weights, mode="sum"))


def attend(values: Tensor, scales: Tensor, codes: Tensor) -> Tensor:
    """Return CLS tokens (M, B, d), from weighted `values` (V, M, d)."""
    sums = row_sums(values.flatten(1), codes).view(len(codes), values.shape[1], -1)
    return (sums * scales.repeat_interleave(sums.shape[2] // scales.shape[1], 1)[:, None]).transpose(0, 1)


class ValueTable(NamedTuple):
    """The rows' values, each multiplied by its gain."""

    values: Tensor  # (V, M, d)


class InteractionNetwork(nn.Module):
    """A trained ensemble. Its file holds every number that it uses."""

    weights: Tensor
    gains: Tensor
    chunk = 4096

    def __init__(self, manual: Manual, settings: NetworkSettings, mean_rate: float, credibility: float) -> None:
        super().__init__()
        self._manual, self.offset, self.credibility = manual, float(np.log(mean_rate)), credibility
        rows = len(manual.effects)
        self.values = nn.Parameter(torch.zeros(settings.members, rows, 2 * settings.embedding_dim))
        self.decoder = InteractionDecoder(settings.members, settings)
        self.register_buffer("weights", torch.zeros(rows, settings.heads))
        self.register_buffer("gains", torch.zeros(rows, settings.heads))

    @classmethod
    def restore(
        cls, manual: Manual, settings: NetworkSettings, mean_rate: float, credibility: float, weights: saving.Arrays
    ) -> Self:
        """Build a network with these weights, ready to score."""
        with seeded(0):
            network = cls(manual, settings, mean_rate, credibility)
        load_weights(network, weights)
        return network.eval().requires_grad_(False)

    def table(self) -> ValueTable:
        return ValueTable(weighted(self.values.transpose(0, 1), self.gains))

    def represent(self, table: ValueTable, codes: Tensor) -> Tensor:
        """Return (M, B, d) CLS tokens."""
        return attend(table.values, head_scales(self.weights, codes), codes)

    def moves(self, codes: Codes) -> Floats:
        """Return (policies, members) log multipliers, before their credibility."""
        return np.ascontiguousarray(in_chunks(partial(self._moves, *self._for_scoring), SCORED_AT_ONCE, codes), float)

    def rates(self, codes: Codes, manual_rates: Floats, *, as_mean: bool = False) -> Floats:
        """Return (policies, members) the manual's rates with the credible moves, or one column of their mean."""
        table, at_zero = self._for_scoring

        def of_chunk(chunk: Tensor, manual: Tensor) -> Tensor:
            members = self._moves(table, at_zero, chunk).double().mul_(self.credibility).exp_().mul_(manual)
            return torch.from_numpy(members_mean(members.numpy())[:, None]) if as_mean else members

        return np.asarray(in_chunks(of_chunk, SCORED_AT_ONCE, codes, manual_rates[:, None]))

    def _moves(self, table: ValueTable, at_zero: Tensor, codes: Tensor) -> Tensor:
        return self.decoder.outputs(self.represent(table, codes)).sub_(at_zero).T

    @cached_property
    def _for_scoring(self) -> tuple[ValueTable, Tensor]:
        """The table, and (M, 1) the outputs for a token of zeros."""
        members, _, width = self.values.shape
        zeros = torch.zeros(SCORED_AT_ONCE, members, width).transpose(0, 1)
        with cores() as threads:  # just as a policy's are worked out, so that they cancel exactly
            return threads.submit(self.table).result(), threads.submit(self.decoder.outputs, zeros).result()[:, :1]

    def decode(self, tokens: Tensor, codes: Tensor) -> Tensor:
        """Return (M, B) log frequency, from these policies' CLS tokens."""
        manual = torch.tensor(self.offset + self._manual.log_relativity(codes.numpy()), dtype=tokens.dtype)
        return torch.add(manual, self.decoder.forward(tokens), alpha=self.credibility)


def weighted(values: Tensor, gains: Tensor) -> Tensor:
    """Return the values (V, M, d), with each head's channels multiplied by its gain."""
    by_head = torch.unflatten(values, 2, (gains.shape[1], -1))
    return (by_head * gains[:, None, :, None]).flatten(2).contiguous()
