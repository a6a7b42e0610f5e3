"""Carries each peril's draws forward to the year that the rates will cover."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import logsumexp

from ctcore.arrays import Floats
from ctcore.families import Z95
from ctcore.indication.basis import LogRange, Steps, Timing, TrendIndex
from ctcore.indication.history import History, PerilHistory
from ctcore.indication.judgements import Judgements
from ctcore.indication.trend.fitting import DRAWS, PerilFit, SeriesDraws
from ctcore.indication.trend.priors import FUTURE, OLDER
from ctcore.portfolio.periods import DAYS_A_YEAR, MONTH, days

LONGEST_RETURN = 50  # years, between events like the largest that was seen


@dataclass(frozen=True)
class RatePeriod:
    """The times at which losses will fall on policies that are sold in the year from `start`."""

    start: date
    term: float
    years: Floats  # from the end of the data
    weights: Floats

    @classmethod
    def of(cls, history: History, judgements: Judgements) -> Self:
        """Return the period that the judgements set or, by default, the one that follows the data."""
        start = judgements.rates_from or history.as_at + timedelta(days=1)
        term = judgements.term_months / 12 if judgements.term_months else history.term
        wait = (days(start) - history.edges[0]) / DAYS_A_YEAR
        # Each policy is sold on the first of its anniversaries that falls in the year.
        sold = wait + ((np.arange(12)[::-1] + 0.5) / 12 - wait) % 1
        shares = history.renewals if history.renewals.any() else np.full(12, 1 / 12)
        losses = sold[:, None] + term * (np.arange(24) + 0.5) / 24
        month, place = np.unique(np.floor(12 * losses).ravel(), return_inverse=True)
        weights = np.bincount(place, shares.repeat(24) / 24).astype(float)
        years = np.bincount(place, shares.repeat(24) / 24 * losses.ravel()) / weights.clip(min=1e-300)
        return cls(start, term, np.where(weights > 0, years, month / 12), weights)

    @property
    def mean_years(self) -> float:
        return float(self.weights @ self.years)

    def course(self, series: SeriesDraws) -> Floats:
        """Return (draws, months of loss) the series' logarithm."""
        season = series.season[:, FUTURE - 1 - np.floor(12 * self.years).astype(int) % 12]
        return np.asarray(series.smooth[:, [FUTURE - 1]] + series.trend[:, None] * (self.years - 1 / 24) + season)


