"""A proposal, worked out: all that is needed to price with it, beside the fitted model."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.analysis.covers import ONE_COVER
from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.manual.factors import Factor
from ctcore.models.manual.manual import TwoWayTable
from ctcore.portfolio.money import NotCovered
from ctcore.pricing import grid, table_floor
from ctcore.pricing import perils as peril_changes
from ctcore.pricing.applying import WorkingRates
from ctcore.pricing.book import ROUNDING, RenewalBook
from ctcore.pricing.changes import (
    MOST_CHANGES,
    AnyChange,
    Changes,
    EarnedChange,
    Lapses,
    TablesOnly,
    build_up_in,
    fixed_expense_in,
    lapses_in,
    standing,
)
from ctcore.pricing.lapses.renewals import Renewals
from ctcore.pricing.perils import PerilMultipliers
from ctcore.pricing.short import shortening
from ctcore.pricing.short.validating import LengthChoice
from ctcore.pricing.solving import solve
from ctcore.tariff.loadings import CoverLoadings
from ctcore.tariff.premium import LEAST_PREMIUM, MOST_PRICE, PremiumRule

STRIDE = 50  # changes; a long list is worked out so many at a time, which bounds the recursion


class ProposedTable(BaseModel, frozen=True):
    """One factor's relativities in a proposal, by row. What is not known is None."""

    factor: Factor
    indicated: list[float]
    proposed: list[float]
    lower: list[float | None]
    upper: list[float | None]
    current: list[float | None]
    set_by: list[int]  # the place of the last change that set it, or -1
    left_outside_by: list[tuple[int, ...]] = []  # those that set it since it was last inside the interval

    def array(self, name: str) -> Floats:
        return np.array(getattr(self, name), dtype=float)


class ProposedPeril(BaseModel, frozen=True):
    """One peril's share of a tariff of tables.

    Its rate is the base, times its share, times each table's proposed relativity and its own departure from that.
    """

    name: str
    share: float
    departures: list[list[float]]  # by table and row; nil where it is not covered
    not_covered: NotCovered | None


class ProposedPair(BaseModel, frozen=True):
    """A two-way table, for all perils. Its last row and column are for values that it does not know, and hold 1."""

    tables: tuple[int, int]  # the places of its factors' own tables
    groups: tuple[list[int], list[int]]  # for each factor, its own table's row -> its row or column here
    relativities: list[list[float]]

    @property
    def cells(self) -> int:
        """How many relativities it adds to the tariff."""
        return (len(self.relativities) - 1) * (len(self.relativities[0]) - 1)

    def table(self) -> TwoWayTable:
        first, second = map(np.array, self.groups)
        return TwoWayTable(np.array(self.tables), first, second, np.array(self.relativities))


