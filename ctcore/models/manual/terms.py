"""The manual's tables, and what is believed of each before the claims are seen.

A table's effects are Gaussian, with a covariance that is a sum of kernels. Each has an average variance of 1, or
less if it is seldom needed, and the fit estimates the variance by which to multiply it.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.models.manual.factors import Factor

JAGGED = 0.1  # the variance expected of steps and single values, beside a curve's
WIDEST = 50  # the variance at any one value, over the average
SMOOTH_BENDS = 8
CURVE_LENGTH = 1.5  # in standard deviations: how far apart two values are before their effects part company
# The shares of exposure at which a number is cut for a two-way table, and more finely if that table is to set prices.
COARSE_CUTS = np.array([0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98])
FINE_CUTS = np.array([0.01, 0.03, *np.arange(1, 14) / 14, 0.97, 0.99])
MOST_GROUPS = 24  # of a categorical factor's levels, in a two-way table

Places = NDArray[np.signedinteger]


@dataclass(frozen=True)
class Term:
    """One table. A policy's entry in it comes from its row of one factor, or of two."""

    factors: tuple[int, ...]
    groups: tuple[Places, ...]  # for each factor, its table row -> a place on that axis
    shape: tuple[int, ...]
    kernels: list[Floats]  # (cells, cells)
    cell: Places  # for each entry, the cell whose effect is estimated
    blend: Floats | None = field(default=None, repr=False)  # (entries, cells), where an entry lies between cells

    @property
    def size(self) -> int:
        return len(self.kernels[0])

    def entries(self, rows: list[Places]) -> Places:
        """Return each policy's entry. `rows` holds every factor's table row for each policy."""
        places = [groups[rows[t]] for t, groups in zip(self.factors, self.groups, strict=True)]
        return places[0] if len(places) == 1 else places[0] * self.shape[1] + places[1]

    def table(self, effects: Floats) -> Floats:
        """Return each entry's effect, given the cells'."""
        return effects[self.cell] if self.blend is None else self.blend @ effects


def one_way(t: int, factor: Factor) -> Term:
    """Return one factor's table."""
    rows = np.arange(factor.n_rows)
    kernels = _of_a_number(factor) if factor.points else [np.eye(factor.n_rows)]
    return Term((t,), (rows,), (factor.n_rows,), kernels, rows)


def missing_only(t: int, factor: Factor) -> Term:
    """Return a table of just the missing row, for a factor whose other rows are estimated elsewhere."""
    is_missing = (np.arange(factor.n_rows) == factor.missing_row).astype(np.intp)
    return Term((t,), (is_missing,), (2,), [np.diag([0.0, 1.0])], np.arange(2))


def _of_a_number(factor: Factor) -> list[Floats]:
    """Return kernels for a trend, a curve, steps and single values' own effects.

    The first two are on a scale halfway between the value and its rank, so that a long thin tail neither rules the
    trend nor is squeezed out of it.
    """
    n = len(factor.points)
    value, share = np.array(factor.points), np.array(factor.exposure[:n]) / sum(factor.exposure[:n])
    place = (value + (np.cumsum(share) - share / 2 - 0.5) * 12**0.5) / 2
    shapes = [np.outer(place, place), matern(np.abs(place[:, None] - place) / CURVE_LENGTH)]
    kernels = [standardised(shape, share) for shape in shapes]
    if factor.smooth:  # given variance enough, the curve's finest ripples could still draw a spike
        values, vectors = (part[..., -SMOOTH_BENDS:] for part in np.linalg.eigh(kernels[1]))
        kernels[1] = vectors * values @ vectors.T
    else:
        kernels += [JAGGED * standardised(shape, share) for shape in (-np.abs(value[:, None] - value) / 2, np.eye(n))]
    kernels = [np.pad(kernel, (0, 2)) for kernel in kernels if kernel.any()]
    if factor.exposure[n] or not kernels:
        kernels.append(np.diag(np.arange(n + 2) == n).astype(float))
    return kernels


def matern(distance: Floats) -> Floats:
    """Return the Matérn kernel of order 3/2."""
    return np.asarray((1 + 3**0.5 * distance) * np.exp(-(3**0.5) * distance))


def standardised(kernel: Floats, share: Floats) -> Floats:
    """Return a kernel centred on the portfolio's mean, with an average variance of 1; or zero, if nothing varies."""
    mean = kernel @ share
    centred = kernel - mean - mean[:, None] + share @ mean
    size = share @ np.diag(centred)
    # Where nearly every policy has one value, the rest would otherwise be allowed any effect at all.
    return np.asarray(centred / max(size, np.diag(centred).max() / WIDEST) if size > 1e-9 else 0 * centred)


def groups_of(factor: Factor, cuts: Floats) -> Places:
    """Return a factor's table rows, merged for a two-way table. The last group is for unknown values."""
    years, n = np.array(factor.exposure), len(factor.points)
    if n:
        share = years[:n] / years[:n].sum()
        groups = np.unique(np.searchsorted(cuts, np.cumsum(share) - share / 2), return_inverse=True)[1]
        missing = groups.max() + 1
        return np.append(groups, [missing, missing + 1 if years[n] else missing])
    rank = np.argsort(np.argsort(-years, kind="stable")).clip(max=MOST_GROUPS - 1)
    return np.where(years > 0, rank, rank[years > 0].max() + 1)


@dataclass(frozen=True)
class Axis:
    """One factor's side of a two-way table. Its kernels are centred."""

    groups: Places
    smooth: Floats
    rough: Floats
    is_number: bool

    @classmethod
    def of(cls, factor: Factor, cuts: Floats) -> "Axis":
        groups = groups_of(factor, cuts)
        share = np.bincount(groups, factor.exposure)[:-1] / sum(factor.exposure)
        rough = smooth = np.eye(len(share))
        if factor.points:
            place = (np.cumsum(share) - share / 2) * 12**0.5
            place[groups[len(factor.points) - 1] + 1 :] = 100  # a missing value is nobody's neighbour
            smooth = matern(np.abs(place[:, None] - place) / CURVE_LENGTH)
        smooth, rough = (np.pad(standardised(kernel, share), (0, 1)) for kernel in (smooth, rough))
        return cls(groups, smooth, rough, bool(factor.points))

    @cached_property
    def directions(self) -> tuple[Floats, Floats]:
        """A square root of the rough kernel, and the smooth one's variance along each of its columns."""
        values, vectors = np.linalg.eigh(self.rough)
        vectors, deviation = vectors[:, values > 1e-9], np.sqrt(values[values > 1e-9])
        smoothness, turn = np.linalg.eigh((vectors / deviation).T @ self.smooth @ (vectors / deviation))
        return vectors * deviation @ turn, smoothness.clip(min=0)


def two_way(pair: tuple[int, int], first: Axis, second: Axis) -> Term:
    """Return a table of only what the two factors' own tables cannot say."""
    kernels = [np.kron(first.rough, second.rough).astype(float)]
    if first.is_number or second.is_number:
        kernels.append(np.kron(first.smooth, second.smooth).astype(float))
    shape = len(first.rough), len(second.rough)
    return Term(pair, (first.groups, second.groups), shape, kernels, np.arange(shape[0] * shape[1]))


def two_way_root(first: Axis, second: Axis) -> Floats:
    """Return a square root of the mean of a two-way table's kernels."""
    roots, smoothness = zip(first.directions, second.directions, strict=True)
    return np.asarray(np.kron(*roots) * np.sqrt((1 + np.kron(*smoothness)) / 2))