@dataclass(frozen=True)
class PerilProjection:
    """The draws of one peril's cost in the rate period, part by part."""

    history: History
    peril: PerilHistory
    fit: PerilFit
    period: RatePeriod
    set_event_loading: float | None
    seed: int

    def _random(self, use: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, use])

    @cached_property
    def drifts(self) -> Floats:
        """The drifts of frequency and of severity, between the data's end and the rate period."""
        spreads = np.array([self.fit.counts.drift, self.fit.severity.drift]) * np.sqrt(12 * abs(self.period.mean_years))
        half = self._random(0).standard_normal((2, DRAWS // 2))
        return np.asarray(spreads * np.hstack([half, -half]))

    @cached_property
    def log_frequency(self) -> Floats:
        return np.asarray(logsumexp(self.period.course(self.fit.counts), 1, self.period.weights) + self.drifts[0])

    @cached_property
    def log_cost(self) -> Floats:
        """The log capped cost, without events, of a policy-year whose factors' relativity is 1."""
        both = self.period.course(self.fit.counts) + self.period.course(self.fit.severity)
        return np.asarray(logsumexp(both, 1, self.period.weights) + self.drifts.sum(0))

    @cached_property
    def event_loading(self) -> Floats:
        """The cost of events in an average year, as a share of the rest.

        Events that recur are loaded at the rate at which they came. A lone one's return period is unknown.
        """
        if self.set_event_loading is not None:
            return np.full(DRAWS, self.set_event_loading)
        counts, severity, random = self.fit.counts, self.fit.severity, self._random(1)
        seen, events = self.peril.exposure[self.fit.kept].sum(0) > 0, counts.events + severity.events
        season = np.exp(counts.season + severity.season)
        cost = np.expm1(events.clip(min=0)) * seen * season[:, FUTURE:] / season[:, :12].sum(1, keepdims=True)
        years, with_next = max(seen.sum() / 12, 1), cost + np.pad(cost[:, 1:], ((0, 0), (0, 1)))
        alone = (with_next.max(1) / cost.sum(1).clip(min=1e-300)) ** 2
        rarity = min(years / LONGEST_RETURN, 1) ** (alone * random.random(DRAWS))
        again = (cost * (alone[:, None] + (1 - alone[:, None]) * random.exponential(size=cost.shape))).sum(1)
        return np.asarray(again * rarity / years)

    @cached_property
    def excess(self) -> Floats:
        """The cost above the cap at ultimate, as a share of capped cost."""
        peril, kept, months = self.peril, self.fit.kept, self.history.months
        when = peril.exposure[kept] / peril.exposure[kept].sum(1, keepdims=True)
        known = np.exp(self.fit.excess_known[:, :months]) @ ((peril.amounts * peril.deflator)[kept] @ when)
        return np.asarray((peril.excess * peril.deflator)[kept].sum() / known)

    def development(self) -> tuple[Steps, Steps]:
        """Return factors to ultimate by age, for counts and for capped amounts."""
        counts, severity = self.fit.counts.known.mean(0), self.fit.severity.known.mean(0)
        return self._by_age(np.exp(-counts)), self._by_age(np.exp(-counts - severity))

    def _by_age(self, values: Floats) -> Steps:
        ages = self.history.edges[0] - self.history.edges[1:] - 0.5
        edges = np.append(ages, ages[-1] + np.round(MONTH * np.arange(1, OLDER)))
        return Steps(edges=edges.tolist(), factors=values.round(6).tolist())

    def timing(self, cost: float) -> Timing:
        """Return the peril's course in time, given the `cost` of all the latest year's policies."""
        counts, severity = self.fit.counts, self.fit.severity
        frequency = self.log_frequency.mean() + np.log1p(self.event_loading).mean()
        size = self.log_cost.mean() - self.log_frequency.mean()
        gone = np.diff(np.pad(~self.fit.kept & (self.peril.exposure.sum(1) > 0), 1).astype(int))
        edges = self.history.edges
        return Timing(
            frequency=self._index(counts, frequency),
            severity=self._index(severity, size),
            claims=np.exp(frequency) * self.peril.renewing_claims / self.peril.renewing_years,
            cost=cost / self.peril.renewing_years,
            cap_trend=self.peril.cap_trend,
            left_out=list(zip(edges[gone < 0].tolist(), edges[gone > 0].tolist(), strict=True)),
            count_error=self._forecast_error(counts),
            cost_error=self._forecast_error(counts, severity),
        )

    def _forecast_error(self, *each: SeriesDraws) -> Steps:
        """Return the error in forecasting a quarter of the next year, by age.

        Errors in the level, and in how fast claims come in, partly cancel.
        """
        known = np.sum([series.smooth[:, [FUTURE // 2]] + series.known for series in each], axis=0)
        months = sum((series.scatter**2).mean() + series.season.var(0).mean() for series in each)
        drift = sum((series.drift**2).mean() for series in each)
        return self._by_age(np.sqrt(known.var(0) + months / 3 + drift * FUTURE / 2))

    def _index(self, series: SeriesDraws, then: float) -> TrendIndex:
        course = np.append((series.smooth + series.season)[:, :FUTURE].mean(0), series.past.mean(0))
        ahead = self.history.edges[0] + np.round(MONTH * np.arange(1, FUTURE))
        edges = np.append(self.history.edges[-2::-1], ahead)
        steps = Steps(edges=edges.tolist(), factors=np.exp(then - course)[::-1].round(6).tolist())
        return TrendIndex(steps=steps, until=self.history.edges[0] + 365, trend=float(np.expm1(series.trend.mean())))


def draws_within(log_range: LogRange, random: np.random.Generator) -> Floats:
    """Draw logarithms whose 95% range is the given one."""
    score = random.standard_normal(DRAWS) / Z95
    return np.asarray(score * np.where(score < 0, log_range.below, log_range.above))
