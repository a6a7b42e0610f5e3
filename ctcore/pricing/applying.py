"""Applies changes to a book's tables, one after another."""

import difflib
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.manual.cells import at_most
from ctcore.models.manual.manual import TwoWayTable
from ctcore.portfolio.spelling import folded
from ctcore.pricing import changes as kinds
from ctcore.pricing import grid
from ctcore.pricing.book import RelativityTable, RenewalBook, Rows
from ctcore.wording import listed

T = TypeVar("T")
SWEEPS = 6
MOST_REFITTED = 150_000  # rows
FURTHEST = 1e4  # times the indicated relativity, up or down; any further is a slip
STEADYING = 20  # average policies that hold a refitted relativity to where it was


@dataclass(frozen=True)
class WorkingRates:
    """A book's tables and rates, part of the way through a list of changes.

        rate = base x the fitted rate x the product of proposed over indicated

    With only tables it is base x the product of proposed, times the sum of any `parts` and any risk's history.
    Two-way `pairs` multiply it too.
    """

    book: RenewalBook
    tables: list[RelativityTable]
    rows: list[Rows]
    rate: Floats  # for each of the book's policies
    base: float = 1.0
    tables_only: bool = False
    # For each table and row, the place of the last change that set it, or -1.
    set_by: tuple[NDArray[np.intp], ...] = ()
    # Likewise, the places of all the changes that have set it since it was last inside the model's interval.
    left_outside_by: tuple[list[tuple[int, ...]], ...] = ()
    changes: kinds.Changes = ()  # those applied so far
    parts: Floats | None = None  # (perils, policies): each one's share of the base, times its departures
    pairs: tuple[TwoWayTable, ...] = ()
    is_short: bool = False  # so rows that are priced alike are one row

    @property
    def applied(self) -> int:
        return len(self.changes)

    @classmethod
    def unchanged(cls, book: RenewalBook, *, by_peril: bool = False) -> Self:
        """Start from a book's own tables.

        `by_peril` follows each peril's tables through the changes, which takes longer.
        """
        tables, rows, _ = book.start
        if by_peril:
            tables = book.start_by_peril[0]
        set_by = tuple(np.full(table.factor.n_rows, -1) for table in tables)
        nobody: list[tuple[int, ...]] = [()]
        return cls(
            book,
            tables,
            rows,
            book["fitted"],
            set_by=set_by,
            left_outside_by=tuple(nobody * len(setters) for setters in set_by),
        )

    def place(self, name: str) -> int:
        """Return the place of a factor's table, whatever the case of its name."""
        names = [table.factor.name for table in self.tables]
        if name in names:
            return names.index(name)
        if folded(name) in (keys := list(map(folded, names))):
            return keys.index(folded(name))
        raise InputError(
            f"The model has no factor {name!r}. It has {listed(difflib.get_close_matches(name, names) or names, 20)}."
        )

    def with_proposed(self, t: int, proposed: Floats, *, by_hand: bool = True) -> Self:
        """Replace one table's relativities. The rows that move `by_hand` are put down to the change in hand."""
        table, changed = self.tables[t], replace(self.tables[t], proposed=proposed)
        if np.abs(np.log(proposed / table.indicated)).max() > np.log(FURTHEST):
            raise InputError(
                f"Together the changes move a relativity of {table.factor.name} over {FURTHEST:,.0f}-fold. "
                "Check whether one is repeated."
            )
        is_set = (proposed != table.proposed) & by_hand & ~grid.offcuts(table.factor)
        left_by = [
            () if not is_outside else (*earlier, self.applied) if now else earlier
            for earlier, now, is_outside in zip(self.left_outside_by[t], is_set, changed.outside, strict=True)
        ]
        return replace(
            self,
            tables=_with(self.tables, t, changed),
            rate=self.rate * (proposed / table.proposed)[self.rows[t]],
            set_by=tuple(_with(list(self.set_by), t, np.where(is_set, self.applied, self.set_by[t]))),
            left_outside_by=tuple(_with(list(self.left_outside_by), t, left_by)),
        )

    def with_departures(self, t: int, departures: Floats) -> Self:
        """Replace the perils' departures from one table.

        Those of a factor that decides cover stay as they are, since they hold each peril's switch.
        """
        table = self.tables[t]
        if not len(departures) or self.book.decides_cover(table.factor.name):
            return self
        rates = replace(self, tables=_with(self.tables, t, replace(table, departures=departures)))
        if self.parts is None:
            return rates
        parts = self.parts * (departures / table.departures)[:, self.rows[t]]
        return replace(rates, parts=parts, rate=self.rate * parts.sum(0) / self.parts.sum(0))

    def with_cuts(self, t: int, cuts: list[float]) -> Self:
        """Cut one table's bands at more edges, which changes no price."""
        table = self.tables[t]
        if not (new := [cut for cut in cuts if np.isfinite(cut) and cut not in table.factor.cuts]):
            return self
        factor, old = grid.with_cuts(table.factor, new, self.book.values[table.factor.name])
        hidden = grid.offcuts(factor)
        left_by = [() if hidden[row] else self.left_outside_by[t][was] for row, was in enumerate(old)]
        pairs = (
            replace(
                pair,
                first=pair.first[old] if pair.pair[0] == t else pair.first,
                second=pair.second[old] if pair.pair[1] == t else pair.second,
            )
            for pair in self.pairs
        )
        return replace(
            self,
            pairs=tuple(pairs),
            tables=_with(self.tables, t, table.at(factor, old)),
            rows=_with(self.rows, t, factor.rows_of(self.book.policies[factor.name])),
            set_by=tuple(_with(list(self.set_by), t, np.where(hidden, -1, self.set_by[t][old]))),
            left_outside_by=tuple(_with(list(self.left_outside_by), t, left_by)),
        )

    def without_pairs_of(self, t: int) -> Self:
        """Take out the two-way tables that have one factor, and keep the total."""
        rate = self.rate
        for pair in self.pairs:
            if t in pair.pair:
                rate = rate / pair.at(self.rows)
        return replace(self, rate=rate, pairs=tuple(p for p in self.pairs if t not in p.pair)).at_total_of(self.rate)

    def scaled(self, multiple: float) -> Self:
        return replace(self, base=self.base * multiple, rate=self.rate * multiple)

    def at_total_of(self, rate: Floats) -> Self:
        """Scale the base, so that the book's total is that under another rate."""
        return self.scaled(float(rate @ self.book["exposure"] / (self.rate @ self.book["exposure"])))

    def rebased(self) -> Self:
        return self.at_total_of(self.book["fitted"])

    def has_dropped_out(self, t: int) -> bool:
        """Say whether a short tariff has no table of its own for a factor. Its relativities must then stay at 1."""
        return self.is_short and not self.tables[t].count_rows()

    @property
    def movable(self) -> list[int]:
        """The places of the tables that a change to all factors may move: no cover flag's, and none that is gone."""
        return [
            t
            for t, table in enumerate(self.tables)
            if table.factor.name not in self.book.cover_flags and not self.has_dropped_out(t)
        ]

    def volumes(self, t: int) -> Floats:
        """Return what each row's relativity multiplies, in all. A row that no policy holds gets next to nothing."""
        table = self.tables[t]
        volumes = np.bincount(self.rows[t], self.rate * self.book["exposure"], table.factor.n_rows) / table.proposed
        return np.asarray(volumes + 1e-12 * volumes.sum())

    def after(self, change: kinds.AnyChange) -> "WorkingRates":
        return replace(_apply(self, change), changes=(*self.changes, change))


