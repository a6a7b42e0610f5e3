"""One layer of attention, computed as a lookup table. Shapes are named in `layers`.

Only the CLS token's row of the attention matrix reaches the price, its query is constant, and each token depends on one
factor's value. So keys and values are computed once per table row, and a policy's attention is a sum and a division.
"""

from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ctcore.models.networks.layers import Linear, Norm, row_sums, uniform
from ctcore.models.networks.network import Network
from ctcore.models.networks.settings import NetworkSettings
from ctcore.models.networks.steps import Operation, run
from ctcore.models.networks.tokens import Tokens


class AttentionTable(NamedTuple):
    """The weights and values of every table row.

    A policy's attended token is (sum of weight x value + cls_value) / (sum of weight + 1), in each head.
    """

    weight: Tensor  # (M, V, H) exp(score), relative to the CLS token's own
    value: Tensor  # (M, V, H, d / H)
    cls_value: Tensor  # (M, 1, d)
    cls_token: Tensor  # (M, 1, d)
    gate: Tensor  # (V, 1) the share of each row's attention that is its factor's; the rest is the prior's
    terms: Tensor  # (V, 2 M d) what each row adds to a policy's weighted values and to their weights


class LookupNetwork(Network):
    """A network of one attention layer.

    An architecture makes its `table` with `project` and `tabulate`, and declares what comes `after_attention`.
    """

    chunk = 4096

    def __init__(self, tokens: Tokens, settings: NetworkSettings) -> None:
        super().__init__()
        members, d = settings.members, 2 * settings.embedding_dim
        self.heads = settings.heads
        self.tokens = tokens
        self.cls = uniform(1.0, members, 1, d)
        self.input_norm = Norm(members, d)
        self.query_key_value = Linear(members, d, 3 * d)

    @abstractmethod
    def table(self) -> AttentionTable: ...

    @abstractmethod
    def after_attention(self, table: AttentionTable) -> list[Operation]:
        """Return the steps from the attended token to c_trans."""

    def project(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the rows' scores and values, and the CLS token's value and the token itself.

        Their shapes are (M, V, H), (M, V, H, d / H), (M, 1, H, d / H) and (M, 1, d).
        """
        tokens = self.input_norm(torch.cat([self.cls, self.tokens()], 1))
        query, key, value = functional.gelu(self.query_key_value(tokens)).unflatten(2, (3, self.heads, -1)).unbind(2)
        score = (query[:, :1] * (key[:, 1:] - key[:, :1])).sum(3) * key.shape[3] ** -0.5
        return score, value[:, 1:], value[:, :1], tokens[:, :1]

    def tabulate(
        self, score: Tensor, value: Tensor, cls_value: Tensor, cls_token: Tensor, gate: Tensor
    ) -> AttentionTable:
        """Return the table for these scores and values."""
        # Each factor carries an equal part of the CLS token's own term, which saves two passes over the batch.
        weight, part = score.exp()[..., None], 1 / len(self.tokens.share)
        terms = torch.stack([weight * value + part * cls_value, (weight + part).expand_as(value)]).movedim(2, 0)
        return AttentionTable(weight[..., 0], value, cls_value.flatten(2), cls_token, gate, terms.flatten(1))

    def represent(self, table: AttentionTable, codes: Tensor) -> Tensor:
        sums = row_sums(table.terms, codes)
        values, weights = sums.view(len(codes), 2, len(table.value), -1).unbind(1)
        return run(self.after_attention(table), (values / weights).transpose(0, 1))

    def attention(self, table: AttentionTable, codes: Tensor) -> Tensor:
        weight = functional.embedding(codes, table.weight.transpose(0, 1).flatten(1))
        share = (weight / (1 + weight.sum(1, keepdim=True))).unflatten(2, (-1, self.heads)).mean(3)
        return torch.permute(share * table.gate[codes], (2, 0, 1))

    def prior_weight(self, table: AttentionTable, codes: Tensor) -> Tensor:
        weights = torch.stack([table.weight * table.gate, table.weight]).permute(2, 0, 1, 3)
        sums = functional.embedding_bag(codes, weights.flatten(1).contiguous(), mode="sum")
        credible, total = sums.view(len(codes), *weights.shape[1:]).unbind(1)
        return 1 - (credible / (1 + total)).mean(2).T
