"""Finds the overall level at which a target holds after lapses. That one number is all that lapses do to any price."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import optimize

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.pricing.changes import TargetAfterLapses
from ctcore.pricing.lapses.renewals import Renewals
from ctcore.tariff.premium import PremiumRule

# The levels that are tried, as logs of a multiple of today's total before limits: from half of it to twice.
LEVELS = np.linspace(-np.log(2), np.log(2), 29)
NEAR = 1e-4  # in the same logs
Excess = Callable[[float], float]  # how far a level is past a target; it turns positive as the level rises through it


@dataclass(frozen=True)
class LevelSearch:
    """Some renewals, priced by one rule at any overall level."""

    renewals: Renewals
    rate: Floats  # of each, on which the rule acts
    pricing: PremiumRule  # at a level of nil

    @property
    def sample(self) -> "LevelSearch":
        return LevelSearch(self.renewals.sample, self.rate[self.renewals.sampled], self.pricing)

    def rule(self, level: float) -> PremiumRule:
        return self.pricing.model_copy(update={"scale": self.pricing.scale * float(np.exp(level))})

    def offers(self, level: float) -> Floats:
        return self.rule(level).price(self.rate, self.renewals.charged)

    def overall_change(self, level: float) -> float:
        """Return the change in premium if every policy renewed, which is what an overall change always means."""
        return float(self.offers(level) @ self.renewals.years / (self.renewals.current @ self.renewals.years) - 1)

    def figure(self, level: float, target: TargetAfterLapses) -> float:
        """Return what a target measures."""
        totals = self.renewals.totals(self.offers(level))
        if target.measure == "retention":
            return totals.policies / float(self.renewals.policies.sum())
        return totals.profit if target.measure == "profit" else totals.loss_ratio


def solved(search: LevelSearch, target: TargetAfterLapses) -> PremiumRule:
    """Return the rule at the lowest level that gives a profit or loss ratio, or the highest that keeps a retention."""
    excess, sampled = _excess(search, target), _excess(search.sample, target)
    if not (ends := _from_the_sample(excess, sampled)):
        if excess(LEVELS[0]) >= 0:
            raise InputError(_out_of_reach(search, target, LEVELS[0]))
        ends = _around_the_answer(excess)
        if excess(ends[1]) < 0:
            raise InputError(_out_of_reach(search, target, ends[1]))
    return search.rule(optimize.brentq(excess, *ends, xtol=1e-8))


def _excess(search: LevelSearch, target: TargetAfterLapses) -> Excess:
    sign = 1 if target.measure == "profit" else -1
    return cache(lambda level: sign * (search.figure(level, target) - target.value))


def _around_the_answer(excess: Excess) -> tuple[float, float]:
    """Return the first two levels between which the target is met or, if it never is, the way up to the nearest."""
    if met := next((k for k, level in enumerate(LEVELS) if excess(level) >= 0), 0):
        return LEVELS[met - 1], LEVELS[met]
    best = int(np.argmax([excess(level) for level in LEVELS]))
    below = LEVELS[max(best - 1, 0)]
    if best == len(LEVELS) - 1:
        return below, LEVELS[best]
    # A peak between two levels may yet reach it.
    return below, optimize.minimize_scalar(lambda level: -excess(level), bounds=(below, LEVELS[best + 1])).x


def _from_the_sample(excess: Excess, sampled: Excess) -> tuple[float, float] | None:
    """Return two close levels around the answer, if a sample's answer and one step on all the rows find them."""
    if sampled(LEVELS[0]) >= 0 or sampled((ends := _around_the_answer(sampled))[1]) < 0:
        return None
    start, slope = optimize.brentq(sampled, *ends), (sampled(ends[1]) - sampled(ends[0])) / (ends[1] - ends[0])
    step = -excess(start) / slope
    low, high = sorted([start, start + 2 * step + (NEAR if excess(start) < 0 else -NEAR)])
    return (low, high) if LEVELS[0] <= low and high <= LEVELS[-1] and excess(low) < 0 <= excess(high) else None


def _out_of_reach(search: LevelSearch, target: TargetAfterLapses, level: float) -> str:
    """Say why no level meets a target, and what the nearest gives."""
    figure, change = search.figure(level, target), search.overall_change(level)
    nearest, aim = (
        f"{value:,.0f}" if target.measure == "profit" else f"{value:.1%}" for value in (figure, target.value)
    )
    opening = f"No overall change gives a {target.aim} of {aim} after lapses."
    is_held = abs(search.overall_change(level + (0.01 if level > 0 else -0.01)) - change) < 1e-9
    if target.measure == "profit" and LEVELS[0] < level < LEVELS[-1] and not is_held:
        return (
            f"{opening} It peaks at {nearest}, at an overall change of {change:+.1%}. Beyond that, the customers "
            "lost cost more than the rise brings in."
        )
    if target.measure == "retention" and not search.renewals.sensitivity:
        return f"{opening} With a sensitivity of nil, retention is {nearest} at any price."
    reach = "the limits allow" if is_held else "is tried, which is from half of today's premium to twice it"
    advice = "Widen the limits, or change the target." if search.pricing.has_limits else "Change the target."
    return f"{opening} The nearest is {nearest}, at an overall change of {change:+.1%}, as far as {reach}. {advice}"
