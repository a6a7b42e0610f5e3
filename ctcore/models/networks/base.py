"""`base`: the one-layer Credibility Transformer as published. Shapes are named in `layers`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ctcore.models.manual.factors import Factor
from ctcore.models.networks.layers import Linear, Norm
from ctcore.models.networks.lookup import AttentionTable, LookupNetwork
from ctcore.models.networks.network import Decoder
from ctcore.models.networks.settings import MUON, DataSize, NetworkSettings
from ctcore.models.networks.steps import GELU, Operation, Residual, ScaledNorm
from ctcore.models.networks.tokens import Tokens


class BaseTokens(Tokens):
    """The published model's tokens."""

    # The small network is all that can bend a curve, so it starts well bent.
    embedding_bound, position_bound, curve_bound = 0.3, 0.3, 2.0


class BaseNetwork(LookupNetwork):
    """One attention layer with one head, and a feed-forward block."""

    def __init__(self, factors: Sequence[Factor], settings: NetworkSettings, frequency: float) -> None:
        super().__init__(BaseTokens(factors, settings), settings)
        members, d = settings.members, 2 * settings.embedding_dim
        self.attention_scale = nn.Parameter(torch.ones(members, 1, 1))
        self.attention_norm, self.inner_norm, self.output_norm = (Norm(members, d) for _ in range(3))
        self.expand = Linear(members, d, settings.feed_forward)
        self.contract = Linear(members, settings.feed_forward, d)
        self.decoder = Decoder(members, d, frequency)

    @staticmethod
    def default_settings(size: DataSize, embedding_dim: int | None) -> dict[str, Any]:
        return {
            "members": 5,
            "embedding_dim": 5,
            "heads": 1,
            "feed_forward": 32,
            "alpha": 0.9,
            "epochs": min(round(50 * size.epoch_scale), 15 + size.cells // 10_000),
            "batch": size.batch,
            "learning_rate": 0.02,
            "weight_decay": 0.01,
            "muon": MUON,
        }

    def table(self) -> AttentionTable:
        score, value, cls_value, cls_token = self.project()
        return self.tabulate(score, value, cls_value, cls_token, gate=score.new_ones(score.shape[1], 1))

    def after_attention(self, table: AttentionTable) -> list[Operation]:
        return [ScaledNorm(self.attention_norm, self.attention_scale, table.cls_token), self._feed_forward()]

    def represent_prior(self, table: AttentionTable) -> Tensor:
        return self._feed_forward()(table.cls_value)

    def _feed_forward(self) -> Operation:
        return Residual([self.inner_norm, self.expand, GELU, self.contract, self.output_norm])