class ProposedRates(BaseModel, frozen=True):
    """A proposal's tables, premium rule and loadings, as its changes leave them."""

    changes: Changes
    tables: list[ProposedTable]
    base: float
    tables_only: bool
    pricing: PremiumRule | None
    is_premium: bool  # `pricing` gives a premium, and not a rate of the response
    explained: float | None  # the share of the current rates' variance that their estimated tables explain
    perils: list[ProposedPeril] = []  # if there are only tables, and each peril has its own
    pairs: list[ProposedPair] = []
    is_short: bool = False  # so rows that are priced alike are shown, and exported, as one
    choice: LengthChoice | None = None  # of its length, unless it has every row and no two-way table was asked for
    peril_multipliers: list[PerilMultipliers] = []
    loadings: CoverLoadings | None = None  # with a build-up, what takes the rate to that on which `pricing` acts
    before_table_floor: "ProposedRates | None" = None  # if falls are limited in the tables, the same without that

    @classmethod
    def of(cls, book: RenewalBook, changes: Changes) -> "ProposedRates":
        """Work some changes out on a book."""
        limits = standing(changes)[1]
        if limits and limits.table_floor is not None:
            return _with_table_floor(book, tuple(changes))
        return _without_table_floor(book, tuple(changes))

    @classmethod
    def from_rates(cls, rates: WorkingRates, changes: Changes) -> Self:
        """Price the tables that some changes have led to."""
        book = rates.book
        _refuse_dearer_for_less_cover(rates)
        tables = [
            ProposedTable(
                factor=table.factor,
                indicated=table.indicated.tolist(),
                proposed=table.proposed.tolist(),
                lower=_listed(table.lower),
                upper=_listed(table.upper),
                # A short tariff's working tables hold only each group's mean of today's relativities.
                current=_listed(
                    start.current[start.factor.rows_for(table.factor)] if rates.is_short else table.current
                ),
                set_by=set_by.tolist(),
                left_outside_by=left_by,
            )
            for table, start, set_by, left_by in zip(
                rates.tables, book.start[0], rates.set_by, rates.left_outside_by, strict=True
            )
        ]
        if loadings := _loadings(book, changes):
            # Quotes and exports name the channel as the book does.
            target, spelt = standing(changes)[0], {"build_up": loadings.build_up}
            changes = tuple(change.model_copy(update=spelt) if change is target else change for change in changes)
        unpriced = cls(
            changes=changes,
            tables=tables,
            base=rates.base,
            tables_only=rates.tables_only,
            pricing=None,
            is_premium=False,
            explained=book.start[2] if book.has_current and not book.live else None,
            perils=_perils(rates),
            pairs=[
                ProposedPair(
                    tables=pair.pair.tolist(),
                    groups=(pair.first.tolist(), pair.second.tolist()),
                    relativities=pair.values.tolist(),
                )
                for pair in rates.pairs
            ],
            is_short=rates.is_short,
            choice=length_chosen(book, changes),
            peril_multipliers=peril_changes.multipliers(rates, changes),
            loadings=loadings,
        )
        loaded = unpriced.loaded_on(book, rates.rate, rates.rows)
        pricing = solve(book, loaded, unpriced.indicated_on(book), changes, renewals_of(book, changes))
        _refuse_absurd_prices(book, loaded, pricing)
        return unpriced.model_copy(update={"pricing": pricing, "is_premium": bool(pricing) and book.is_premium})

    @property
    def lapses(self) -> Lapses | None:
        return lapses_in(self.changes)

    def by_cover(self, rate: Floats, rows: list[np.ndarray], fitted_by_peril: Callable[[], Floats]) -> Floats:
        """Split what `rate` gives among the perils, and apply their own changes. Shape (policies, covers).

        It stays whole, in one column, unless some peril has a change or a loading of its own.
        """
        if not (self.peril_multipliers or (self.loadings and self.loadings.covers != ONE_COVER)):
            return rate[:, None]
        by_cover = split(rate, np.column_stack(self._peril_parts(rows)) if self.perils else fitted_by_peril())
        for change in self.peril_multipliers:
            by_cover[:, change.peril] *= np.array(change.multipliers)[0 if change.table is None else rows[change.table]]
        return by_cover

    def loaded(self, by_cover: Floats, policies: pd.DataFrame) -> Floats:
        """Return the rate on which `pricing` acts. With a build-up, it is a premium already."""
        if self.loadings:
            by_cover = self.loadings.premiums(by_cover, self.loadings.commission(policies))
        return np.asarray(by_cover.sum(1))

    def loaded_on(self, book: RenewalBook, rate: Floats, rows: list[np.ndarray]) -> Floats:
        """Return `loaded` for a book's policies."""
        channel = book.channel(self.loadings.build_up.channel_column if self.loadings else None)
        return self.loaded(self.by_cover(rate, rows, lambda: book.peril_rates), channel)

    def indicated_on(self, book: RenewalBook) -> Floats:
        """Return what a target is judged on: each policy's `best_estimate` or, with a build-up, the premium for it."""
        if not self.loadings:
            return best_estimate(book, self.changes)
        return self.loaded(estimate_by_cover(book, self.changes), book.channel(self.loadings.build_up.channel_column))

    def groups(self, t: int) -> NDArray[np.intp]:
        """Number the groups of one table's rows that are priced alike."""
        table = self.tables[t]
        return grid.priced_alike(table.factor, np.array([table.proposed, *(p.departures[t] for p in self.perils)]))

    def count_rows(self) -> int:
        """Count the relativities that a person must read: each band, group of levels and two-way cell."""
        return sum(int(self.groups(t).max()) for t in range(len(self.tables))) + sum(p.cells for p in self.pairs)

    def dropped_out(self) -> list[str]:
        """Name the factors that a short tariff has no table for, of one way or two, or for a change to one peril."""
        in_others = {t for pair in self.pairs for t in pair.tables} | {each.table for each in self.peril_multipliers}
        flat = [t for t in range(len(self.tables)) if self.is_short and not self.groups(t).any()]
        return [self.tables[t].factor.name for t in flat if t not in in_others]

    def pair_name(self, pair: ProposedPair) -> str:
        return " x ".join(self.tables[t].factor.name for t in pair.tables)

    def multipliers(self) -> list[Floats]:
        """Return what multiplies the base from each table.

        Unless there are only tables, so does the fitted model's rate.
        """
        return [t.array("proposed") / (1 if self.tables_only else t.array("indicated")) for t in self.tables]

    def rows(self, policies: pd.DataFrame) -> list[np.ndarray]:
        """Return each policy's row in each table."""
        return [table.factor.rows_of(policies[table.factor.name]) for table in self.tables]

    def rate(self, fitted: Any, rows: list[np.ndarray], history: Any) -> Floats:
        """Apply the changes to the fitted model's rates. `fitted` may have a column for each member.

        `history` is the multiplier for each risk's past that is in those rates. Tables alone keep it.
        """
        multiple = np.full(len(rows[0]), self.base) * (history if self.tables_only else 1.0)
        for multipliers, table_rows in zip(self.multipliers(), rows, strict=True):
            if (multipliers != 1).any():
                multiple *= multipliers[table_rows]
        for pair in self.pairs:
            multiple *= pair.table().at(rows)
        if self.perils:
            multiple *= sum(self._peril_parts(rows))
        multiple = multiple.reshape(-1, *[1] * (np.ndim(fitted) - 1))
        return np.asarray(multiple if self.tables_only else multiple * fitted)

    def _peril_parts(self, rows: list[np.ndarray]) -> list[Any]:
        return [
            peril.share * math.prod(np.array(table)[at] for table, at in zip(peril.departures, rows, strict=True))
            for peril in self.perils
        ]


