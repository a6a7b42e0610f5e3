"""How format 2 restated claims and premiums. Its basis has one trend for everything, and no model of time."""

import numpy as np
import pandas as pd

from ctcore.indication.basis import Basis, PerilBasis, RestatingFactors
from ctcore.portfolio.columns import START
from ctcore.portfolio.periods import DAYS_A_YEAR, days


def restating_factors(claims: pd.DataFrame, peril: PerilBasis, basis: Basis, as_at: float) -> RestatingFactors:
    """Return the factors for one peril's claims. No period is left out, and all the trend is severity's."""
    lost = claims["lost"].to_numpy()
    age = as_at - (claims["middle"].to_numpy() if basis.sources["development"] == "inferred" else lost)
    trend = basis.plain_trend(1 + basis.trend, lost)
    return RestatingFactors(
        kept=np.ones(len(lost)),
        deflator=trend,
        count_development=peril.count_development.at(age),
        amount_development=peril.amount_development.at(age),
        trend=trend,
        frequency=np.ones(len(lost)),
        severity=trend,
    )


def average_loss_date(basis: Basis) -> float:
    """Return the rate period's average date of loss, for yearly policies that are sold evenly."""
    return float(days(basis.rates_from) + DAYS_A_YEAR)


def term_starts(rows: pd.DataFrame) -> "pd.Series | None":
    """Return the days by which premium is on-levelled: when each row's cover starts, whenever its term began."""
    return rows.get(START)
