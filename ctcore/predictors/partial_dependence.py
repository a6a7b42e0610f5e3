"""Multiplicative tables for a model that has none of its own."""

import numpy as np

from ctcore.arrays import Floats
from ctcore.models.fit import FittedModel
from ctcore.models.manual.factors import Codes, first_rows

PRICES = 200_000  # in all, shared among the table rows
LEAST_POLICIES, MOST_POLICIES = 20, 400


def partial_dependence(model: FittedModel, codes: Codes, exposure: Floats) -> tuple[float, Floats]:
    """Return a base rate, and for each table row the mean price if a sample of policies all had that value.

    Every row is put to the same policies, so a thin level is not credited with its few policies' other factors. Each
    factor's relativities average 1 over exposure.
    """
    factors = model.fit.factors
    count = int(np.clip(PRICES / sum(factor.n_rows for factor in factors), LEAST_POLICIES, MOST_POLICIES))
    sample = codes[np.random.default_rng(0).choice(len(codes), count, p=exposure / exposure.sum())]
    tables = []
    for t, (factor, start) in enumerate(zip(factors, first_rows(factors), strict=True)):
        varied = np.tile(sample, (factor.n_rows, 1))
        varied[:, t] = np.repeat(start + np.arange(factor.n_rows), count)
        means = model.price_of(varied).reshape(factor.n_rows, count).mean(1)
        tables.append(means / np.average(means, weights=factor.exposure))
    relativity = np.concatenate(tables)
    return float((model.price_of(codes) @ exposure) / (relativity[codes].prod(1) @ exposure)), relativity
