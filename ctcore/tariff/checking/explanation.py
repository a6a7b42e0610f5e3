"""An engine's prices, and an explanation of them: the rate book, and the faults found in it so far.

Prices have no noise but their rounding. So a fault is judged by how many quotes it brings into agreement, and a quote
that agrees already clears its levels.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.indication.build_up import BuildUp
from ctcore.models.manual.factors import Codes, Factor, encode, first_rows, row_labels
from ctcore.tariff.bands import band_name
from ctcore.tariff.premium import PremiumRule
from ctcore.tariff.rate_book import RateBook

Mask = NDArray[np.bool_]
# The last three are not proved, since no one figure gives the engine's prices.
Kind = Literal[
    "base rate", "relativity", "band edge", "pricing", "build-up", "history", "history inputs", "suspect", "pattern"
]


@dataclass(frozen=True)
class Fault:
    """One way in which an engine differs from the rate book."""

    kind: Kind
    quotes: Mask  # those that it bears on
    factor: str = ""  # or a field of `PremiumRule` or `BuildUp`
    levels: tuple[str, ...] = ()
    peril: str = ""  # empty for all
    multipliers: tuple[float, ...] = ()  # the engine's figure over the model's: one, or the least and the greatest
    priced_as: str = ""  # for a band edge
    signed: float | None = None  # the model's setting or edge
    observed: float | None = None  # the engine's setting; for a pattern, the share of the variance that it explains
    alternatives: tuple[str, ...] = ()  # which these quotes cannot tell from it


@dataclass(frozen=True)
class Lookup:
    """One table, and each quote's row in it."""

    name: str
    rows: Codes
    factors: list[Factor]
    groups: list[Any]  # for a two-way table: each factor's row -> its group

    @cached_property
    def size(self) -> int:
        return int(self.rows.max()) + 1

    def counts(self, quotes: Mask) -> NDArray[np.intp]:
        """Return how many of these quotes each row has."""
        return np.bincount(self.rows[quotes], minlength=self.size)

    def runs(self, rows: Any) -> list[Any]:
        """Split rows into runs. Bands go together if no quote lies between them."""
        rows, factor = np.sort(rows), self.factors[0]
        if self.groups or factor.kind == "categorical":
            return list(rows[:, None])
        apart = (np.diff(np.searchsorted(self._used, rows)) > 1) | (rows[1:] >= factor.missing_row)
        return np.split(rows, np.flatnonzero(apart) + 1)

    @cached_property
    def _used(self) -> Any:
        return np.flatnonzero(np.bincount(self.rows))

    def labels(self, rows: Any) -> tuple[str, ...]:
        """Return some rows in words."""
        if not self.groups:
            return tuple(_label(self.factors[0], run) for run in self.runs(rows))
        first, second = self.groups
        return tuple(
            f"{_label(self.factors[0], np.flatnonzero(first == down))} with "
            f"{_label(self.factors[1], np.flatnonzero(second == across))}"
            for down, across in (divmod(row, second.max() + 1) for row in rows)
        )


def _label(factor: Factor, rows: Any) -> str:
    if rows[0] < len(factor.levels) and len(rows) == 1:
        return factor.levels[int(rows[0])]
    if not len(bands := rows[rows < len(factor.points)]):
        return ", ".join(row_labels(factor)["level"].iloc[rows[:5]]) + (" and others" if len(rows) > 5 else "")
    edges = [-np.inf, *factor.cuts, np.inf]
    return band_name(edges[bands[0]], edges[bands[-1] + 1])


@dataclass(frozen=True)
class PricedQuotes:
    """The quotes that an engine priced, and the rate book that it should have priced them by."""

    book: RateBook
    quotes: pd.DataFrame
    prior: Floats  # ones if the book has none
    current: Floats
    prices: Floats  # the engine's
    tolerance: Floats
    add_ons: Floats | float = 0.0  # their premium, where the engine's prices are those paid

    @cached_property
    def codes(self) -> Codes:
        return encode(self.book.factors, self.quotes)

    @cached_property
    def history(self) -> Floats:
        return self.book.history_multiplier(self.quotes)

    @cached_property
    def channel_rows(self) -> NDArray[np.intp]:
        """Each quote's place among the commissions of the book's build-up."""
        assert self.book.loadings
        return self.book.loadings.channel_rows(self.quotes)

    @cached_property
    def lookups(self) -> list[Lookup]:
        """Each quote's row in every table: the factors' own, and then the two-way ones."""
        factors = self.book.factors
        rows = np.ascontiguousarray((self.codes - first_rows(factors)).T)
        lookups = [
            Lookup(factor.name, factor_rows, [factor], []) for factor, factor_rows in zip(factors, rows, strict=True)
        ]
        for grid in self.book.pairs:
            (a, b), across = grid.pair, grid.second.max() + 1
            cells, both = grid.first[rows[a]] * across + grid.second[rows[b]], [factors[a], factors[b]]
            lookups.append(Lookup(" x ".join(f.name for f in both), cells, both, [grid.first, grid.second]))
        return lookups

    @cached_property
    def as_signed(self) -> "Explanation":
        rates, loadings = self.book.rates(self.codes, self.prior, self.history), self.book.loadings
        return Explanation(
            self, rates, self.book.pricing or PremiumRule(), build_up=loadings.build_up if loadings else None
        )


@dataclass(frozen=True)
class Explanation:
    """The rates and the premium rule that some faults give, and how well they match the engine's prices."""

    priced: PricedQuotes
    rates: Floats  # (quotes, perils)
    pricing: PremiumRule
    faults: tuple[Fault, ...] = ()
    cost: float = 0.0  # of its faults, in quotes: a figure that is free to choose can always explain one
    build_up: BuildUp | None = None  # that is in its `rates`

    def with_fault(self, fault: Fault, cost: float, **changes: Any) -> "Explanation":
        """Return the explanation with one more fault, and the `changes` that it makes."""
        return replace(self, faults=(*self.faults, fault), cost=self.cost + cost, **changes)

    @cached_property
    def premiums(self) -> Floats:
        return self.pricing.price(self.rates.sum(1), self.priced.current)

    @cached_property
    def prices(self) -> Floats:
        return self.pricing.paid(self.premiums, self.priced.add_ons)

    @cached_property
    def agrees(self) -> Mask:
        return np.abs(self.prices - self.priced.prices) <= self.priced.tolerance

    @property
    def score(self) -> float:
        return float(self.agrees.sum() - self.cost)

    @cached_property
    def implied(self) -> tuple[Floats, Floats]:
        """The least and greatest rate that would give each of the engine's prices; NaN if none would."""
        priced, pricing = self.priced, self.pricing
        low, high = (pricing.premium_in(priced.prices + side * priced.tolerance, priced.add_ons) for side in (-1, 1))
        least, most = (pricing.price(np.full(len(low), rate), priced.current) for rate in (0.0, np.inf))
        possible = np.where((high >= least) & (low <= most), 1, np.nan)
        return (
            possible * np.where(low <= least, 0, low / pricing.scale - pricing.fixed_expense),
            possible * np.where(high >= most, np.inf, high / pricing.scale - pricing.fixed_expense),
        )

    @cached_property
    def tells_rate(self) -> Mask:
        """Whether each price shows the rate behind it. One that is held at a limit does not."""
        return (self.implied[0] > 0) & np.isfinite(self.implied[1])
