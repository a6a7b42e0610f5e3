"""Limits renewals' falls in the tables themselves, so that no renewal is priced above new business."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.manual.cells import at_most
from ctcore.pricing.applying import WorkingRates
from ctcore.pricing.changes import Changes, standing

MOST_FITTED = 40_000  # renewals
MOST_ROUNDS = 8  # of solving the target again, since a cap, a minimum or an expense makes prices bend
PENALTY = 3.0  # for each unit of a fall beyond the limit, against half the square of a price's move; both in logs
MARGIN = 0.01  # inside the limit, over which the penalty sets in
SETTLED = MARGIN / 10  # the mean move of prices in a round, after which there is no other
LEAST_MOVE = 1e-3  # any smaller is no change to a table


@dataclass(frozen=True)
class _MovableTable:
    """A table whose groups of rows that are priced alike may each move towards today's relativity."""

    t: int
    groups: NDArray[np.intp]  # of each row
    to_current: Floats  # for each group, the whole way, in logarithms


def limited(rates: WorkingRates, changes: Changes, new_business: Callable[[WorkingRates], Floats]) -> WorkingRates:
    """Move relativities back towards today's, so that few renewals fall beyond the limits' `table_floor`.

    `new_business` gives each policy's price under some rates, with the target solved.
    """
    book, limits = rates.book, standing(changes)[1]
    assert limits and limits.table_floor is not None
    used = at_most(book.renewing, MOST_FITTED)
    lowest, prices = (1 + limits.table_floor) * book["charged"][used], new_business(rates)[used]
    if prices @ book.years[used] < lowest @ book.years[used]:
        raise InputError(
            f"Prices as a whole fall by more than {abs(100 * limits.table_floor):g}%, so no tables could hold renewals "
            "to that. Widen the limit, or change the target."
        )
    if (prices >= lowest).all() or not (tables := _movable(rates, used)):
        return rates

    blocks = [sparse.eye_array(len(m.to_current), format="csr")[m.groups[rates.rows[m.t][used]]] for m in tables]
    design, whole_way = sparse.hstack(blocks, format="csr"), np.concatenate([m.to_current for m in tables])
    weights = prices * book.years[used] / (prices @ book.years[used])
    # The moves are recorded against the limits' own place in the list.
    start = replace(rates, changes=changes[: max(place for place, change in enumerate(changes) if change is limits)])
    moves, at_first = np.zeros(len(whole_way)), (lowest - prices).clip(min=0) @ book.years[used]
    for _ in range(MOST_ROUNDS):
        shortfall = np.log(lowest / prices.clip(min=1e-12)) + _centred(design @ moves, weights)
        moves = _least_moves(design, weights, shortfall, whole_way, moves)
        moved = replace(_with_moves(start, tables, moves), changes=rates.changes)
        earlier, prices = prices, new_business(moved)[used]
        if abs(prices / earlier.clip(min=1e-12) - 1) @ weights < SETTLED:
            break
    # Once the target is solved again, moves can leave the falls worse than they were.
    return moved if (lowest - prices).clip(min=0) @ book.years[used] < at_first else rates


def _movable(rates: WorkingRates, used: NDArray[np.intp]) -> list[_MovableTable]:
    tables, years = [], rates.book.years[used]
    for t in rates.movable:
        table = rates.tables[t]
        groups, rows = table.groups(), rates.rows[t][used]
        gaps = _centred(np.log(table.current / table.proposed)[rows], years / years.sum())
        totals, volumes = (np.bincount(groups[rows], values, groups.max() + 1) for values in (gaps * years, years))
        tables.append(_MovableTable(t, groups, np.divide(totals, volumes, out=0 * totals, where=volumes > 0)))
    return tables


def _centred(logs: Floats, weights: Floats) -> Floats:
    return np.asarray(logs - logs @ weights)


def _least_moves(
    design: sparse.csr_array, weights: Floats, shortfall: Floats, whole_way: Floats, start: Floats
) -> Floats:
    """Find the groups' moves that best trade the prices' departures against their `shortfall` from the limit.

    The penalty is linear in a shortfall, so that a few policies which no table can reach do not decide the rest.
    """
    scale = (design.T @ weights + 1e-6) ** -0.5  # puts large and small groups on one footing, which is quicker

    def loss(scaled: Floats) -> tuple[float, Floats]:
        moves = _centred(design @ (scale * scaled), weights)  # the target takes back any change in the total
        beyond = (shortfall + MARGIN - moves).clip(min=0)
        slope = np.minimum(beyond / MARGIN, 1)
        by_policy = weights * (moves - PENALTY * slope)
        value = weights @ (moves**2 / 2 + PENALTY * slope * (beyond - MARGIN * slope / 2))
        return float(value), scale * (design.T @ (by_policy - weights * by_policy.sum()))

    bounds = optimize.Bounds(whole_way.clip(max=0) / scale, whole_way.clip(min=0) / scale)
    best = optimize.minimize(loss, start / scale, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60})
    return np.asarray(scale * best.x)


def _with_moves(rates: WorkingRates, tables: list[_MovableTable], moves: Floats) -> WorkingRates:
    """Apply each group's move, and keep the total."""
    before = rates.rate
    by_table = np.split(np.where(abs(moves) < LEAST_MOVE, 0, moves), np.cumsum([len(m.to_current) for m in tables]))
    for movable, by_group in zip(tables, by_table, strict=False):
        proposed = rates.tables[movable.t].proposed * np.exp(by_group[movable.groups])
        rates = rates.with_proposed(movable.t, _in_the_same_direction(rates, movable.t, proposed))
    return rates.at_total_of(before)


def _in_the_same_direction(rates: WorkingRates, t: int, proposed: Floats) -> Floats:
    """Keep a curve that only rose, or only fell, from turning back."""
    count = len(rates.tables[t].factor.points)
    steps = np.diff(rates.tables[t].proposed[:count])
    rises, falls = bool((steps > 0).any()), bool((steps < 0).any())
    if rises == falls or (np.diff(proposed[:count]) * (1 if rises else -1) >= 0).all():
        return proposed
    # Bands that share a relativity are fitted as one, so that they still share it exactly.
    groups = rates.tables[t].groups()[:count]
    firsts, volumes = np.unique(groups, return_index=True)[1], np.bincount(groups, rates.volumes(t)[:count])
    curve = optimize.isotonic_regression(proposed[firsts], weights=volumes, increasing=rises).x
    return np.append(curve[groups], proposed[count:])
