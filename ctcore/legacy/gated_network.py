"""Format 1's `buhlmann`: one layer in which each value's credibility gates its attention. Shapes are named in `layers`.

It is kept so that stored models give their prices, and is no longer trained.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ctcore.errors import InputError
from ctcore.models.manual.factors import Factor
from ctcore.models.networks.layers import Linear, constant
from ctcore.models.networks.lookup import AttentionTable, LookupNetwork
from ctcore.models.networks.network import Decoder
from ctcore.models.networks.piecewise import PiecewiseTokens
from ctcore.models.networks.settings import DataSize, NetworkSettings, row_credibility
from ctcore.models.networks.steps import GELU, Operation, Residual, run

# Stored models depend on these, and do not hold them.
GAIN = 4.0  # on what attention adds to the prior's value, which is an average over the factors
GATED_PIECES = 16


class GatedTokens(PiecewiseTokens):
    """The gated network's tokens."""

    embedding_bound, position_bound, curve_bound = 0.05, 1.0, 1.0

    def __init__(self, factors: Sequence[Factor], settings: NetworkSettings) -> None:
        super().__init__(factors, settings, GATED_PIECES)

    def fill_unseen(self, tokens: Tensor) -> Tensor:
        """Return the tokens as they are. An unseen value's gate is shut, so its token is never read."""
        return tokens


class GatedNetwork(LookupNetwork):
    """One layer of attention, in which each value counts as far as it is credible."""

    tokens: GatedTokens
    credibility: Tensor  # (V, 1)

    def __init__(self, factors: Sequence[Factor], settings: NetworkSettings, frequency: float) -> None:
        super().__init__(GatedTokens(factors, settings), settings)
        members, d = settings.members, 2 * settings.embedding_dim
        constant(self, "credibility", row_credibility(factors, settings, frequency)[:, None])
        self.shared_value = nn.Parameter(torch.zeros(members, 1, d))
        self.expand = Linear(members, d, settings.feed_forward)
        self.contract = Linear(members, settings.feed_forward, d)
        self.decoder = Decoder(members, d, frequency)

    @staticmethod
    def default_settings(size: DataSize, embedding_dim: int | None) -> dict[str, Any]:
        raise InputError("Stored models of this architecture can be scored, but new ones cannot be trained.")

    def table(self) -> AttentionTable:
        """Return the gated table.

        As a gate shuts, the row's score becomes its factor's mean and its value becomes the CLS token's.
        """
        score, value, cls_value, cls_token = self.project()
        score = torch.lerp(self.tokens.factor_mean(score), score, self.credibility)
        value = self.own_values(value.flatten(2), cls_value.flatten(2)).view_as(value)
        value = torch.lerp(cls_value, value, self.credibility[..., None])
        # Only the departure from the CLS token's value goes on, by a fixed gain. A norm would magnify the faint signal
        # that a nearly shut gate lets through.
        departure = GAIN * (value - cls_value)
        return self.tabulate(score, departure, torch.zeros_like(cls_value), cls_token, gate=self.credibility)

    def own_values(self, values: Tensor, cls_value: Tensor) -> Tensor:
        """Centre each factor's values, (M, V, d), on one point that all factors share.

        Otherwise a factor could carry an offset that another cancels, and shutting its gate would move the price even
        for an average value: unseen levels would be mispriced, and Shapley values would mislead.
        """
        mean, z = self.tokens.factor_mean, self.credibility
        return values - mean(values * z) / mean(z[None]) + cls_value + self.shared_value

    def after_attention(self, table: AttentionTable) -> list[Operation]:
        return [Residual([self.expand, GELU, self.contract])]

    def represent_prior(self, table: AttentionTable) -> Tensor:
        """Return c_prior, the token of a policy whose gates are all shut."""
        return run(self.after_attention(table), table.cls_value)