@lru_cache(maxsize=4)
def _without_table_floor(book: RenewalBook, changes: Changes) -> ProposedRates:
    return ProposedRates.from_rates(final_rates(book, changes), changes)


@lru_cache(maxsize=4)
def _with_table_floor(book: RenewalBook, changes: Changes) -> ProposedRates:
    unlimited = final_rates(book, changes)
    before = ProposedRates.from_rates(unlimited, changes)

    def new_business(rates: WorkingRates) -> Floats:
        proposed = before if rates is unlimited else ProposedRates.from_rates(rates, changes)
        assert proposed.pricing
        return proposed.pricing.new_business(proposed.loaded_on(book, rates.rate, rates.rows))

    limited = table_floor.limited(unlimited, changes, new_business)
    return ProposedRates.from_rates(limited, changes).model_copy(update={"before_table_floor": before})


def split(rate: Floats, parts: Floats) -> Floats:
    """Split each policy's rate in proportion to its (policies, perils) `parts`."""
    whole = parts.sum(1)
    return np.asarray(parts * np.divide(rate, whole, out=np.zeros(len(rate)), where=whole > 0)[:, None])


def _loadings(book: RenewalBook, changes: Changes) -> CoverLoadings | None:
    if not (build_up := build_up_in(changes)):
        return None
    if not book.is_premium:
        raise InputError("A build-up needs a review of cost, on a portfolio that has its premium.")
    covers = [peril.name for peril in book.perils] or ONE_COVER
    return CoverLoadings(
        build_up=build_up.spelt_as(covers, {name: levels for name, (_, levels) in book.channels.items()}),
        covers=covers,
        levels=book.peril_levels or [book.level] * len(covers),
    )


def _perils(rates: WorkingRates) -> list[ProposedPeril]:
    if rates.parts is None:
        return []
    # A factor that has dropped out leaves each peril one figure, which goes into its share.
    constants = np.array(
        [np.where(rates.has_dropped_out(t), table.departures[:, 0], 1) for t, table in enumerate(rates.tables)]
    )
    return [
        ProposedPeril(
            name=peril.name,
            share=rates.book.start_by_peril[1][k] * constants[:, k].prod(),
            departures=[(table.departures[k] / constants[t, k]).tolist() for t, table in enumerate(rates.tables)],
            not_covered=peril.not_covered,
        )
        for k, peril in enumerate(rates.book.perils)
    ]


def _refuse_absurd_prices(book: RenewalBook, rate: Floats, pricing: PremiumRule | None) -> None:
    prices = pricing.new_business(rate) if pricing else rate
    if not prices.max() <= MOST_PRICE:
        raise InputError(f"These changes give a price of {prices.max():.3g}. Check the multipliers and the minimum.")
    if pricing and book.is_premium and (nil := int((prices < LEAST_PREMIUM).sum())):
        raise InputError(
            f"These changes leave {nil:,} of the policies with a premium of nil. Check the multipliers and the target, "
            "or set a minimum premium."
        )


def _refuse_dearer_for_less_cover(rates: WorkingRates) -> None:
    for table in (rates.tables[rates.place(name)] for name in rates.book.cover_flags):
        move = dict(zip(table.factor.levels, table.proposed / table.indicated, strict=False))
        if move.get("No", 0) > move.get("Yes", np.inf) * (1 + ROUNDING):
            raise InputError(
                f"That could make less cover cost more: {table.factor.name} only switches a peril on or off, so No "
                "cannot be raised against Yes."
            )


def _listed(values: Floats) -> list[Any]:
    return [None if np.isnan(value) else value for value in values.tolist()]


