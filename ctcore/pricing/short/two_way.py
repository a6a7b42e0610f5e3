"""Finds two-way tables in what a model's own prices have, and its one-way tables lack."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.models.inputs import numbers
from ctcore.models.manual.cells import at_most
from ctcore.models.manual.factors import Factor
from ctcore.models.manual.pairs import MOST_FACTORS, MOST_TABLES
from ctcore.models.manual.terms import FINE_CUTS, MOST_GROUPS
from ctcore.pricing.applying import WorkingRates
from ctcore.pricing.short import edges, merging
from ctcore.pricing.short.candidates import NEXT_TO_NOTHING, CandidateTable, random_walk
from ctcore.pricing.short.merging import Groups, MergePath
from ctcore.pricing.short.sample import LearningSample

MOST_SEARCHED = 40_000  # rows, on which pairs of factors are compared
LEAST_GAIN = 4.0  # in scaled deviance, for a pair to be a candidate
RAKINGS = 10


@dataclass(frozen=True)
class TwoWayAxis:
    """One factor's bands or groups of levels. A value that has none has the place `size`."""

    t: int
    size: int
    place: NDArray[np.intp]  # of each learning row
    cuts: Floats | None
    place_of_row: Groups | None  # for a factor of levels


@dataclass(frozen=True, kw_only=True)
class TwoWayCandidate(CandidateTable):
    """A two-way table, whose entries are its cells, row by row."""

    axes: tuple[TwoWayAxis, TwoWayAxis]

    @property
    def shape(self) -> tuple[int, int]:
        return self.axes[0].size, self.axes[1].size

    def path(self, values: Floats) -> MergePath:
        roundness = [None if axis.cuts is None else edges.roundness(axis.cuts) for axis in self.axes]
        return merging.merge_cells(values.reshape(self.shape), self.weights.reshape(self.shape), roundness)

    def kernel(self) -> Floats:
        weights = self.weights.reshape(self.shape)
        first, second = (
            np.eye(axis.size) if axis.cuts is None else random_walk(weights.sum(1 - k))
            for k, axis in enumerate(self.axes)
        )
        return np.asarray(np.kron(first, second))


def candidates(
    rates: WorkingRates, free: list[int], sample: LearningSample, interactions: Floats
) -> list[TwoWayCandidate]:
    """Fit tables one at a time to `interactions`: each learning row's fitted rate over that of the tables alone.

    Only the `free` factors take part. The model's prices are fitted, and not the claims, so thin cells stay credible.
    """
    if np.ptp(np.log(interactions)) < 1e-6:
        return []
    searched = at_most(np.arange(len(interactions)), MOST_SEARCHED)
    spread = {t: np.log(rates.tables[t].indicated)[rates.rows[t][sample.places[searched]]].var() for t in free}
    axes = [_axis(rates, t, sample) for t in sorted(sorted(free, key=lambda t: -spread[t])[:MOST_FACTORS])]
    pairs = list(combinations([axis for axis in axes if axis.size > 1], 2))
    tables, left, everywhere = list[TwoWayCandidate](), interactions, np.arange(len(interactions))
    while pairs and len(tables) < MOST_TABLES:
        gains = [_gain(_fitted(pair, left, sample, searched)) for pair in pairs]
        table = _fitted(pairs.pop(int(np.argmax(gains))), left, sample, everywhere)
        if _gain(table) < LEAST_GAIN:
            break
        tables.append(table)
        left = left / np.exp(np.append(table.learned, 0))[table.entry]
    return tables


def _gain(table: TwoWayCandidate) -> float:
    return float(table.weights[0] @ table.learned**2)


def _fitted(
    axes: tuple[TwoWayAxis, TwoWayAxis], ratio: Floats, sample: LearningSample, used: NDArray[np.intp]
) -> TwoWayCandidate:
    """Fit a table to a ratio, on some rows. It holds only what neither factor's own table could say."""
    (down, across), (first, second) = (axis.size for axis in axes), (axis.place[used] for axis in axes)
    entry = np.where((first < down) & (second < across), first * across + second, down * across)
    wanted, given = (
        np.bincount(entry, amounts, down * across + 1)[:-1].reshape(down, across) + NEXT_TO_NOTHING
        for amounts in (sample.weight[used], sample.weight[used] / ratio[used])
    )
    is_empty = wanted <= NEXT_TO_NOTHING
    for axis in (0, 1) * RAKINGS:
        given *= wanted.sum(axis, keepdims=True) / given.sum(axis, keepdims=True)
    logs = np.where(is_empty, 0, np.log(wanted / given)).ravel()
    weights = wanted.reshape(1, -1).astype(float)
    return TwoWayCandidate(entry=entry, values=logs[None], weights=weights, learned=logs, axes=axes)


def _axis(rates: WorkingRates, t: int, sample: LearningSample) -> TwoWayAxis:
    factor, rows = rates.tables[t].factor, rates.rows[t][sample.places]
    if factor.points:
        values = numbers(rates.book.policies[factor.name])[sample.places]
        cuts = _few_cuts(factor, np.sort(values[~np.isnan(values)]))
        place = np.where(rows < len(factor.points), np.searchsorted(cuts, values, side="right"), len(cuts) + 1)
        return TwoWayAxis(t, len(cuts) + 1, place, cuts, None)
    weights = np.bincount(rows, sample.weight, factor.n_rows)
    weights[factor.unseen_row] = 0
    size = min(int((weights > 0).sum()), MOST_GROUPS)
    ranks = np.argsort(np.argsort(-weights, kind="stable")).clip(max=size - 1)
    place_of_row = np.where(weights > 0, ranks, size)
    return TwoWayAxis(t, size, place_of_row[rows], None, place_of_row)


def _few_cuts(factor: Factor, ordered: Floats) -> Floats:
    """Return the roundest of a factor's edges near each of a few shares of its policies."""
    cuts = edges.rounded(factor.cuts, ordered)
    shares, marks = np.searchsorted(ordered, cuts) / max(len(ordered), 1), np.array([0, *FINE_CUTS, 1])
    nearest, roundness = np.abs(shares[:, None] - marks).argmin(1), edges.roundness(cuts)
    chosen = np.intersect1d(nearest, np.arange(1, len(marks) - 1))
    return np.array([cuts[np.argmax(roundness * (nearest == mark))] for mark in chosen])
