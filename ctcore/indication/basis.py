"""The basis of a cost review: its cap, loadings, development, trend and on-levelling, all fixed before any fit.

Times are days since 1970, as floats. An age is the days from a loss to the day that the files were drawn.
"""

from collections.abc import Sequence
from datetime import date
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.indication.outlook import Outlook
from ctcore.portfolio.columns import INCEPTION, ON_LEVEL, PREMIUM, START
from ctcore.portfolio.money import NotCovered, places_among
from ctcore.portfolio.periods import DAYS_A_YEAR, days, year_of

# A part is "assumed" where the data cannot show it, as development with no dated movements. Only format 2 has
# "inferred".
Source = Literal["set", "estimated", "assumed", "inferred", "rerated", "none"]


class Steps(BaseModel, frozen=True):
    """A factor that changes at each edge. There is one more factor than there are edges."""

    edges: list[float] = []
    factors: list[float] = [1.0]

    def at(self, values: Floats) -> Floats:
        """Return the factor that applies at each value."""
        return np.asarray(np.array(self.factors)[np.searchsorted(self.edges, values, side="right")])


class LogRange(BaseModel, frozen=True):
    """A 95% range, as how far it reaches below and above its estimate, in logarithms."""

    below: float = 0.0
    above: float = 0.0

    def around(self, estimate: Any, below: Any = 0.0, above: Any = 0.0) -> tuple[Any, Any]:
        """Return the range's ends about an estimate, widened by independent reaches `below` and `above`."""
        return estimate / np.exp(np.hypot(self.below, below)), estimate * np.exp(np.hypot(self.above, above))


class TrendIndex(BaseModel, frozen=True):
    """What brings a claim from the day of its loss to the rate period."""

    steps: Steps  # by that day, up to `until`
    until: float  # a year after the data; later losses repeat that year, with the trend
    trend: float

    def at(self, lost: Floats) -> Floats:
        """Return the factor for each day of loss."""
        years = np.floor((lost - self.until) / DAYS_A_YEAR + 1).clip(min=0)
        return np.asarray(self.steps.at(lost - years * DAYS_A_YEAR) / (1 + self.trend) ** years)


class Timing(BaseModel, frozen=True):
    """One peril's course in time."""

    frequency: TrendIndex
    severity: TrendIndex
    claims: float  # this and the next are for a year of its cover in the rate period
    cost: float
    cap_trend: float  # a year, at which the cap is taken back to each loss
    left_out: list[tuple[float, float]] = []  # from and until
    count_error: Steps  # by age: the standard deviation of the logarithm of later claims, as then known
    cost_error: Steps


class ExcessTable(BaseModel, frozen=True):
    """One factor's relativities for cost above the cap: by level, or between cuts. The last row is for the rest."""

    factor: str
    levels: list[str] = []
    cuts: list[float] = []
    relativities: list[float]
    variances: list[float]  # of their logarithms

    def rows(self, policies: pd.DataFrame) -> np.ndarray:
        """Return each policy's row, or -1 for the last."""
        if self.levels:
            return places_among(policies[self.factor], self.levels)
        values = pd.to_numeric(policies[self.factor], errors="coerce").to_numpy(float)
        return np.where(np.isnan(values), -1, np.searchsorted(self.cuts, values, side="right"))


class PerilBasis(BaseModel, frozen=True):
    """A peril as it is modelled: one of the portfolio's, or several thin ones pooled."""

    name: str
    members: list[str]
    not_covered: NotCovered | None = None
    # For a book with no counts: the claims in a unit of exposure that would scatter as its costs do.
    equivalent_frequency: float | None = None
    count_development: Steps = Steps()  # by age
    amount_development: Steps = Steps()
    timing: Timing | None = None  # None without dates, and in format 2
    excess: float = 0.0  # above the cap, as a share of capped cost
    excess_tables: list[ExcessTable] = []
    credits: float = 0.0  # recoveries (below zero) and money with no claim, likewise
    uncovered: float = 0.0  # claims on policies without its cover, likewise; format 2 has them in `credits`
    doubt: LogRange = LogRange()  # the range that its loading, development and trend add; a stored name

    @property
    def loading(self) -> float:
        return 1 + self.excess + self.credits + self.uncovered

    def covers(self, policies: pd.DataFrame) -> np.ndarray:
        """Return whether each policy has this cover."""
        return ~self.not_covered.holds(policies) if self.not_covered else np.full(len(policies), True)

    def excess_relativity(self, policies: pd.DataFrame) -> Floats:
        """Return each policy's relativity for cost above the cap."""
        relativity = np.ones(len(policies))
        for table in self.excess_tables:
            relativity *= np.array(table.relativities)[table.rows(policies)]
        return relativity

    def relative_loading(self, excess_relativity: Any) -> Any:
        """Return a segment's loading over the peril's."""
        return 1 + self.excess * (excess_relativity - 1) / self.loading

    def loading_variance(self, policies: pd.DataFrame) -> Floats:
        """Return the variance of the logarithm of each policy's relative loading."""
        relativity, variance = self.excess_relativity(policies), np.zeros(len(policies))
        for table in self.excess_tables:
            variance += np.array(table.variances)[table.rows(policies)]
        return np.asarray(variance * (self.excess * relativity / self.loading / self.relative_loading(relativity)) ** 2)