def best_estimate(book: RenewalBook, changes: Changes) -> Floats:
    """Estimate each policy's rate at the book's level: the fitted one, with only what new experience earned."""
    if not (learned := tuple(change for change in changes if isinstance(change, EarnedChange))):
        return book.level * book["fitted"]
    return book.level * rates_after(book, learned).rebased().rate


def estimate_by_cover(book: RenewalBook, changes: Changes) -> Floats:
    """Return (policies, covers) the `best_estimate`, at the model's own level."""
    rate = best_estimate(book, changes) / book.level
    return split(rate, book.peril_rates) if book.perils else rate[:, None]


def renewals_of(book: RenewalBook, changes: Changes) -> Renewals | None:
    """Return the book's renewals with their costs and their chances, if the changes assume anything of lapses."""
    if not (lapses := lapses_in(changes)):
        return None
    if not book.is_premium:
        raise InputError("An assumption about lapses needs a review of cost, on a portfolio that has its premium.")
    learned = (change for change in changes if isinstance(change, EarnedChange))
    return _renewals(book, lapses, (*learned, *filter(None, standing(changes)[:1])))


@lru_cache(maxsize=3)
def _renewals(book: RenewalBook, lapses: Lapses, changes: Changes) -> Renewals:
    """Lay the renewals out. `changes` are only those that bear on costs, so an edit to a table finds them ready."""
    loadings = _loadings(book, changes)
    cost = estimate_by_cover(book, changes) if loadings else best_estimate(book, changes)[:, None] / book.level
    return Renewals.of(book, lapses, cost, loadings, fixed_expense_in(changes))


def rates_after(book: RenewalBook, changes: Changes) -> WorkingRates:
    """Return a book's tables after some changes, but before any to one peril, the target and the limits."""
    if len(changes) > MOST_CHANGES:
        raise InputError(f"There are {len(changes):,} changes; the limit is {MOST_CHANGES:,}.")
    by_peril = bool(book.perils) and any(isinstance(change, TablesOnly) for change in changes)
    # A later choice of tables replaces an earlier one, so that a short tariff can be made longer again.
    last = max((place for place, change in enumerate(changes) if isinstance(change, TablesOnly)), default=0)
    return _remembered(book, (*map(_with_every_row, changes[:last]), *changes[last:]), by_peril)


def _with_every_row(change: AnyChange) -> AnyChange:
    return change.model_copy(update={"rows": "every", "two_way": False}) if isinstance(change, TablesOnly) else change


@lru_cache(maxsize=8)
def choice_of_length(book: RenewalBook, changes: Changes, tables: TablesOnly) -> LengthChoice:
    """Return the lengths of tariff that can follow some changes, with the one that `tables` asks for."""
    return shortening.choice(rates_after(book, (*changes, _with_every_row(tables))), tables)


def length_chosen(book: RenewalBook, changes: Changes) -> LengthChoice | None:
    """Return the choice of length that some changes make, unless they keep every table as it is."""
    places = [place for place, change in enumerate(changes) if isinstance(change, TablesOnly)]
    if not places or not isinstance(tables := changes[places[-1]], TablesOnly) or tables.is_plain:
        return None
    return choice_of_length(book, changes[: places[-1]], tables)


def at_the_length_chosen(changes: Changes, choice: LengthChoice | None) -> Changes:
    """Return some changes with the length that was chosen in place of "shortest".

    On fewer claims more is within noise, so the same changes would otherwise give a shorter tariff.
    """
    if not choice:
        return changes
    length = {"rows": max(choice.chosen.rows, 1), "two_way": choice.chosen.two_way}
    return tuple(
        change.model_copy(update=length) if isinstance(change, TablesOnly) and change.rows == "shortest" else change
        for change in changes
    )


def final_rates(book: RenewalBook, changes: Changes) -> WorkingRates:
    """Return `rates_after`, with the tables cut for any changes to single perils. Those are a proposal's tables."""
    return peril_changes.with_edges(rates_after(book, changes), changes)


@lru_cache(maxsize=12)
def _remembered(book: RenewalBook, changes: Changes, by_peril: bool) -> WorkingRates:
    """Apply some changes, and remember the result.

    An edit adds to the list before it, so only its own change is worked out.
    """
    if not changes:
        return WorkingRates.unchanged(book, by_peril=by_peril)
    done = len(changes) - 1 if len(changes) % STRIDE else len(changes) - STRIDE
    rates = _remembered(book, changes[:done], by_peril)
    for change in changes[done:]:
        rates = rates.after(change)
        if isinstance(change, TablesOnly) and not change.is_plain:
            rates = shortening.shortened(rates, change)
    return rates
