"""The one-layer Credibility Transformer, computed as a lookup table. Shapes are named in `layers`.

Only the CLS token's row of the attention matrix reaches the price, its query is constant, and each token depends on one
factor's value. So keys and values are computed once per table row, and a policy's attention is a sum and a division.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ctcore.models.inputs import Floats
from ctcore.models.networks.layers import Linear, Norm, uniform
from ctcore.models.networks.network import Decoder, Network
from ctcore.models.networks.settings import Settings
from ctcore.models.networks.tokens import Tokens
from ctcore.models.tables.factors import Factor

GAIN = 4.0  # on what attention adds to the prior's value, which is an average over the factors
SCORE_RIDGE = 10.0


def row_credibility(factors: Sequence[Factor], settings: Settings, frequency: float) -> Floats:
    """Z = n / (n + kappa) for each table row, where n is the claims expected on the exposure behind it."""
    claims = frequency * np.concatenate([factor.support for factor in factors])
    kappas = [settings.kappa if factor.kind == "categorical" else settings.curve_kappa for factor in factors]
    return np.asarray(claims / (claims + np.repeat(kappas, [factor.n_rows for factor in factors])))


class Table(NamedTuple):
    """Attention terms, relative to the CLS token's own score."""

    weight: Tensor  # (M, V, H) exp(score)
    value: Tensor  # (M, V, H, d / H)
    cls_value: Tensor  # (M, 1, d)
    cls_token: Tensor  # (M, 1, d)
    terms: Tensor  # (V, 2 M d) what each row adds to a policy's weighted values and to their weights


class OneLayerNetwork(Network):
    credibility: Tensor
    chunk = 4096

    def __init__(self, factors: Sequence[Factor], settings: Settings, frequency: float) -> None:
        super().__init__()
        members, d = settings.members, 2 * settings.embedding_dim
        self.heads = settings.heads
        self.gated = settings.architecture == "buhlmann"
        credibility = row_credibility(factors, settings, frequency)
        credibility = credibility if self.gated else np.ones_like(credibility)
        self.register_buffer("credibility", torch.tensor(credibility, dtype=torch.float32)[:, None], persistent=False)

        self.tokens = Tokens(factors, settings)
        self.cls = uniform(1.0, members, 1, d)
        self.input_norm = Norm(members, d)
        self.query_key_value = Linear(members, d, 3 * d)
        if self.gated:
            self.shared_value = nn.Parameter(torch.zeros(members, 1, d))
        else:
            self.attention_scale, self.attention_norm = nn.Parameter(torch.ones(members, 1, 1)), Norm(members, d)
        self.inner_norm, self.output_norm = (nn.Identity() if self.gated else Norm(members, d) for _ in range(2))
        self.expand = Linear(members, d, settings.feed_forward)
        self.contract = Linear(members, settings.feed_forward, d)
        self.decoder = Decoder(members, d, frequency)

    def table(self) -> Table:
        tokens = self.input_norm(torch.cat([self.cls, self.tokens()], 1))
        query, key, value = functional.gelu(self.query_key_value(tokens)).unflatten(2, (3, self.heads, -1)).unbind(2)
        score = (query[:, :1] * (key[:, 1:] - key[:, :1])).sum(3) * key.shape[3] ** -0.5
        cls_value, value = value[:, :1], value[:, 1:]
        if self.gated:
            score = torch.lerp(self.tokens.factor_mean(score), score, self.credibility)
            value = self.own_values(value.flatten(2), cls_value.flatten(2)).view_as(value)
            value = torch.lerp(cls_value, value, self.credibility[..., None])
        # Each factor carries an equal part of the CLS token's own term, which saves two passes over the batch.
        weight, part = score.exp()[..., None], 1 / len(self.tokens.share)
        weighted = weight * GAIN * (value - cls_value) if self.gated else weight * value + part * cls_value
        terms = torch.stack([weighted, (weight + part).expand_as(value)]).movedim(2, 0)
        return Table(weight[..., 0], value, cls_value.flatten(2), tokens[:, :1], terms.flatten(1))

    def own_values(self, values: Tensor, cls_value: Tensor) -> Tensor:
        """Centre each factor's values, (M, V, d), on one point that all factors share.

        Otherwise a factor could carry an offset that another cancels, and shutting its gate would move the price even
        for an average value: unseen levels would be mispriced, and Shapley values would mislead.
        """
        mean, z = self.tokens.factor_mean, self.credibility
        return values - mean(values * z) / mean(z[None]) + cls_value + self.shared_value

    def represent(self, table: Table, codes: Tensor) -> Tensor:
        """c_trans, (M, B, d)"""
        sums = _RowSums.apply(table.terms, codes)  # type: ignore[no-untyped-call]
        values, weights = sums.view(len(codes), 2, len(table.value), -1).unbind(1)
        attended = (values / weights).transpose(0, 1)
        # Gated terms are already magnified.
        return self._feed_forward(attended) if self.gated else self.after_attention(table, attended)

    def represent_prior(self, table: Table) -> Tensor:
        """c_prior, (M, 1, d)"""
        return self.after_attention(table, table.cls_value) if self.gated else self._feed_forward(table.cls_value)

    def penalty(self, table: Table) -> Tensor:
        if not self.gated:
            return super().penalty(table)
        # Many scores give the same prices. Holding them near each factor's mean makes P the same from seed to seed.
        score = table.weight.log()
        unevenness = (self.tokens.share @ (score - self.tokens.factor_mean(score)).square()).sum()
        return super().penalty(table) + SCORE_RIDGE * unevenness

    def attention(self, table: Table, codes: Tensor) -> Tensor:
        """Each factor's attention after its gate, averaged over heads, (M, B, T). The rest of 1 is P."""
        weight = functional.embedding(codes, table.weight.transpose(0, 1).flatten(1))
        share = (weight / (1 + weight.sum(1, keepdim=True))).unflatten(2, (-1, self.heads)).mean(3)
        return torch.permute(share * self.credibility[codes], (2, 0, 1))

    def prior_weight(self, table: Table, codes: Tensor) -> Tensor:
        weights = torch.stack([table.weight * self.credibility, table.weight]).permute(2, 0, 1, 3)
        sums = functional.embedding_bag(codes, weights.flatten(1).contiguous(), mode="sum")
        credible, total = sums.view(len(codes), *weights.shape[1:]).unbind(1)
        return 1 - (credible / (1 + total)).mean(2).T

    def after_attention(self, table: Table, attended: Tensor) -> Tensor:
        if self.gated:
            # A norm here would magnify the faint signal that a nearly shut gate lets through.
            return self._feed_forward((attended - table.cls_value) * GAIN)
        return self._feed_forward(self.attention_norm(attended, self.attention_scale, table.cls_token))

    def _feed_forward(self, tokens: Tensor) -> Tensor:
        change: Tensor = self.output_norm(self.contract(functional.gelu(self.expand(self.inner_norm(tokens)))))
        return change.add_(tokens)


class _RowSums(torch.autograd.Function):
    """`embedding_bag`, whose own gradient is four times slower on a CPU than a second bag over sorted rows."""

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
