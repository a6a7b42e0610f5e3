"""Finds the overall level at which a target holds after lapses. That one number is all that lapses do to any price."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.pricing.changes import TargetAfterLapses
from ctcore.pricing.lapses.renewals import Renewals
from ctcore.tariff.premium import PremiumRule

# The levels that are tried, as logs of a multiple of today's total before limits: from half of it to twice.
LEVELS = np.linspace(-np.log(2), np.log(2), 29)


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

    def excess(level: float, on: LevelSearch = search) -> float:
        """Return how far a level is past the target. It turns positive as the level rises through the answer."""
        return (on.figure(level, target) - target.value) * (1 if target.measure == "profit" else -1)

    # A sample finds the place, and all the rows the answer.
    sample = search.sample
    first = next((k for k, level in enumerate(LEVELS) if excess(level, sample) >= 0), 0)
    ends = LEVELS[max(first - 2, 0)], LEVELS[first]
    if not (first and excess(ends[0]) < 0 <= excess(ends[1])):
        excesses = np.array([excess(level) for level in LEVELS])
        if excesses[0] >= 0:
            raise InputError(_out_of_reach(search, target, LEVELS[0]))
        best = int(np.argmax(excesses >= 0) if (excesses >= 0).any() else np.argmax(excesses))
        ends = LEVELS[max(best - 1, 0)], LEVELS[best]
        if excesses[best] < 0 and best < len(LEVELS) - 1:  # a peak between two levels may yet reach it
            peak = optimize.minimize_scalar(lambda level: -excess(level), bounds=(ends[0], LEVELS[best + 1]))
            ends = ends[0], peak.x
        if excess(ends[1]) < 0:
            raise InputError(_out_of_reach(search, target, ends[1]))
    return search.rule(optimize.brentq(excess, *ends, xtol=1e-9))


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
