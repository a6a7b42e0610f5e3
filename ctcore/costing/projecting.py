"""Development and trend, estimated together from claims that can be reweighted, so that a bootstrap carries both."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize

from ctcore.costing.basis import Floats, Steps
from ctcore.costing.development import Triangles
from ctcore.portfolio.cover import DAYS_A_YEAR

STEEPEST = 0.7  # of a yearly trend's logarithm
LEAST_YEARS = 0.35  # standard deviation of the losses' dates, for a trend to be told from the seasons
LEAST_LATEST = 30  # claims, for a peril's shortfall to be its own
LATEST = DAYS_A_YEAR


@dataclass(frozen=True)
class Projection:
    patterns: list[tuple[Steps, Steps]]  # for each peril, of counts and of amounts
    by_count: Floats  # for each claim
    by_amount: Floats
    slope: float  # the logarithm of 1 + the trend in severity; NaN if the dates cannot tell it


@dataclass(frozen=True)
class History:
    """`claims` is from `whole_claims`, with `usual`: the severity that each one's factors imply, whatever its date.

    Development comes from `triangles`, or else the latest year's shortfall if `latest_share` is given, or else `given`.
    """

    claims: pd.DataFrame
    perils: int
    cap: float
    age: Floats
    years_to_go: Floats  # from each loss to the middle of the rate period
    given: Steps = field(default_factory=Steps)
    measured: "History | None" = None  # of the same claims, to tell how much of `given` is late claims
    triangles: Triangles | None = None
    latest_share: float | None = None  # of the claims that the rows' factors imply, on rows of the latest year
    set_trend: Floats | None = None  # a person's factor for each claim

    @cached_property
    def _columns(self) -> tuple[NDArray[np.intp], Floats, Floats, Floats]:
        peril, counted, incurred, usual = (self.claims[c].to_numpy() for c in ("peril", "counted", "incurred", "usual"))
        return peril, counted, incurred, usual

    @cached_property
    def _kinds(self) -> NDArray[np.intp]:
        return np.asarray(self.claims["kind"], dtype=np.intp)

    def project(self, weights: Floats, near: float | None = None) -> Projection:
        """`near` is the slope on the claims as they are, from which one step suffices."""
        if self.latest_share is not None:
            return self._from_shortfall(weights, near)
        patterns = self.triangles.patterns(weights) if self.triangles else self._as_given(weights)
        by_count, by_amount = self._factors(patterns)
        return Projection(patterns, by_count, by_amount, self._slope(weights * by_count, weights * by_amount, near))

    def capped(self, slope: float) -> Floats:
        _, counted, incurred, _ = self._columns
        return np.asarray((incurred * np.exp(slope * self.years_to_go)).clip(0, self.cap * counted))

    def _as_given(self, weights: Floats) -> list[tuple[Steps, Steps]]:
        """A person's factors are for cost. What is not late claims is growth in amounts, or the trend would miss it."""
        if not self.measured:
            return [(self.given, self.given)] * self.perils
        (peril, counted, _, _), factors = self._columns, np.array(self.given.factors)
        step, late = np.searchsorted(self.given.edges, self.age, side="right"), self.measured.project(weights, 0.0)
        patterns = []
        for k in range(self.perils):
            own = weights * counted * (peril == k)
            known, ultimate = (np.bincount(step, counts, len(factors)) for counts in (own, own * late.by_count))
            counts = np.divide(ultimate, known, out=factors.copy(), where=known > 0)
            counts = counts.clip(factors.clip(max=1), factors.clip(min=1))
            patterns.append((Steps(edges=self.given.edges, factors=counts.tolist()), self.given))
        return patterns

    def _factors(self, patterns: list[tuple[Steps, Steps]]) -> tuple[Floats, Floats]:
        peril, step = self._columns[0], np.searchsorted(patterns[0][0].edges, self.age, side="right")
        by_count, by_amount = (np.array([pair[side].factors for pair in patterns])[peril, step] for side in (0, 1))
        return by_count, by_amount

    def _slope(self, count_weights: Floats, amount_weights: Floats, near: float | None) -> float:
        """The one at which restated amounts no longer lean with time, within each of the portfolio's own perils."""
        kind, (_, counted, _, usual) = self._kinds, self._columns
        expected = count_weights * counted * usual
        totals = np.bincount(kind, expected).clip(min=1e-300)
        lean = self.years_to_go - (np.bincount(kind, expected * self.years_to_go) / totals)[kind]
        if near is None and not expected @ lean**2 >= LEAST_YEARS**2 * totals.sum():
            return np.nan

        def score(slope: float) -> float:
            amounts = amount_weights * self.capped(slope)
            return float(amounts @ lean / max(amounts.sum(), 1e-300))

        if near is not None:
            here = score(near)
            return near - here * 0.01 / max(score(near + 0.01) - here, 1e-9) if np.isfinite(near) else np.nan
        if score(-STEEPEST) * score(STEEPEST) >= 0:
            return np.nan
        return float(optimize.brentq(score, -STEEPEST, STEEPEST, xtol=1e-10))

    def _from_shortfall(self, weights: Floats, near: float | None) -> Projection:
        """The latest year is brought up to the level of the years before it, and so says nothing of the level."""
        assert self.latest_share is not None
        peril, counted, incurred, usual = self._columns
        latest = self.age < LATEST
        slope = self._slope(weights * ~latest, weights * ~latest, near)
        amounts = self.capped(max(np.nan_to_num(slope), 0))
        if self.set_trend is not None:
            amounts = (incurred * self.set_trend).clip(0, self.cap * counted)
        alone = np.bincount(peril, counted * latest, self.perils) >= LEAST_LATEST

        def before_over_latest(values: Floats) -> Floats:
            before, after = (np.bincount(peril, weights * values * side, self.perils) for side in (~latest, latest))
            own = alone & (before > 0) & (after > 0)
            return np.asarray(np.where(own, before / after.clip(min=1e-300), before.sum() / max(after.sum(), 1e-300)))

        by_count = before_over_latest(counted) * self.latest_share / (1 - self.latest_share)
        by_amount = by_count * before_over_latest(amounts) / before_over_latest(counted * usual)
        patterns = [
            (Steps(edges=[LATEST], factors=[count, 1]), Steps(edges=[LATEST], factors=[amount, 1]))
            for count, amount in zip(by_count, by_amount, strict=True)
        ]
        return Projection(patterns, *self._factors(patterns), slope)

    def resampled(self, count: int) -> list[Projection]:
        """Without each claim's factors, which would only fill memory."""
        near, empty = self.project(np.ones(len(self.claims))).slope, np.zeros(0)
        return [
            replace(self.project(weights, near), by_count=empty, by_amount=empty)
            for weights in reweightings(self.claims, count)
        ]


def reweightings(claims: pd.DataFrame, count: int) -> Iterator[Floats]:
    """Of a Bayesian bootstrap, left unnormalised so that the number of claims varies too. A row's claims share one."""
    row, random = pd.factorize(claims["place"])[0], np.random.default_rng(0)
    for _ in range(count):
        yield random.exponential(size=row.max() + 1)[row]
