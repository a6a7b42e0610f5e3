"""Prices policies on a tariff or model from outside, and says which values it has no price for."""

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.outside.rates import OutsideRates
from ctcore.outside.tariff import OutsideTariff
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.summary import LEAST_POLICIES
from ctcore.wording import counted, listed


def priced(rates: OutsideRates, policies: pd.DataFrame, align: Alignment | None = None) -> Floats:
    """Return every policy's rate, or refuse them all if any has none."""
    policies = align(policies) if align else policies
    prices = rates.predict(policies)
    if (bad := ~(np.isfinite(prices) & (prices >= 0))).any():
        if values := unlisted_values(rates, policies):
            raise InputError(f"The tariff has no price for {'; '.join(values)}. Add them to it, and adopt it again.")
        raise InputError(
            f"It gives {counted(bad.sum(), 'row')} a rate such as {prices[bad][0]:.4g}, which is no price."
        )
    return prices


def unlisted_values(rates: OutsideRates, policies: pd.DataFrame, *, for_documents: bool = False) -> list[str]:
    """Describe, for each factor, the policies' values that a tariff does not list."""
    if not isinstance(rates, OutsideTariff):
        return []
    described = []
    for name, is_unlisted in rates.unlisted(policies).items():
        if len(values := policies.loc[is_unlisted, name]):
            counts = values.value_counts().loc[lambda rows: rows > 0]
            names = [f"{value:.12g}" for value in counts.index.sort_values()] if values.dtype.kind in "fiu" else []
            common = counts.index[counts >= (LEAST_POLICIES if for_documents else 1)]
            names = names or [*map(str, common), *(["rare levels"] if len(common) < len(counts) else [])]
            names += ["missing"] if values.isna().any() else []
            described.append(f"{name} {listed(names, 8)} ({counted(len(values), 'row')})")
    return described
