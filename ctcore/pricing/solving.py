"""Finds the scale at which a target still holds after the limits."""

import numpy as np
from scipy import optimize

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.pricing.book import RenewalBook
from ctcore.pricing.changes import (
    Changes,
    TargetAfterLapses,
    TargetChange,
    TargetRatio,
    build_up_in,
    fixed_expense_in,
    standing,
)
from ctcore.pricing.lapses.renewals import Renewals
from ctcore.pricing.lapses.targets import LevelSearch, solved
from ctcore.tariff.premium import MOST_PRICE, PremiumRule

FURTHEST = 1e6  # times the scale that would meet the target without limits
NEAR_ENOUGH = 1e-9


def solve(
    book: RenewalBook, rate: Floats, cost: Floats, changes: Changes, renewals: Renewals | None
) -> PremiumRule | None:
    """Find the premium rule that meets the target and limits on a year's renewing policies.

    A ratio is judged on `cost`, whatever `rate` a committee has chosen. With a build-up, both are already premiums.
    A target after lapses is judged on the `renewals`.
    """
    target, limits = standing(changes)
    expense = fixed_expense_in(changes)
    if not target and not limits:
        return None
    for name, amount in (("minimum premium", limits.minimum if limits else 0), ("fixed expense", expense)):
        if amount > MOST_PRICE:
            raise InputError(f"The {name} of {amount:g} is beyond any price. It must be under {MOST_PRICE:,.0f}.")
    pricing = PremiumRule(**(limits.model_dump(include={"floor", "cap", "minimum"}) if limits else {}))
    if not book.has_current and (pricing.has_limits or (limits and limits.table_floor is not None)):
        raise InputError("A cap or a floor needs each policy's current price. Import the portfolio with its premium.")
    if not target:
        if book.is_premium:
            raise InputError("Limits are on premium, so first set a target ratio or an overall change.")
        return pricing
    if not book.is_premium and (not isinstance(target, TargetChange) or expense):
        raise InputError("A ratio or an expense needs a review of cost, on a portfolio that has its premium.")

    rows = book.renewing
    years, rate, now = book.years[rows], rate[rows], book.baseline[rows] @ book.years[rows]
    charged = book["charged"][rows] if book.has_current else np.nan
    if isinstance(target, TargetRatio):
        wanted = (cost[rows] + expense) @ years / target.ratio
    elif isinstance(target, TargetAfterLapses):
        wanted = now  # from which its search starts
    elif target.change is None:
        wanted = cost[rows] @ years
    else:
        wanted = (1 + target.change) * now
    # The expense is in real money, and rates are at the model's level.
    pricing = pricing.model_copy(
        update={"fixed_expense": expense / book.level, "has_add_ons": "add_ons" in book.scores}
    )
    if build_up := build_up_in(changes):
        pricing = pricing.model_copy(update={"tax": build_up.tax})
    plain = float(wanted / ((rate + pricing.fixed_expense) @ years))
    if isinstance(target, TargetAfterLapses):
        if not renewals:
            raise InputError("A target after lapses needs an assumption about lapses. Set one, or use another target.")
        return solved(LevelSearch(renewals, rate, pricing.model_copy(update={"scale": plain})), target)
    if not limits:
        return pricing.model_copy(update={"scale": plain})

    def surplus(log_multiple: float) -> float:
        scaled = pricing.model_copy(update={"scale": plain * np.exp(log_multiple)})
        return float(scaled.price(rate, charged) @ years / wanted - 1)

    reach = np.log(FURTHEST)
    least, most = surplus(-reach), surplus(reach)
    if least > -NEAR_ENOUGH or most < NEAR_ENOUGH:
        ends = [(1 + end) * wanted / now - 1 for end in (least, most)]
        bound = f"at least {ends[0]:+.2%}" if least > -NEAR_ENOUGH else f"at most {ends[1]:+.2%}"
        if isinstance(target, TargetRatio):
            nearest = target.ratio / (1 + (least if least > -NEAR_ENOUGH else most))
            bound += f", which gives a ratio of {nearest:.2%}"
        raise InputError(
            f"The target needs an overall change of {wanted / now - 1:+.2%}, but within those limits it is {bound}. "
            "Widen the limits, or change the target."
        )
    near = (-0.3, 0.3) if surplus(-0.3) < 0 < surplus(0.3) else (-reach, reach)
    return pricing.model_copy(update={"scale": plain * float(np.exp(optimize.brentq(surplus, *near, xtol=1e-10)))})