class RestatingFactors(NamedTuple):
    """What takes each claim from its reported amount to the rate period."""

    kept: Floats  # its share in periods that are not left out
    deflator: Floats  # to the money in which the cap is stated
    count_development: Floats
    amount_development: Floats
    trend: Floats  # alone, without seasons, shifts and events
    frequency: Floats  # the whole change in each, between the loss and the rate period
    severity: Floats


class Basis(BaseModel, frozen=True):
    """Everything that takes reported claims and premiums to the rate period, and where each part came from."""

    currency: str
    cap: float  # in the money of a year after the data
    suggested_cap: float
    perils: list[PerilBasis]
    sources: dict[str, Source]  # of "cap", "loading", "development", "trend", "events" and "on_level"
    doubt: LogRange = LogRange()  # as in `PerilBasis`, for all perils together
    has_cells: bool = False  # some entries are the total of many claims; format 2 took each for one
    cell_share: float = 0.0  # of the cost, in those
    has_counts: bool = True  # as in `Money`
    cover_flags: list[str] = []  # factors that only switch a peril on or off, and say nothing of any peril's risk

    as_at: date | None = None
    rates_from: date | None = None
    term: float = 1.0  # years
    loss_date: float | None = None  # the average, on policies sold at the new rates
    has_booking_dates: bool = False
    outlook: Outlook | None = None  # None without dates, and on a later extract too short to have its own
    is_carried: bool = False  # from a model's own portfolio to another
    carried_forward: float = 1.0  # on a later extract: the trend from the model's rate period to its own
    trend: float = 0.0  # of all perils' cost, a year
    trend_factors: dict[int, float] = {}  # by year of loss, in place of `trend` for those years
    on_level: Steps = Steps()  # by the day that a term begins
    on_level_error: float = 0.0  # of the logarithm of today's rate level
    mean_premium: float = 0.0  # on-level, a policy-year

    @property
    def hides_large_claims(self) -> bool:
        """Whether enough of the cost is in cells for a large claim to lie unseen."""
        return self.cell_share > 0.05

    @property
    def sees_each_claim(self) -> bool:
        """Whether the book shows single claims' amounts, and not only totals of many."""
        return self.has_counts and not self.hides_large_claims

    @property
    def is_outdated(self) -> bool:
        """Whether it was estimated by format 2's method, which is wrong on many extracts."""
        return self.as_at is not None and self.perils[0].timing is None

    @property
    def middle_of_rate_period(self) -> float:
        """The rate period's average date of loss."""
        if self.loss_date is None:
            from ctcore.legacy.basis import average_loss_date

            return average_loss_date(self)
        return self.loss_date

    @property
    def factors(self) -> list[str]:
        """The factors on which cover or the loading depends."""
        covers = [peril.not_covered.factor for peril in self.perils if peril.not_covered]
        return list(dict.fromkeys([*covers, *(table.factor for p in self.perils for table in p.excess_tables)]))

    def risk_factors(self, factors: tuple[Sequence[str], Sequence[str]]) -> tuple[list[str], list[str]]:
        """Return the categorical factors and the continuous ones on which frequency and severity may depend."""
        return [name for name in factors[0] if name not in self.cover_flags], list(factors[1])

    def level(self, peril: int | None, restated_over_model: float, renewing: float) -> float:
        """Return what takes a model's cost to the one indicated. `renewing` is its cost for the latest year's book."""
        if not self.outlook:
            return restated_over_model * self.carried_forward
        return (self.outlook if peril is None else self.outlook.perils[peril]).cost.value / renewing

    def plain_trend(self, yearly: float, lost: Floats) -> Floats:
        """Return what a `yearly` trend factor alone adds between each loss and the rate period.

        Any `trend_factors` take its place.
        """
        if not self.rates_from:
            return np.ones(len(lost))
        if self.trend_factors:
            years, last = year_of(lost), max(self.trend_factors)
            by_year = pd.Series(self.trend_factors).sort_index().reindex(np.unique(years), method="nearest")
            return np.asarray(by_year[years].to_numpy() / (1 + self.trend) ** (years - last).clip(min=0))
        return np.asarray(yearly ** ((self.middle_of_rate_period - lost) / DAYS_A_YEAR))

    def on_levelled(self, premium: "pd.Series", rows: pd.DataFrame) -> Floats:
        """Return each row's premium at today's rates."""
        rates: Floats = premium.to_numpy(float)
        if ON_LEVEL in rows:  # a peril's premium keeps its share of the whole
            whole = rows[PREMIUM].to_numpy(float)
            return np.asarray(rows[ON_LEVEL].to_numpy() * np.divide(rates, whole, out=0 * whole, where=whole > 0))
        if self.is_outdated:
            from ctcore.legacy.basis import term_starts

            began = term_starts(rows)
        else:
            began = rows.get(INCEPTION if INCEPTION in rows else START)
        return rates if began is None else rates * self.on_level.at(days(began))