def _with(items: list[T], place: int, item: T) -> list[T]:
    return [*items[:place], item, *items[place + 1 :]]


def _apply(rates: WorkingRates, change: kinds.AnyChange) -> WorkingRates:
    match change:
        case kinds.Multiply() | kinds.Set() | kinds.Group():
            return _of_values(rates, change)
        case kinds.Band():
            return _banded(rates, change)
        case kinds.Smooth() | kinds.Monotone():
            return _reshaped(rates, change)
        case kinds.PartWay():
            return _part_way(rates, change)
        case kinds.EarnedChange():
            return _learned(rates, change)
        case kinds.TablesOnly():
            return _tables_only(rates)
        case kinds.Refit():
            return _refitted(rates)
        case kinds.Rebase():
            return rates.rebased()
    return rates


def _of_values(rates: WorkingRates, change: kinds.Multiply | kinds.Set | kinds.Group) -> WorkingRates:
    t = rates.place(change.factor)
    factor = rates.tables[t].factor
    if change.levels:
        rows = grid.rows_named(factor, change.levels)
    else:
        edges = grid.edges_of(change, factor, rates.book.values[factor.name])
        rates = rates.with_cuts(t, list(edges))
        rows = grid.bands_between(rates.tables[t].factor, *edges)
    # A missing value is priced as an unseen one where the model never met it.
    if factor.missing_row in rows and change.levels and not factor.exposure[factor.missing_row]:
        raise InputError(
            f"The model never met a missing {factor.name}, so prices it as (any other value). Change that."
        )
    proposed, departures = rates.tables[t].proposed.copy(), rates.tables[t].departures.copy()
    if isinstance(change, kinds.Multiply):
        proposed[rows] *= change.multiplier
        return rates.with_proposed(t, proposed)
    if isinstance(change, kinds.Set):
        proposed[rows], departures[:, rows] = change.relativity, 1
    elif len(rows) < 2:
        raise InputError("A group needs at least two levels or bands.")
    else:
        return pooled(rates, t, rows, np.zeros_like(rows))
    return rates.with_proposed(t, proposed).with_departures(t, departures)


