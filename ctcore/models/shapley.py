"""Splits a price among its factors with shap."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ctcore.models.inputs import Floats
from ctcore.models.networks.layers import seeded
from ctcore.models.tables.factors import Codes, Factor, encode, unseen_rows

COALITIONS = 1024  # all of them for up to ten factors; a weighted sample beyond


def shapley_values(
    price_of: Callable[[Codes], Floats], factors: list[Factor], frame: pd.DataFrame
) -> tuple[float, pd.DataFrame]:
    """The price with no factor known, and each factor's part of the way from it to each row's price.

    A factor is left out by giving it a value that training never saw. For `buhlmann` the starting point is then the
    prior. The other architectures use the factor's average token.
    """
    codes, columns = np.vstack([encode(factors, frame), unseen_rows(factors)]), np.arange(len(factors))
    start, values = from_coalitions(lambda policy: price_of(codes[policy, columns]), len(frame), len(factors), codes)
    return start, pd.DataFrame(values, frame.index, [factor.name for factor in factors])


def from_coalitions(
    price: Callable[[np.ndarray], Floats], policies: int, factors: int, codes: Codes | None = None
) -> tuple[float, Floats]:
    """`price` is given, for each factor, the policy whose value it takes, or -1 for none.

    With `codes`, a value that is itself unseen takes no part.
    """
    import shap

    explainer = shap.KernelExplainer(lambda policy: price(policy.astype(np.intp)), np.full((1, factors), -1))
    rows = []
    for policy in range(policies):
        own = np.full(factors, policy) if codes is None else np.where(codes[policy] == codes[-1], -1, policy)
        with seeded(0):
            rows.append(explainer.shap_values(own, nsamples=COALITIONS, l1_reg=False, silent=True))
    return float(explainer.expected_value), np.array(rows)
