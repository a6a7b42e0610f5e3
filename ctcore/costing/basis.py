"""The basis of a cost review: its cap, loadings, development, trend and on-levelling, settled before any fit.

Times are days since 1970, as floats. An age is the days from a loss to the day that the files were drawn.
"""

from datetime import date
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.portfolio.cover import DAYS_A_YEAR
from ctcore.portfolio.money import NotCovered

Floats = NDArray[np.float64]
# "inferred" is development taken from the shortfall of the latest year, for want of booking dates.
Source = Literal["set", "estimated", "inferred", "none"]
_EPOCH = pd.Timestamp(0)


def days(when: Any) -> Any:
    """Of a date, or a column of them."""
    if isinstance(when, pd.Series):
        return ((when - _EPOCH) / pd.Timedelta(days=1)).to_numpy(float)
    return float((pd.Timestamp(when) - _EPOCH).days)


def year_of(times: Floats) -> NDArray[np.int64]:
    return np.asarray(np.floor(times).astype("datetime64[D]").astype("datetime64[Y]").astype(np.int64) + 1970)


class Steps(BaseModel, frozen=True):
    """A factor that changes at each edge. There is one more factor than there are edges."""

    edges: list[float] = []
    factors: list[float] = [1.0]

    def at(self, values: Floats) -> Floats:
        return np.asarray(np.array(self.factors)[np.searchsorted(self.edges, values, side="right")])


class Doubt(BaseModel, frozen=True):
    """How far below and above an estimate its 95% range reaches, in logarithms."""

    below: float = 0.0
    above: float = 0.0

    def around(self, estimate: Any, below: Any = 0.0, above: Any = 0.0) -> tuple[Any, Any]:
        """With a further, independent doubt of those reaches."""
        return estimate / np.exp(np.hypot(self.below, below)), estimate * np.exp(np.hypot(self.above, above))


class PerilBasis(BaseModel, frozen=True):
    """A peril as it is modelled: one of the portfolio's, or several thin ones pooled."""

    name: str
    members: list[str]
    not_covered: NotCovered | None = None
    count_development: Steps = Steps()  # by age
    amount_development: Steps = Steps()
    excess: float = 0.0  # above the cap, as a share of capped cost
    credits: float = 0.0  # recoveries (below zero) and money with no claim, likewise
    doubt: Doubt = Doubt()  # about its loading, development and trend

    @property
    def loading(self) -> float:
        return 1 + self.excess + self.credits

    def covers(self, policies: pd.DataFrame) -> NDArray[np.bool_]:
        return ~self.not_covered.holds(policies) if self.not_covered else np.full(len(policies), True)


class Basis(BaseModel, frozen=True):
    currency: str
    cap: float  # in the money of the rate period
    suggested_cap: float
    perils: list[PerilBasis]
    sources: dict[str, Source]  # of "cap", "loading", "development", "trend" and "on_level"
    doubt: Doubt = Doubt()

    as_at: date | None = None
    rates_from: date | None = None
    has_movements: bool = False  # so estimated development includes growth in amounts
    trend: float = 0.0  # a year
    trend_factors: dict[int, float] = {}  # by year of loss, in place of `trend` for those years
    measured_trend: tuple[float, float, float] | None = None  # with its 95% interval, whether or not it is applied
    frequency_trend: tuple[float, float, float] | None = None  # likewise; it is never applied unasked
    on_level: Steps = Steps()  # by the day that cover starts
    on_level_error: float = 0.0  # of the logarithm of today's rate level
    mean_premium: float = 0.0  # on-level, a policy-year

    @property
    def middle_of_rate_period(self) -> float:
        """Yearly policies sold evenly over a year have their average loss a year after it starts."""
        return float(days(self.rates_from) + DAYS_A_YEAR) if self.rates_from else np.nan

    def undeveloped(self) -> "Basis":
        plain = {"count_development": Steps(), "amount_development": Steps()}
        perils = [peril.model_copy(update=plain) for peril in self.perils]
        return self.model_copy(update={"perils": perils, "sources": self.sources | {"development": "none"}})

    def trend_to_rate_period(self, lost: Floats) -> Floats:
        if not self.rates_from:
            return np.ones(len(lost))
        factors: Floats = (1 + self.trend) ** ((self.middle_of_rate_period - lost) / DAYS_A_YEAR)
        if self.trend_factors:
            years, last = year_of(lost), max(self.trend_factors)
            by_year = pd.Series(self.trend_factors).sort_index().reindex(np.unique(years), method="nearest")
            return np.asarray(by_year[years].to_numpy() / (1 + self.trend) ** (years - last).clip(min=0))
        return factors

    def on_levelled(self, premium: "pd.Series", start: "pd.Series | None") -> Floats:
        rates: Floats = premium.to_numpy(float)
        return rates if start is None else rates * self.on_level.at(days(start))
