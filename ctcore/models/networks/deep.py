"""`deep`: the deep Credibility Transformer: three multi-head layers with SwiGLU. Shapes are named in `layers`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ctcore.models.manual.factors import Factor
from ctcore.models.networks.layers import Linear, Norm, uniform
from ctcore.models.networks.network import Decoder, Network
from ctcore.models.networks.piecewise import PiecewiseTokens
from ctcore.models.networks.settings import MUON, DataSize, NetworkSettings

# Stored models depend on these, and do not hold them.
DEEP_PIECES = 10
DEEP_LAYERS = 3


class DeepTokens(PiecewiseTokens):
    """The widths of the pieces are learned, starting from the deciles."""

    embedding_bound, position_bound, curve_bound = 0.05, 0.1, 1.0

    def __init__(self, factors: Sequence[Factor], settings: NetworkSettings) -> None:
        super().__init__(factors, settings, DEEP_PIECES)
        self.log_stretch = nn.Parameter(torch.zeros(settings.members, *self.widths.shape))

    def piece_widths(self) -> Tensor:
        return self.widths * self.log_stretch.exp()


class TokenTable(NamedTuple):
    """The tokens, with the CLS token in row 0, and their projections in the first layer, which can be looked up too."""

    tokens: Tensor  # (M, 1 + V, d)
    projected: Tensor  # (M, 1 + V, 3d)


class Layer(nn.Module):
    """A multi-head attention layer, and a SwiGLU block."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        members, d = settings.members, 2 * settings.embedding_dim
        self.heads = settings.heads
        self.attention_norm, self.feed_forward_norm = Norm(members, d), Norm(members, d)
        self.query_key_value = Linear(members, d, 3 * d)
        self.head_scale = nn.Parameter(torch.ones(members, 1, settings.heads, 1, 1))
        self.output = Linear(members, d, d)
        self.gate, self.expand = (Linear(members, d, settings.feed_forward) for _ in range(2))
        self.contract = Linear(members, settings.feed_forward, d)

    def project(self, tokens: Tensor) -> Tensor:
        """Return each token's query, key and value, end to end."""
        projected: Tensor = self.query_key_value(self.attention_norm(tokens.flatten(1, -2)))
        return projected.view(*tokens.shape[:-1], -1)

    def attend(self, projected: Tensor, rows: int) -> tuple[Tensor, Tensor]:
        """Return attention (M, B, H, rows, 1 + T) of the first `rows` tokens, and the values that it weighs."""
        query, key, value = projected.unflatten(3, (3, self.heads, -1)).permute(3, 0, 1, 4, 2, 5)
        return (query[..., :rows, :] @ key.mT * key.shape[-1] ** -0.5).softmax(-1), value

    def forward(self, tokens: Tensor, projected: Tensor, rows: int) -> Tensor:
        """Return the first `rows` of the tokens (M, B, 1 + T, d), after this layer."""
        weights, value = self.attend(projected, rows)
        attended = (weights @ value * self.head_scale).transpose(2, 3).flatten(3).flatten(1, 2)
        mixed = tokens[:, :, :rows].flatten(1, 2) + self.output(attended)
        return self.feed_forward(mixed).view(*tokens.shape[:2], rows, -1)

    def feed_forward(self, tokens: Tensor) -> Tensor:
        normed = self.feed_forward_norm(tokens)
        change: Tensor = self.contract(functional.silu(self.gate(normed)) * self.expand(normed))
        return tokens + change


class DeepNetwork(Network):
    """A stack of attention layers, the last of which works out only the CLS token."""

    tokens: DeepTokens
    chunk = 256
    heavy = True

    def __init__(self, factors: Sequence[Factor], settings: NetworkSettings, frequency: float) -> None:
        super().__init__()
        members, d = settings.members, 2 * settings.embedding_dim
        self.tokens = DeepTokens(factors, settings)
        self.factor_scale = nn.Parameter(torch.ones(members, len(factors), 1))
        self.cls = uniform(0.1, members, 1, d)
        self.first = Layer(settings)
        self.later = nn.ModuleList(Layer(settings) for _ in range(DEEP_LAYERS - 1))
        self.output_norm = Norm(members, d)
        self.decoder = Decoder(members, d, frequency)

    @staticmethod
    def default_settings(size: DataSize, embedding_dim: int | None) -> dict[str, Any]:
        return {
            "members": 1,
            "embedding_dim": 40,
            "heads": 2,
            "feed_forward": 272,
            "alpha": 0.98,
            "epochs": max(1, round(8 * min(1, size.epoch_scale))),
            "batch": min(1024, size.batch),
            "learning_rate": 0.002,
            "weight_decay": 0.02,
            "lasso": size.lasso / 4,
            "muon": MUON,
        }

    def penalty(self, table: TokenTable) -> Tensor:
        return self.tokens.own_effect_penalty()

    def table(self) -> TokenTable:
        tokens = torch.cat([self.cls, self.tokens() * self.factor_scale[:, self.tokens.factor_of_row]], 1)
        return TokenTable(tokens, self.first.project(tokens))

    def represent(self, table: TokenTable, codes: Tensor) -> Tensor:
        return self._through_layers(_look_up(table.tokens, codes), _look_up(table.projected, codes))

    def represent_prior(self, table: TokenTable) -> Tensor:
        """Return the CLS token through the same layers, with only itself to attend to."""
        return self._through_layers(table.tokens[:, None, :1], table.projected[:, None, :1])

    def attention(self, table: TokenTable, codes: Tensor) -> Tensor:
        """Return the first layer's. After it the CLS token carries the factors, and stands for no prior."""
        return self.first.attend(_look_up(table.projected, codes), 1)[0].mean(2)[:, :, 0, 1:]

    def _through_layers(self, tokens: Tensor, projected: Tensor) -> Tensor:
        tokens = self.first(tokens, projected, tokens.shape[2])
        for layer in self.later:
            assert isinstance(layer, Layer)
            tokens = layer(tokens, layer.project(tokens), 1 if layer is self.later[-1] else tokens.shape[2])
        represented: Tensor = self.output_norm(tokens[:, :, 0])
        return represented


def _look_up(table: Tensor, codes: Tensor) -> Tensor:
    rows = functional.pad(codes + 1, (1, 0))
    return table.index_select(1, rows.flatten()).view(len(table), *rows.shape, -1)
