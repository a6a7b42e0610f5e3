"""Multiplicative tables for a model that has none of its own."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models.manual.factors import Codes, Factor, first_rows, row_labels

PRICES = 200_000  # in all, shared among the table rows
LEAST_POLICIES, MOST_POLICIES = 20, 400
APPROXIMATE = (
    "This model has no tables of its own. Each relativity is its mean price if a sample of policies all had that "
    "value, so the tables leave out its interactions."
)


def tables_of(
    price_of: Callable[[Codes], Floats], factors: list[Factor], codes: Codes, exposure: Floats
) -> tuple[float, dict[str, pd.DataFrame]]:
    """Return `partial_dependence`, with a labelled table for each factor."""
    base, relativity = partial_dependence(price_of, factors, codes, exposure)
    return base, {
        factor.name: row_labels(factor).assign(relativity=values, exposure=factor.exposure)
        for factor, values in zip(factors, np.split(relativity, first_rows(factors)[1:]), strict=True)
    }


def partial_dependence(
    price_of: Callable[[Codes], Floats], factors: list[Factor], codes: Codes, exposure: Floats
) -> tuple[float, Floats]:
    """Return a base rate, and for each table row the mean price if a sample of policies all had that value.

    Every row is put to the same policies, so a thin level is not credited with its few policies' other factors. Each
    factor's relativities average 1 over exposure.
    """
    count = int(np.clip(PRICES / sum(factor.n_rows for factor in factors), LEAST_POLICIES, MOST_POLICIES))
    sample = codes[np.random.default_rng(0).choice(len(codes), count, p=exposure / exposure.sum())]
    tables = []
    for t, (factor, start) in enumerate(zip(factors, first_rows(factors), strict=True)):
        varied = np.tile(sample, (factor.n_rows, 1))
        varied[:, t] = np.repeat(start + np.arange(factor.n_rows), count)
        means = price_of(varied).reshape(factor.n_rows, count).mean(1)
        tables.append(means / np.average(means, weights=factor.exposure))
    relativity = np.concatenate(tables)
    return float((price_of(codes) @ exposure) / (relativity[codes].prod(1) @ exposure)), relativity
