"""Tokens that can follow a jagged curve. Shapes are named in `layers`; P is the number of pieces."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ctcore.models.manual.factors import Factor, quantiles
from ctcore.models.networks.layers import constant
from ctcore.models.networks.settings import NetworkSettings
from ctcore.models.networks.tokens import Tokens

# Stored models depend on this, and do not hold it.
OWN_EFFECT_YEARS = 20.0  # exposure at which a single value's own embedding counts by half


class PiecewiseTokens(Tokens):
    """The tokens of a network whose curves may be jagged.

    A band also gets a piecewise-linear encoding and an effect of its own, unless its factor is kept smooth.
    """

    lowest: Tensor  # (C, 1, 1) where the first piece starts
    widths: Tensor  # (C, 1, P) of pieces with equal exposure; zero for those that a curve does not need
    band_share: Tensor  # (C, N, 1) of the curve's exposure
    own_scale: Tensor  # (C, N, 1)

    def __init__(self, factors: Sequence[Factor], settings: NetworkSettings, pieces: int) -> None:
        super().__init__(factors, settings)
        members, b, (curves, longest, _) = settings.members, settings.embedding_dim, self.points.shape
        own_scale, band_share = np.zeros((2, curves, longest, 1))
        lowest, widths = np.zeros((curves, 1, 1)), np.zeros((curves, 1, pieces))
        for c, curve in enumerate(factor for factor in factors if factor.points):
            n = len(curve.points)
            years = np.array(curve.exposure[:n])
            band_share[c, :n, 0] = years / years.sum()
            if not curve.smooth:
                edges = np.unique(quantiles(np.array(curve.points), years, np.linspace(0, 1, pieces + 1)))
                lowest[c], widths[c, 0, : len(edges) - 1] = edges[0], np.diff(edges)
                own_scale[c, :n, 0] = years / (years + OWN_EFFECT_YEARS)
        constant(self, "lowest", lowest)
        constant(self, "widths", widths)
        constant(self, "band_share", band_share)
        constant(self, "own_scale", own_scale)

        self.piece_weight = nn.Parameter(torch.zeros(members, curves, pieces, b))
        self.own_effect = nn.Parameter(torch.zeros(members, curves, longest, b))
        self.lasso = settings.lasso

    def bands(self) -> Tensor:
        return super().bands() + self._encoding() @ self.piece_weight + self.own_scale * self.own_effect

    def piece_widths(self) -> Tensor:
        """Return the pieces' widths: (C, 1, P), or (M, C, 1, P) where they are learned."""
        return self.widths

    def own_effect_penalty(self) -> Tensor:
        """Return the lasso penalty on single values' own effects."""
        return self.lasso * self.own_effect.abs().sum()

    def _encoding(self) -> Tensor:
        """Return (..., C, N, P) how far each band is through each piece, centred on the portfolio's mean."""
        widths = self.piece_widths()
        through = ((self.points - self.lowest - (widths.cumsum(-1) - widths)) / widths.clamp(min=1e-6)).clamp(0, 1)
        through = through * (self.widths > 0)
        return through - (self.band_share * through).sum(-2, keepdim=True)
