"""Splits a price among its factors with shap."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models.manual.factors import Codes, Factor, encode, unseen_rows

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

    def prices(known: np.ndarray) -> Floats:
        """A column for each policy. All share the same coalitions, so they are priced in one batch."""
        given = np.where(known[:, None, :] > 0, np.arange(policies)[:, None], -1)
        return price(given.reshape(-1, factors)).reshape(len(known), policies)

    explainer = shap.KernelExplainer(prices, np.zeros((1, factors)))
    with seeded(0):
        values = explainer.shap_values(np.ones(factors), nsamples=COALITIONS, l1_reg=False, silent=True)
    return float(np.ravel(explainer.expected_value)[0]), np.reshape(values, (factors, policies)).T
