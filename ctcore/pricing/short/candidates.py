"""The tables that a short tariff is merged from, each laid out on the learning rows.

Shapes: K perils, n entries of a table. A policy that none prices, such as one with an unseen level, has entry n.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from ctcore.arrays import Floats
from ctcore.models.inputs import numbers
from ctcore.pricing import changes as kinds
from ctcore.pricing import grid
from ctcore.pricing.applying import WorkingRates
from ctcore.pricing.short import edges, merging
from ctcore.pricing.short.merging import Groups, MergePath
from ctcore.pricing.short.sample import VALIDATION_FOLDS, LearningSample

NEXT_TO_NOTHING = 1e-9  # the weight of an entry that no learning row holds
FURTHEST_SHIFT = 1.0  # in a log relativity, from leaving out one fold


@dataclass(frozen=True, kw_only=True)
class CandidateTable(ABC):
    """A table before any merge."""

    entry: NDArray[np.intp]  # of each learning row
    values: Floats  # (K, n) log relativities; a two-way table has one row for all perils
    weights: Floats  # (K, n)
    learned: Floats  # (n,) the fitted model's log relativities, before any committee's changes

    @abstractmethod
    def path(self, values: Floats) -> MergePath:
        """Merge it, as if it had these values."""

    @abstractmethod
    def kernel(self) -> Floats | None:
        """Return (n, n) how alike its entries are expected to be, or None if they are unrelated."""

    def shifts(self, sample: LearningSample) -> Floats:
        """Return (folds, n) how the model's table would move if it had not learned from each fold's claims.

        The table is taken as a credibility-weighted mean of the claims. The credibility is measured and not assumed,
        in each direction from the broadest to the finest.
        """
        count, root = len(self.learned), np.sqrt(self.weights.sum(0))
        sums = np.bincount(sample.fold * (count + 1) + self.entry, sample.residual, VALIDATION_FOLDS * (count + 1))
        residuals = sums.reshape(VALIDATION_FOLDS, -1)[:, :count] / root
        table = root * (self.learned - np.average(self.learned, weights=root**2))
        is_held = (np.bincount(self.entry, minlength=count + 1)[:count] > 0).astype(float)
        if (kernel := self.kernel()) is None:
            order = np.argsort(-root, kind="stable")
            moves = _unlearned(table[order], residuals[:, order], is_held[order])[:, np.argsort(order)]
        else:
            directions = np.linalg.eigh(root[:, None] * kernel * root)[1][:, ::-1]
            moves = _unlearned(table @ directions, residuals @ directions, is_held @ directions**2) @ directions.T
        return np.asarray((moves / root).clip(-FURTHEST_SHIFT, FURTHEST_SHIFT))


def _unlearned(table: Floats, residuals: Floats, is_held: Floats) -> Floats:
    """Return the moves that take each fold's residuals out of a table, whose best-known directions come first.

    A credibility Z shows twice: as the table's slope on the raw experience, and as residuals of variance 1 - Z. A table
    that was learned elsewhere has the slope without the small residuals, so the lesser is taken.
    """
    left = residuals.sum(0)
    raw = table + left
    squares = raw**2 + NEXT_TO_NOTHING
    slope = optimize.isotonic_regression(table * raw / squares, weights=squares, increasing=False).x
    absorbed = optimize.isotonic_regression(1 - left**2, weights=is_held + NEXT_TO_NOTHING, increasing=False).x
    credibility = np.minimum(slope, absorbed).clip(0, 1)
    return np.asarray(-credibility / (1 - credibility / VALIDATION_FOLDS) * residuals)


def random_walk(weights: Floats) -> Floats:
    """Return the kernel of bands that each differ a little from the last, about their weighted mean."""
    places, share = np.arange(len(weights)), weights / weights.sum()
    kernel = -np.abs(places[:, None] - places) / 2
    return np.asarray(kernel - kernel @ share - (kernel @ share)[:, None] + share @ kernel @ share)


@dataclass(frozen=True, kw_only=True)
class OneWayCandidate(CandidateTable):
    """One factor's table. A number's entries are the bands between `cuts`, and then any for missing values."""

    t: int
    cuts: Floats | None
    entry_of_row: Groups | None  # for a factor of levels
    sections: Groups  # entries of different ones are kept apart
    can_drop: bool

    def path(self, values: Floats) -> MergePath:
        if self.cuts is None:
            return merging.merge_levels(values, self.weights, self.sections, can_drop=self.can_drop)
        roundness = np.append(edges.roundness(self.cuts), 1)[: len(self.sections) - 1]
        return merging.merge_bands(values, self.weights, self.sections, roundness, can_drop=self.can_drop)

    def kernel(self) -> Floats | None:
        return None if self.cuts is None else random_walk(self.weights.sum(0))


def one_way(rates: WorkingRates, t: int, sample: LearningSample, peril_weights: Floats) -> OneWayCandidate:
    """Lay out one factor's table, with round edges. Whatever a committee's change has set apart stays apart.

    `peril_weights` is (K, learning rows).
    """
    table, rows = rates.tables[t], rates.rows[t][sample.places]
    factor, relativities = table.factor, table.by_peril
    changes = changes_to(rates, t)
    named = [grid.rows_named(factor, c.levels) for c in changes if isinstance(c, kinds.OfValues) and c.levels]
    alike, has_missing = table.groups(), bool(factor.exposure[factor.missing_row])
    cuts = entry_of_row = None
    if factor.points:
        values = numbers(rates.book.policies[factor.name])[sample.places]
        fixed, steps = _fixed_edges(rates, t), np.flatnonzero(np.diff(alike[: len(factor.points)]))
        cuts = edges.rounded(np.array(factor.cuts)[steps].tolist(), np.sort(values[~np.isnan(values)]), fixed)
        sections = np.searchsorted(fixed, [-np.inf, *cuts], side="right")
        sections = np.append(sections, [len(fixed) + 1] * has_missing).astype(np.intp)
        entry = np.where(rows == factor.missing_row, len(cuts) + 1, np.searchsorted(cuts, values, side="right"))
        entry[rows == factor.unseen_row] = len(sections)
        can_drop, usual = not (fixed or named), np.ones((len(relativities), len(sections)))
    else:
        priced = np.arange(factor.missing_row + has_missing)
        marks = np.column_stack([np.zeros(len(priced)), *(np.isin(priced, chosen) for chosen in named)])
        section_of_row = np.unique(marks, axis=0, return_inverse=True)[1]
        keys = np.column_stack([section_of_row, alike[priced]])
        _, firsts, entries = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        entry_of_row = np.append(entries, [len(firsts)] * (factor.n_rows - len(priced)))
        entry, sections = entry_of_row[rows], section_of_row[firsts]
        can_drop, usual = not named, relativities[:, firsts]

    def summed(amounts: Floats) -> Floats:
        return np.array([np.bincount(entry, each, len(sections) + 1)[:-1] for each in amounts])

    weights = summed(peril_weights) + NEXT_TO_NOTHING
    volumes = summed(peril_weights / relativities[:, rows]) + NEXT_TO_NOTHING / usual
    return OneWayCandidate(
        entry=entry,
        values=np.log(weights / volumes),
        weights=weights,
        learned=summed((sample.weight * np.log(table.indicated)[rows])[None])[0] / weights.sum(0),
        t=t,
        cuts=cuts,
        entry_of_row=entry_of_row,
        sections=sections,
        can_drop=can_drop,
    )


def changes_to(rates: WorkingRates, t: int) -> list[kinds.OfFactor]:
    """Return the changes so far that a person has made to one factor."""
    return [c for c in rates.changes if isinstance(c, kinds.OfFactor) and rates.place(c.factor) == t]


def _fixed_edges(rates: WorkingRates, t: int) -> list[float]:
    """Return the edges of the ranges and bands that a committee has named, lowest first."""
    factor, named = rates.tables[t].factor, set[float]()
    for change in changes_to(rates, t):
        if isinstance(change, kinds.Band):
            named |= set(change.starts)
        elif isinstance(change, kinds.OfValues) and not change.levels:
            named |= set(grid.edges_of(change, factor, rates.book.values[factor.name]))
    return sorted(edge for edge in named if np.isfinite(edge))