def pooled(
    rates: WorkingRates, t: int, rows: NDArray[np.intp], pool: NDArray[np.intp], *, by_hand: bool = True
) -> WorkingRates:
    """Give the `rows` in each pool one relativity, for all perils together and for each."""
    proposed, departures = rates.tables[t].proposed.copy(), rates.tables[t].departures.copy()
    volumes = rates.volumes(t)[rows]
    totals = volumes * proposed[rows]
    proposed[rows] = np.bincount(pool, totals)[pool] / np.bincount(pool, volumes)[pool]
    for departure in departures:
        departure[rows] = np.bincount(pool, totals * departure[rows])[pool] / np.bincount(pool, totals)[pool]
    return rates.with_proposed(t, proposed, by_hand=by_hand).with_departures(t, departures)


def _banded(rates: WorkingRates, change: kinds.Band) -> WorkingRates:
    t = rates.place(change.factor)
    factor = rates.tables[t].factor
    grid.require_number(factor)
    values = rates.book.values[factor.name]
    cuts = sorted(change.starts)
    if not any(values[0] < cut <= values[-1] for cut in cuts):
        raise InputError(f"Those bands do not divide {factor.name}, which runs from {values[0]:g} to {values[-1]:g}.")
    rates = rates.with_cuts(t, cuts)
    band = np.searchsorted(cuts, [-np.inf, *rates.tables[t].factor.cuts], side="right")
    return pooled(rates, t, np.arange(len(band)), band)


def _reshaped(rates: WorkingRates, change: kinds.Smooth | kinds.Monotone) -> WorkingRates:
    """Smooth a table, or make it rise or fall. Either leaves the total as it was."""
    t = rates.place(change.factor)
    table = rates.tables[t]
    grid.require_number(table.factor)
    count = len(table.factor.points)
    curve, volumes = table.proposed[:count], rates.volumes(t)[:count]
    points, departures = np.array(table.factor.points), table.departures.copy()
    if isinstance(change, kinds.Monotone):
        shaped = optimize.isotonic_regression(curve, weights=volumes, increasing=change.rising).x
        shaped = np.where(np.isclose(shaped, curve, rtol=1e-12, atol=0), curve, shaped)
        departures[:, :count] = 1  # or a policy's own mix of perils could still turn back
        rates = rates.without_pairs_of(t)
    else:
        shaped = np.exp(_local_lines(points, np.log(curve), volumes, change.width))
        shaped *= volumes @ curve / (volumes @ shaped)
        for departure in departures:
            departure[:count] = np.exp(_local_lines(points, np.log(departure[:count]), volumes, change.width))
    return rates.with_proposed(t, np.append(shaped, table.proposed[count:])).with_departures(t, departures)


