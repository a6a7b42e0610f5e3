"""One token for each row of the factor table. Shapes are named in `layers`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ctcore.models.manual.factors import Factor
from ctcore.models.networks.layers import constant, uniform
from ctcore.models.networks.settings import NetworkSettings


class Tokens(nn.Module):
    """The tokens of every table row. Levels are embedded; bands pass through a small network, one for each curve.

    Each token then gets its factor's position, which doubles its width.
    """

    # Bounds on the starting weights of the embeddings, the positions and the curves' first layer.
    embedding_bound: float
    position_bound: float
    curve_bound: float

    points: Tensor  # (C, N, 1) each band's place on its standardised scale
    order: Tensor  # (V,)
    factor_of_row: Tensor  # (V,)
    share: Tensor  # (T, V) of each factor's exposure
    unseen: Tensor  # (V, 1)

    def __init__(self, factors: Sequence[Factor], settings: NetworkSettings) -> None:
        super().__init__()
        members, b = settings.members, settings.embedding_dim
        curves = [factor for factor in factors if factor.points]
        points = np.zeros((len(curves), max((len(curve.points) for curve in curves), default=0), 1))
        for c, curve in enumerate(curves):
            points[c, : len(curve.points), 0] = curve.points
        factor_of_row = np.repeat(np.arange(len(factors)), [factor.n_rows for factor in factors])
        years = np.concatenate([factor.exposure for factor in factors])
        share = (factor_of_row == np.arange(len(factors))[:, None]) * years / sum(factors[0].exposure)
        constant(self, "points", points)
        constant(self, "order", _table_order(factors, *points.shape[:2]))
        constant(self, "factor_of_row", factor_of_row)
        constant(self, "share", share)
        constant(self, "unseen", (years == 0)[:, None])

        n_embedded = sum(len(_embedded_rows(factor)) for factor in factors)
        self.embedding = uniform(self.embedding_bound, members, n_embedded, b)
        self.slope, self.intercept = (uniform(self.curve_bound, members, len(curves), 1, b) for _ in range(2))
        self.weight = uniform(self.curve_bound**2 * b**-0.5, members, len(curves), b, b)
        self.bias = uniform(b**-0.5, members, len(curves), 1, b)
        self.position = uniform(self.position_bound, members, len(factors), b)

    def forward(self) -> Tensor:
        """Return (M, V, d) every row's token."""
        bands = self.bands()
        zero = bands.new_zeros(len(bands), 1, bands.shape[-1])
        tokens = torch.cat([self.embedding, bands.flatten(1, 2), zero], 1).index_select(1, self.order)
        return torch.cat([self.fill_unseen(tokens), self.position.index_select(1, self.factor_of_row)], 2)

    def bands(self) -> Tensor:
        """Return (M, C, N, b) every band's embedding."""
        return torch.tanh((self.points * self.slope + self.intercept) @ self.weight + self.bias)

    def fill_unseen(self, tokens: Tensor) -> Tensor:
        """Give each unseen value its factor's average token, (M, V, b)."""
        return torch.where(self.unseen, self.factor_mean(tokens), tokens)

    def factor_mean(self, table: Tensor) -> Tensor:
        """Replace each row of (M, V, width) by its factor's exposure-weighted mean."""
        return (self.share @ table).index_select(1, self.factor_of_row)


def _embedded_rows(factor: Factor) -> list[int]:
    rows = list(range(len(factor.levels)))
    if factor.exposure[factor.missing_row]:
        rows.append(factor.missing_row)
    return rows


def _table_order(factors: Sequence[Factor], curves: int, longest: int) -> NDArray[Any]:
    """Return each table row's place among the tokens as they are made: embedded rows, padded bands, then a zero."""
    embedded = [_embedded_rows(factor) for factor in factors]
    n_embedded = sum(map(len, embedded))
    order, next_embedded, next_band = [], 0, n_embedded
    for factor, rows in zip(factors, embedded, strict=True):
        source = np.full(factor.n_rows, n_embedded + curves * longest)
        source[rows] = next_embedded + np.arange(len(rows))
        next_embedded += len(rows)
        if factor.points:
            source[: len(factor.points)] = next_band + np.arange(len(factor.points))
            next_band += longest
        order.append(source)
    return np.concatenate(order)
