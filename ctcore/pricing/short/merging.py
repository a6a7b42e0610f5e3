"""Merges a table's rows, cheapest first, and shares a number of rows among several tables.

A merge costs (gap in log relativity)² / (1/w₁ + 1/w₂), which is about the deviance that it adds. A weight w is
expected claims, over their dispersion, so a cost of 1 is what chance alone would give.

Shapes: K perils, n entries of a table before any merge.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from ctcore.arrays import Floats
from ctcore.families import Z95

Groups = NDArray[np.intp]  # the group of each entry
MOST_MERGED = 200  # levels; more are first put into so many steps of relativity
ZIGZAG_DISCOUNT = 0.1  # on the cost of a merge that takes out a turn which chance could explain
FREE = 1e-6  # the cost of a merge that changes nothing
LEAST_WORTH = 0.5  # of a two-way table's cell


@dataclass(frozen=True)
class MergePath:
    """The forms that one table may take, from the longest down. One with no `rows` has dropped out."""

    groups: list[Groups]
    rows: list[int]
    loss: list[float]

    def add(self, groups: Groups, rows: int, loss: float) -> None:
        self.groups.append(groups)
        self.rows.append(rows)
        self.loss.append(loss)

    def prices(self) -> Floats:
        """Return what each step costs for each row that it saves. A dear step shares with cheaper ones that follow."""
        saved = -np.diff(self.rows)
        return np.asarray(
            optimize.isotonic_regression(np.diff(self.loss) / saved, weights=saved).x if len(saved) else []
        )


def pooled_logs(values: Floats, weights: Floats, groups: Groups) -> Floats:
    """Return (K, n) the log relativity of each entry's group: the one that leaves the group's total as it was."""
    return np.array(
        [
            np.log(np.bincount(groups, weight)[groups] / np.bincount(groups, weight * np.exp(-value))[groups])
            for value, weight in zip(values, weights, strict=True)
        ]
    )


def _merged(values: Floats, weights: Floats, groups: Groups) -> tuple[Floats, Floats]:
    """Return the mean values and the total weights of groups of the last axis."""
    totals = np.array([np.bincount(groups, weight) for weight in weights], dtype=float)
    return np.array([np.bincount(groups, sums) for sums in values * weights]) / totals, totals


def _loss(values: Floats, weights: Floats, groups: Groups) -> float:
    return float((weights * (values - _merged(values, weights, groups)[0][:, groups]) ** 2).sum())


def merge_bands(values: Floats, weights: Floats, sections: Groups, roundness: Floats, *, can_drop: bool) -> MergePath:
    """Merge neighbouring bands, once any turn that chance could explain has been taken out.

    Bands of different `sections` stay apart. Of two edges that are worth about the same, the rounder is kept.
    """
    overall, total = weights.sum(1) / weights.sum() @ values, weights.sum(0)
    parts = np.split(np.arange(len(sections)), np.flatnonzero(np.diff(sections)) + 1)
    shape = np.concatenate([_without_zigzags(overall[part], total[part]) for part in parts])
    is_edge = (np.diff(shape) != 0) | (np.diff(sections) != 0)
    groups, sections = np.append(0, np.cumsum(is_edge)), sections[np.append(True, is_edge)]
    return _merge_neighbours(values, weights, groups, sections, roundness[is_edge], can_drop=can_drop)


def _without_zigzags(values: Floats, weights: Floats) -> Floats:
    """Return the nearest curve that only rises or falls between the turns which the evidence shows."""

    def fitted(start: int, stop: int, *, rising: bool) -> Floats:
        run = slice(start, stop)
        return np.asarray(optimize.isotonic_regression(values[run], weights=weights[run], increasing=rising).x)

    def loss(start: int, *runs: Floats) -> float:
        curve = np.concatenate(runs)
        return float(weights[start : start + len(curve)] @ (values[start : start + len(curve)] - curve) ** 2)

    groups, steps = _with_clear_turns(values, weights)
    if not steps.any():
        return min((fitted(0, len(values), rising=rising) for rising in (True, False)), key=lambda run: loss(0, run))
    ends, start, runs = np.cumsum(np.bincount(groups)), 0, []
    for group in np.flatnonzero(steps[1:] * steps[:-1] < 0) + 1:
        # The turn is somewhere in this group.
        stops, rising = range(ends[group - 1] + 1, ends[group] + 1), bool(steps[group - 1] > 0)
        losses = [
            loss(start, fitted(start, stop, rising=rising), fitted(stop, ends[group + 1], rising=not rising))
            for stop in stops
        ]
        runs.append(fitted(start, stop := stops[int(np.argmin(losses))], rising=rising))
        start = stop
    return np.concatenate([*runs, fitted(start, len(values), rising=bool(steps[-1] > 0))])


def _with_clear_turns(values: Floats, weights: Floats) -> tuple[Groups, Floats]:
    """Merge bands until each peak and trough stands clear of both its neighbours. Return the groups and steps."""
    groups = np.arange(len(values))
    while True:
        (means,), (totals,) = _merged(values[None], weights[None], groups)
        steps = np.diff(means)
        costs, turns = steps**2 / (1 / totals[1:] + 1 / totals[:-1]), np.flatnonzero(steps[1:] * steps[:-1] <= 0)
        is_unclear = np.zeros(len(steps), bool)
        is_unclear[turns], is_unclear[turns + 1] = True, True
        is_unclear &= costs < Z95**2
        if not is_unclear.any():
            return groups, steps
        groups = groups - (groups > np.argmin(costs * np.where(is_unclear, ZIGZAG_DISCOUNT, 1)))


def merge_levels(values: Floats, weights: Floats, sections: Groups, *, can_drop: bool) -> MergePath:
    """Merge levels in order of relativity. Levels of different `sections` stay apart."""
    overall = weights.sum(1) @ values
    if len(overall) > MOST_MERGED:
        overall = np.round(MOST_MERGED * overall / (np.ptp(overall) or 1))
    keys, groups = np.unique(np.column_stack([sections, overall]), axis=0, return_inverse=True)
    return _merge_neighbours(
        values, weights, groups, keys[:, 0].astype(np.intp), np.ones(len(keys) - 1), can_drop=can_drop
    )


def _merge_neighbours(
    values: Floats, weights: Floats, groups: Groups, sections: Groups, preference: Floats, *, can_drop: bool
) -> MergePath:
    """Merge groups that are numbered in order. An edge's cost is weighed by the `preference` for it."""
    path, loss = MergePath([], [], []), _loss(values, weights, groups)
    means, totals = _merged(values, weights, groups)
    is_open = np.diff(sections) == 0
    while True:
        gaps, joint = np.diff(means), 1 / (1 / totals[:, 1:] + 1 / totals[:, :-1])
        costs = (joint * gaps**2).sum(0)
        if not (is_open & (costs < FREE)).any() and not (can_drop and len(costs) == 0):
            path.add(groups, len(costs) + 1, loss)
        if not is_open.any():
            break
        edge = int(np.argmin(np.where(is_open, costs * preference, np.inf)))
        both = totals[:, edge] + totals[:, edge + 1]
        means[:, edge + 1] -= gaps[:, edge] * totals[:, edge] / both
        totals[:, edge + 1] = both
        stays = np.arange(len(costs) + 1) != edge
        means, totals, is_open = means[:, stays], totals[:, stays], is_open[stays[:-1]]
        preference = preference[stays[:-1]]
        groups, loss = groups - (groups > edge), loss + costs[edge]
    return _dropped(path, values, weights) if can_drop else path


