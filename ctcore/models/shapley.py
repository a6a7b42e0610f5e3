"""Splits a price among its factors with shap."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models.manual.factors import Codes, Factor, encode, unseen_rows

COALITIONS = 1024  # all of them for up to ten factors; a weighted sample beyond
_SEEDING = threading.Lock()

# Is told, for each factor, the policy whose value it takes, or -1 for a value that training never saw.
PriceGiven = Callable[[np.ndarray], Floats]


def from_codes(price_of: Callable[[Codes], Floats], factors: list[Factor], frame: pd.DataFrame) -> PriceGiven:
    """Return a `PriceGiven` for some policies, from a function that prices codes."""
    codes, columns = np.vstack([encode(factors, frame), unseen_rows(factors)]), np.arange(len(factors))
    return lambda policy: price_of(codes[policy, columns])


def shapley_values(price: PriceGiven, policies: int, factors: int) -> tuple[float, Floats]:
    """Return the price with no factor known, and each factor's part of the way from it to each policy's price.

    On a manual rate the starting point is the prior. The other architectures use each factor's average token.
    """
    import shap

    def prices(known: np.ndarray) -> Floats:
        """Return a column of prices for each policy. All share the same coalitions, so they are priced in one batch."""
        given = np.where(known[:, None, :] > 0, np.arange(policies)[:, None], -1)
        return price(given.reshape(-1, factors)).reshape(len(known), policies)

    explainer = shap.KernelExplainer(prices, np.zeros((1, factors)))
    with _seeded_numpy(0):
        values = explainer.shap_values(np.ones(factors), nsamples=COALITIONS, l1_reg=False, silent=True)
    return float(np.ravel(explainer.expected_value)[0]), np.reshape(values, (factors, policies)).T


@contextmanager
def _seeded_numpy(seed: int) -> Iterator[None]:
    """Seed NumPy's global generator, which shap draws from, and then put the caller's state back."""
    with _SEEDING:
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002