def _local_lines(x: Floats, y: Floats, weights: Floats, width: float) -> Floats:
    """Fit a weighted line through each point's neighbours, which unlike their mean does not flatten the ends."""
    gap = x - x[:, None]
    near = np.exp(-0.5 * (gap / width) ** 2) * weights
    near /= near.sum(1, keepdims=True)
    centre, mean = (near * gap).sum(1), near @ y
    gap -= centre[:, None]
    slope = (near * gap) @ y / ((near * gap**2).sum(1) + (0.05 * width) ** 2)
    return np.asarray(mean - slope * centre)


def _part_way(rates: WorkingRates, change: kinds.PartWay) -> WorkingRates:
    if not rates.book.has_current:
        raise InputError("The current rates are not known. Import the portfolio with its premium or its incumbent.")
    for t in [rates.place(change.factor)] if change.factor else rates.movable:
        if rates.has_dropped_out(t):
            raise InputError(f"{change.factor} has dropped out of the tariff. Make this change before tables only.")
        table = rates.tables[t]
        rates = rates.with_proposed(t, table.current ** (1 - change.share) * table.proposed**change.share)
        rates = rates.with_departures(t, table.departures**change.share)
    return rates


def _learned(rates: WorkingRates, change: kinds.EarnedChange) -> WorkingRates:
    """Apply a change that later experience has earned. The claims made it, so it is no judgement against them."""
    if change.factor is None:
        return rates.scaled(change.multipliers[0])
    t = rates.place(change.factor)
    factor = rates.tables[t].factor
    multipliers = np.ones(factor.n_rows)
    if change.levels:
        given = dict(zip(change.levels, change.multipliers, strict=True))
        multipliers[: len(factor.levels)] = [given.get(level, 1.0) for level in factor.levels]
    else:
        bands = np.searchsorted(change.cuts, factor.typical_values(), side="right")
        multipliers[: len(bands)] = np.array(change.multipliers)[bands]
    return rates.with_proposed(t, rates.tables[t].proposed * multipliers, by_hand=False)


def _tables_only(rates: WorkingRates) -> WorkingRates:
    product = np.prod([table.proposed[rows] for table, rows in zip(rates.tables, rates.rows, strict=True)], axis=0)
    parts = None
    if rates.book.perils:
        parts = rates.book.start_by_peril[1][:, None]
        for table, rows in zip(rates.tables, rates.rows, strict=True):
            parts = parts * table.departures[:, rows]
        product *= parts.sum(0)
    product *= rates.book.history
    base = float(rates.rate @ rates.book["exposure"] / (product @ rates.book["exposure"]))
    return replace(rates, base=base, rate=base * product, tables_only=True, parts=parts)


def _refitted(rates: WorkingRates) -> WorkingRates:
    free = [t for t in rates.movable if (rates.set_by[t] < 0).all()]
    if not free or all((set_by < 0).all() for set_by in rates.set_by):
        raise InputError("A refit needs some factors that have been changed, and some that have not.")
    rates = rates.rebased()
    used = at_most(np.arange(len(rates.rate)), MOST_REFITTED)
    # The rows that a short tariff has merged move together.
    groups = {t: rates.tables[t].groups() if rates.is_short else np.arange(len(rates.set_by[t])) for t in free}
    exposure, rows = rates.book["exposure"][used], {t: groups[t][rates.rows[t][used]] for t in free}
    now, wanted = rates.rate[used] * exposure, rates.book["fitted"][used] * exposure
    moves, steady = {t: np.ones(rates.tables[t].factor.n_rows) for t in free}, STEADYING * wanted.mean()
    goals = {t: np.bincount(rows[t], wanted, len(moves[t])) + steady for t in free}
    for t in free * SWEEPS:
        step = goals[t] / (np.bincount(rows[t], now, len(moves[t])) + steady * moves[t])
        moves[t], now = moves[t] * step, now * step[rows[t]]
    for t in free:
        rates = rates.with_proposed(t, rates.tables[t].proposed * moves[t][groups[t]], by_hand=False)
    return rates.rebased()
