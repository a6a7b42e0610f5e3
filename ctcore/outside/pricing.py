"""Prices policies on a tariff or model from outside, and says which values it has no price for."""

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.outside.rates import OutsideRates
from ctcore.outside.tariff import OutsideTariff
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.summary import LEAST_POLICIES
from ctcore.wording import counted, listed


def priced(rates: OutsideRates, policies: pd.DataFrame, align: Alignment | None = None) -> Floats:
    """Return every policy's rate, or refuse them all if any has none."""
    policies = align(policies) if align else policies
    prices = rates.predict(policies)
    if pooling.anywhere("unpriced", bad := ~(np.isfinite(prices) & (prices >= 0))):
        if values := unlisted_values(rates, policies):
            raise InputError(f"The tariff has no price for {'; '.join(values)}. Add them to it, and adopt it again.")
        count, _, price = pooling.faults("no price", pd.Series(bad), pd.Series(prices))
        raise InputError(f"It gives {counted(count, 'row')} a rate such as {price:.4g}, which is no price.")
    return prices


def unlisted_values(rates: OutsideRates, policies: pd.DataFrame, *, for_documents: bool = False) -> list[str]:
    """Describe, for each factor, the policies' values that a tariff does not list."""
    if not isinstance(rates, OutsideTariff):
        return []
    described = []
    for name, is_unlisted in rates.unlisted(policies).items():
        values = policies.loc[is_unlisted, name]
        counts, rows = pooling.total(f"unlisted {name}", (values.value_counts().loc[lambda n: n > 0], len(values)))
        if rows:
            counts = counts.sort_values(ascending=False, kind="stable")
            names = [f"{value:.12g}" for value in counts.index.sort_values()] if values.dtype.kind in "fiu" else []
            common = counts.index[counts >= (LEAST_POLICIES if for_documents else 1)]
            names = names or [*map(str, common), *(["rare levels"] if len(common) < len(counts) else [])]
            names += ["missing"] if counts.sum() < rows else []
            described.append(f"{name} {listed(names, 8)} ({counted(rows, 'row')})")
    return described
