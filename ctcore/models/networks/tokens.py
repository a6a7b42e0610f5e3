"""One token for each row of the factor table. Shapes are named in `layers`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ctcore.models.networks.layers import uniform
from ctcore.models.networks.settings import Settings
from ctcore.models.tables.factors import Codes, Factor, first_rows, quantiles

PIECES = {"buhlmann": 16, "deep": 10, "base": 0}
# Of embeddings, positions and the curves' first layer. `base` has only its small network to bend a curve with.
FIRST_SIZES = {"buhlmann": (0.05, 1.0, 1.0), "deep": (0.05, 0.1, 1.0), "base": (0.3, 0.3, 2.0)}
LEVEL_RIDGE, PIECE_RIDGE = 10.0, 2.0  # in `buhlmann`, in units of log-likelihood
BLUR = 0.15  # standard deviations
OWN_EFFECT_YEARS = 20.0  # exposure at which a single value's own embedding counts by half


class Tokens(nn.Module):
    """Categorical levels are embedded; continuous bands pass through a small network, one per factor.

    Except in `base`, a band's token also gets a piecewise-linear encoding and an effect of its own. `deep` learns the
    widths of the pieces, which start at the deciles.
    """

    points: Tensor
    lowest: Tensor
    widths: Tensor
    band_share: Tensor
    own_scale: Tensor
    order: Tensor
    factor_of_row: Tensor
    share: Tensor
    unseen: Tensor

    def __init__(self, factors: Sequence[Factor], settings: Settings) -> None:
        super().__init__()
        members, b = settings.members, settings.embedding_dim
        curves = [factor for factor in factors if factor.points]
        longest = max((len(factor.points) for factor in curves), default=0)
        self.detailed = settings.architecture != "base"
        self.gated = settings.architecture == "buhlmann"
        self.stretched, self.lasso = settings.architecture == "deep", settings.lasso
        self.smooth = [(t, first_rows(factors)[t], np.array(f.points)) for t, f in enumerate(factors) if f.smooth]
        n_pieces = PIECES[settings.architecture]

        # Tokens are made as [embedded rows, bands padded to one length, a zero]; `order` puts them in table order.
        embedded = [[*range(len(f.levels)), *[f.missing_row] * bool(f.exposure[f.missing_row])] for f in factors]
        n_embedded = sum(map(len, embedded))
        order, next_embedded, next_band = [], 0, n_embedded
        for factor, rows in zip(factors, embedded, strict=True):
            source = np.full(factor.n_rows, n_embedded + len(curves) * longest)
            source[rows] = next_embedded + np.arange(len(rows))
            source[: len(factor.points)] = next_band + np.arange(len(factor.points))
            order.append(source)
            next_embedded += len(rows)
            next_band += longest * bool(factor.points)

        points, own_scale, band_share = np.zeros((3, len(curves), longest, 1))
        lowest, widths = np.zeros((len(curves), 1, 1)), np.zeros((len(curves), 1, n_pieces))
        for c, factor in enumerate(curves):
            n = len(factor.points)
            years = np.array(factor.exposure[:n])
            points[c, :n, 0], band_share[c, :n, 0] = factor.points, years / years.sum()
            if not factor.smooth:
                edges = np.unique(quantiles(np.array(factor.points), years, np.linspace(0, 1, n_pieces + 1)))
                lowest[c], widths[c, 0, : len(edges) - 1] = edges[0], np.diff(edges)
                own_scale[c, :n, 0] = years / (years + OWN_EFFECT_YEARS)

        factor_of_row = np.repeat(np.arange(len(factors)), [factor.n_rows for factor in factors])
        years = np.concatenate([factor.exposure for factor in factors])
        share = (factor_of_row == np.arange(len(factors))[:, None]) * years / sum(factors[0].exposure)
        fixed = {"points": points, "lowest": lowest, "widths": widths, "band_share": band_share}
        for name, values in (fixed | {"own_scale": own_scale, "share": share}).items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        self.register_buffer("unseen", torch.tensor(years == 0)[:, None], persistent=False)
        self.register_buffer("order", torch.tensor(np.concatenate(order)), persistent=False)
        self.register_buffer("factor_of_row", torch.tensor(factor_of_row), persistent=False)

        embedding, position, bend = FIRST_SIZES[settings.architecture]
        self.embedding = uniform(embedding, members, n_embedded, b)
        self.slope, self.intercept = (uniform(bend, members, len(curves), 1, b) for _ in range(2))
        self.weight = uniform(bend**2 * b**-0.5, members, len(curves), b, b)
        self.bias = uniform(b**-0.5, members, len(curves), 1, b)
        self.position = uniform(position, members, len(factors), b)
        if self.detailed:
            self.piece_weight = nn.Parameter(torch.zeros(members, len(curves), n_pieces, b))
            self.own_effect = nn.Parameter(torch.zeros(members, len(curves), longest, b))
        if self.stretched:
            self.log_stretch = nn.Parameter(torch.zeros(members, len(curves), 1, n_pieces))

    def forward(self) -> Tensor:
        """(M, V, d)"""
        bands = torch.tanh((self.points * self.slope + self.intercept) @ self.weight + self.bias)
        if self.detailed:
            bands = bands + self._pieces() @ self.piece_weight + self.own_scale * self.own_effect
        zero = bands.new_zeros(len(bands), 1, bands.shape[-1])
        tokens = torch.cat([self.embedding, bands.flatten(1, 2), zero], 1).index_select(1, self.order)
        if not self.gated:
            # With no gate to shut, an unseen value takes its factor's average token.
            tokens = torch.where(self.unseen, self.factor_mean(tokens), tokens)
        return torch.cat([tokens, self.position.index_select(1, self.factor_of_row)], 2)

    def blur(self, codes: Codes, random: np.random.Generator) -> None:
        """Jitter smooth factors in a training batch, or the later layers could still single out one value."""
        for t, start, points in self.smooth:
            known = codes[:, t] < start + len(points)
            moved = points[codes[known, t] - start] + random.normal(0, BLUR, known.sum())
            codes[known, t] = start + np.searchsorted((points[:-1] + points[1:]) / 2, moved)

    def factor_mean(self, table: Tensor) -> Tensor:
        """Replace each row of (M, V, width) by its factor's exposure-weighted mean."""
        return (self.share @ table).index_select(1, self.factor_of_row)

    def penalty(self) -> Tensor:
        if not self.detailed:
            return self.points.new_zeros(())
        ridge = PIECE_RIDGE * self.piece_weight.square().sum() + LEVEL_RIDGE * self.embedding.square().sum()
        return self.lasso * self.own_effect.abs().sum() + ridge * self.gated

    def _pieces(self) -> Tensor:
        """(M or 1, curves, bands, pieces): how far each band is through each bin, centred on the portfolio's mean."""
        widths = self.widths * self.log_stretch.exp() if self.stretched else self.widths
        through = ((self.points - self.lowest - (widths.cumsum(-1) - widths)) / widths.clamp(min=1e-6)).clamp(0, 1)
        through = through * (self.widths > 0)
        return through - (self.band_share * through).sum(-2, keepdim=True)
