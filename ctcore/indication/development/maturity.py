"""How much of a later extract's cost should be known by now, and how uncertain that is."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.families import Z95
from ctcore.indication.basis import Basis, PerilBasis, Steps
from ctcore.indication.restating import mean_over
from ctcore.portfolio.money import MoneyFacts
from ctcore.portfolio.periods import DAYS_A_YEAR, MONTH, days, spans


def unseen_development(age: Floats) -> Floats:
    """Return how far short of ultimate, in logarithms, claims of an age in days may be if nothing shows it."""
    years = age / DAYS_A_YEAR
    return np.asarray(1.5 * np.exp(-years / 0.3) + 0.15 * np.exp(-years / 1.5))


def as_reported(rows: pd.DataFrame, money: MoneyFacts, *, always: bool = False) -> pd.DataFrame:
    """Return what `maturity` does, for claims that are not developed.

    Without loss dates, they are taken as whole unless `always`.
    """
    table = pd.DataFrame({"known": 1.0, "below": 0.0, "above": 0.0}, rows.index)
    if money.as_at and (always or money.has_loss_dates):
        as_at = days(money.as_at)
        table["above"] = mean_over(lambda lost: unseen_development(as_at - lost), *spans(rows, as_at + 1))
    return table


def is_measured(basis: Basis, money: MoneyFacts) -> bool:
    """Return whether booking dates, in the review's files and in the extract, say how mature its claims are."""
    return basis.has_booking_dates and money.has_booking_dates


def known_at_age(development: Steps, age: Floats) -> Floats:
    """Return the share known at each age in days.

    That share rises within a month, which matters where a new book's losses are not spread evenly.
    """
    known = 1 / np.array(development.factors)
    month = np.searchsorted(development.edges, age, side="right")
    within = ((age + 0.5 - np.append(0, development.edges)[month]) / MONTH).clip(0, 1) - 0.5
    slope = np.gradient(known).clip(-known, 1.9 * known)
    return np.asarray(known[month] + slope[month] * within)


def _weighted(value: Callable[[Floats], Floats], development: Steps, as_at: float, lost: Floats) -> Floats:
    """Return a value by age, times the share known then."""
    return np.asarray(value(as_at - lost) * known_at_age(development, as_at - lost))


def maturity(
    basis: Basis, perils: Sequence[PerilBasis], rows: pd.DataFrame, money: MoneyFacts, *, counts: bool
) -> pd.DataFrame:
    """Return the share of each row's claims that should be `known`, with its uncertainty.

    `below` and `above` are how far the true A/E may lie from theirs beyond chance: the reaches of a 95% interval, in
    logarithms.
    """
    if not (basis.as_at and money.as_at):
        return as_reported(rows, money)
    as_at = days(money.as_at)
    first, stop = spans(rows, as_at + 1)
    whole, known, square, unseen = np.zeros((4, len(rows)))
    for peril in perils:
        assert peril.timing
        timing, curve = peril.timing, peril.count_development if counts else peril.amount_development
        error = timing.count_error if counts else timing.cost_error
        share = (timing.claims if counts else timing.cost) * peril.covers(rows)
        peril_known, deviation, lacking = (
            share * mean_over(partial(_weighted, of, curve, as_at), first, stop)
            for of in (np.ones_like, error.at, unseen_development)
        )
        whole += share
        known += peril_known
        square += (Z95 * deviation) ** 2
        unseen += lacking
    known, square, unseen = (values / whole.clip(min=1e-300) for values in (known, np.sqrt(square), unseen))
    known = np.where(whole > 0, known, 1.0)
    below = above = square / known
    if not is_measured(basis, money):
        # The extract may be less mature than the review's was, or more, but no more than whole.
        below = np.hypot(below, np.minimum(unseen / known, np.abs(np.log(known))))
        above = np.hypot(above, unseen / known)
    return pd.DataFrame({"known": known, "below": below, "above": above}, rows.index)