def _dropped(path: MergePath, values: Floats, weights: Floats) -> MergePath:
    one = np.zeros(values.shape[1], np.intp)
    path.add(one, 0, _loss(values, weights, one))
    return path


def merge_cells(values: Floats, weights: Floats, roundness: Sequence[Floats | None]) -> MergePath:
    """Merge a two-way table's rows and its columns, until it drops out. Its entries are its cells, row by row.

    An axis of bands has its edges' `roundness`, and only neighbours merge. On an axis of levels any two may.
    """
    path, loss, axes = MergePath([], [], []), 0.0, [np.arange(size) for size in values.shape]
    means, totals, preferences = values, weights, list(roundness)
    while min(means.shape) > 1:
        cells = (axes[0][:, None] * means.shape[1] + axes[1]).ravel()
        path.add(cells, means.size, loss)
        choices = [_cheapest_rows(means, totals, preferences[0]), _cheapest_rows(means.T, totals.T, preferences[1])]
        axis = int(choices[1][0] < choices[0][0])
        _, cost, first, second = choices[axis]
        merger = np.arange(means.shape[axis])
        merger = np.where(merger == second, first, merger - (merger > second))
        if axis:
            means, totals = _merged(means, totals, merger)
        else:
            means, totals = (part.T for part in _merged(means.T, totals.T, merger))
        if (preference := preferences[axis]) is not None:
            preferences[axis] = np.delete(preference, first)
        axes[axis], loss = merger[axes[axis]], loss + cost
    path = _dropped(path, values.reshape(1, -1), weights.reshape(1, -1))
    start = int((path.prices() < LEAST_WORTH).sum())
    return MergePath(path.groups[start:], path.rows[start:], path.loss[start:])


def _cheapest_rows(means: Floats, totals: Floats, preference: Floats | None) -> tuple[float, float, int, int]:
    """Return the next merge of two rows: its cost for each cell saved, its cost, and the rows."""
    count = len(means)
    first, second = np.triu_indices(count, 1) if preference is None else (np.arange(count - 1), np.arange(1, count))
    costs = ((means[first] - means[second]) ** 2 / (1 / totals[first] + 1 / totals[second])).sum(1)
    best = int(np.argmin(costs if preference is None else costs * preference))
    return costs[best] / means.shape[1], costs[best], int(first[best]), int(second[best])


def within(paths: Sequence[MergePath], most_rows: int) -> list[int]:
    """Return each table's place on its path, once the cheapest steps have left at most so many rows, if they can."""
    owners = np.repeat(np.arange(len(paths)), [len(path.rows) - 1 for path in paths])
    saved = np.concatenate([-np.diff(path.rows) for path in paths])
    order = np.argsort(np.concatenate([path.prices() for path in paths]), kind="stable")
    left = sum(path.rows[0] for path in paths) - np.append(0, np.cumsum(saved[order]))
    return [int(place) for place in np.bincount(owners[order][: (left > most_rows).sum()], minlength=len(paths))]
