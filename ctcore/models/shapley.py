"""Splits a price among its factors with shap."""

import numpy as np
import pandas as pd

from ctcore.models.networks.layers import seeded
from ctcore.models.tables.factors import unseen_rows
from ctcore.models.transformer import CredibilityTransformer

COALITIONS = 1024  # all of them for up to ten factors; a weighted sample beyond


def shapley_values(model: CredibilityTransformer, frame: pd.DataFrame) -> tuple[float, pd.DataFrame]:
    """The price with no factor known, and each factor's part of the way from it to each row's price.

    A factor is left out by giving it a value that training never saw. For `buhlmann` that shuts its gate, so the
    starting point is the prior. The other architectures then use the factor's average token.
    """
    import shap

    nothing_known = unseen_rows(model.fit_.factors)[None]
    explainer = shap.KernelExplainer(lambda codes: model.price_of(codes.astype(np.int32)), nothing_known)
    rows = []
    for codes in model.encode(frame):
        with seeded(0):
            rows.append(explainer.shap_values(codes, nsamples=COALITIONS, l1_reg=False, silent=True))
    names = [factor.name for factor in model.fit_.factors]
    return float(explainer.expected_value), pd.DataFrame(rows, frame.index, names)
