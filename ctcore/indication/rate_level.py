"""Brings past premium to today's rates."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.indication.basis import Source, Steps
from ctcore.indication.history import History, PremiumHistory
from ctcore.indication.judgements import Judgements
from ctcore.indication.trend.sampling import SpikeSlabTerm, sample
from ctcore.portfolio.periods import DAYS_A_YEAR, MONTH, days, new_year

CHANGE_CHANCE = 0.08  # a month
CREEP = {0.0003: 0.4, 0.001: 0.25, 0.003: 0.2, 0.008: 0.1, 0.02: 0.05}  # a month, with its chance
SCATTER = {0.0003: 0.4, 0.001: 0.2, 0.003: 0.15, 0.01: 0.12, 0.03: 0.08, 0.09: 0.05}  # as business differs by period
ROUNDS = 50


@dataclass(frozen=True)
class RateLevel:
    """The on-level factors, and the latest year's premium that they give."""

    factors: Steps  # by the day that a term began
    source: Source
    premium: float  # of the latest year's policies, at today's rates
    errors: Floats  # draws of the logarithm of the true such premium over that


def estimated(history: PremiumHistory) -> RateLevel:
    """Estimate the rate level from what like policies were charged. Rates creep, and now and then change by a step."""
    count, months = len(history.starts), -np.diff(history.starts) / MONTH
    terms = {
        "level": SpikeSlabTerm(np.ones((count, 1)), 3.0),
        "trend": SpikeSlabTerm((history.starts[:, None] - history.starts[0]) / DAYS_A_YEAR, 1e-4, 0.05, chance=0.3),
        "changes": SpikeSlabTerm(
            np.tri(count, count - 1, -1), months**0.5, 0.08, 1 - (1 - CHANGE_CHANCE) ** months, scales=CREEP
        ),
        "scatter": SpikeSlabTerm(np.eye(count), 1.0, scales=SCATTER),
    }
    design = np.hstack([term.columns for term in terms.values()])
    weighted = design.T / history.variance
    data = weighted @ design, weighted @ history.level
    posterior = sample(terms, lambda _: data, design[0] * (np.arange(design.shape[1]) == 0), ROUNDS, [0])
    path = sum(posterior.effects[name] @ terms[name].columns.T for name in ("trend", "changes"))
    factors = Steps(edges=history.starts[-2::-1].tolist(), factors=np.exp(-np.mean(path, axis=0))[::-1].tolist())
    period = np.searchsorted(factors.edges, history.renewing_days, side="right")
    drawn = np.exp(-path)[:, ::-1] @ np.bincount(period, history.renewing, count)
    premium = _at_todays_rates(history, factors)
    return RateLevel(factors, "estimated" if count > 1 else "assumed", premium, np.log(drawn / premium))


def as_set(history: History, judgements: Judgements) -> RateLevel | None:
    """Return the rate level that a person's rate changes or on-level factors give, if they set either."""
    if not history.premium:
        return None
    if judgements.rate_changes:
        factors = _by_date(judgements.rate_changes, history.premium)
        if history.by_year:  # each year's policies are taken to have been sold evenly through it
            starts = history.premium.starts[::-1]
            charged = (1 / factors.at(starts[:, None] + np.arange(365))).mean(1)
            factors = Steps(edges=starts[1:].tolist(), factors=(1 / charged).tolist())
    elif given := judgements.on_level:
        years = range(min(given), max(given) + 2)
        factors = Steps(edges=new_year(years).tolist(), factors=[1.0, *(given.get(year, 1.0) for year in years)])
    else:
        return None
    return RateLevel(factors, "set", _at_todays_rates(history.premium, factors), np.zeros(1))


def _by_date(changes: dict[date, float], history: PremiumHistory) -> Steps:
    dates = sorted(changes)
    if days(dates[-1]) > history.starts[0] + 5 * DAYS_A_YEAR:
        raise InputError(f"A rate change is dated {dates[-1].year}, which is over five years after the last policy.")
    still_to_come = np.cumprod([1 + changes[when] for when in reversed(dates)])[::-1]
    return Steps(edges=[days(when) for when in dates], factors=[*still_to_come.tolist(), 1.0])


def _at_todays_rates(history: PremiumHistory, factors: Steps) -> float:
    return float(history.renewing @ factors.at(history.renewing_days))
