"""Result tables on a portfolio's large losses, and on how its claims were restated."""

import numpy as np
import pandas as pd

from ctcore.costing import large_losses
from ctcore.costing.basis import Basis, year_of

LARGEST = 10


def tables(claims: pd.DataFrame, basis: Basis) -> dict[str, pd.DataFrame]:
    """`claims` is restated. A row of several claims counts as that many of its average size."""
    year = np.zeros(len(claims), dtype=int) if claims["lost"].isna().any() else year_of(claims["lost"].to_numpy())
    each = claims["in_rate_period"] / claims["count"].clip(lower=1)
    claims = claims.assign(
        year=year,
        above=claims["counted"] * (each > basis.cap),
        nil=claims["count"] * (claims["incurred"] == 0),
        recoveries=claims["incurred"].clip(upper=0),
        uncounted=claims["incurred"].clip(lower=0) * (claims["counted"] == 0),
    )
    sums = ["count", "ultimate_count", "above", "nil", "recoveries", "uncounted", "incurred", "capped", "loaded"]
    sums += ["developed", "projected", "ultimate"]
    largest = claims.nlargest(LARGEST, "incurred")[["row", "peril", "year", "incurred"]]
    return {
        "restating": claims.groupby(["peril", "year"], as_index=False)[sums].sum(),
        "largest_claims": largest.assign(share=largest["incurred"] / (claims["incurred"].sum() or np.nan)),
        "mean_excess": large_losses.mean_excess(each.to_numpy()),
    }
