"""Splits a price among its factors with shap."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ctcore.models.inputs import Floats
from ctcore.models.tables.factors import Codes, Factor, encode, unseen_rows

COALITIONS = 1024  # all of them for up to ten factors; a weighted sample beyond

# Is told, for each factor, the policy whose value it takes, or -1 for a value that training never saw.
PriceGiven = Callable[[np.ndarray], Floats]


def from_codes(price_of: Callable[[Codes], Floats], factors: list[Factor], frame: pd.DataFrame) -> PriceGiven:
    codes, columns = np.vstack([encode(factors, frame), unseen_rows(factors)]), np.arange(len(factors))
    return lambda policy: price_of(codes[policy, columns])


def shapley_values(price: PriceGiven, policies: int, factors: int) -> tuple[float, Floats]:
    """The price with no factor known, and each factor's part of the way from it to each policy's price.

    On a manual rate the starting point is the prior. The other architectures use each factor's average token.
    """
    import shap

    from ctcore.models.networks.layers import seeded

    explainer = shap.KernelExplainer(lambda policy: price(policy.astype(np.intp)), np.full((1, factors), -1))
    rows = []
    for policy in range(policies):
        with seeded(0):
            rows.append(explainer.shap_values(np.full(factors, policy), nsamples=COALITIONS, l1_reg=False, silent=True))
    return float(explainer.expected_value), np.array(rows)
