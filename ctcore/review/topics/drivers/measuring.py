"""What moves the price. These functions see a model only through its predictions."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.families import Z95, Family

MOST_POINTS = 24


def permutation_importance(
    predict: Callable[[pd.DataFrame], Floats],
    frame: pd.DataFrame,
    factors: list[str],
    claims: Floats,
    exposure: Floats,
    family: Family,
) -> pd.DataFrame:
    """The rise in deviance when each factor is shuffled."""
    order = np.random.default_rng(0).permutation(len(frame))
    before = family.deviance(claims, exposure, predict(frame))
    rows = []
    for name in factors:
        shuffled = frame.copy(deep=False)
        shuffled[name] = frame[name].array.take(order)
        rise = family.deviance(claims, exposure, predict(shuffled)) - before
        half = Z95 * rise.std() / np.sqrt(len(rise))
        rows.append(
            {
                "factor": name,
                "permutation": rise.mean(),
                "permutation_low": rise.mean() - half,
                "permutation_high": rise.mean() + half,
            }
        )
    return pd.DataFrame(rows)


def relativities(
    predict_members: Callable[[pd.DataFrame], Floats],
    frame: pd.DataFrame,
    factors: list[str],
    exposure: Floats,
    policies: int = 400,
) -> pd.DataFrame:
    """Partial dependence: the mean price of a sample of policies if all had each value, over their mean price as they
    are.

    `slope_low` and `slope_high` bound, over members, the exposure-weighted correlation of the curve with the value's
    rank.
    """
    sample = frame.sample(min(policies, len(frame)), random_state=0)
    as_they_are = predict_members(sample).mean(0)
    tables = []
    for name in factors:
        years = pd.Series(exposure, frame.index).groupby(frame[name], observed=True).sum()
        numeric = frame[name].dtype.kind in "fiu"
        if years.empty:
            continue
        if numeric and len(years) > 4 * MOST_POINTS:
            shares = np.searchsorted(years.cumsum() / years.sum(), np.linspace(0.002, 0.998, 2 * MOST_POINTS))
            years = pd.Series(1.0, years.index[shares]).groupby(level=0).sum()
        elif not numeric:
            years = years.nlargest(MOST_POINTS)
        varied = sample.iloc[np.tile(np.arange(len(sample)), len(years))].copy()
        varied[name] = years.index.repeat(len(sample))
        means = predict_members(varied).reshape(len(years), len(sample), -1).mean(1)
        curves = means / as_they_are
        table = {"factor": name, "level": years.index.astype(str), "relativity": means.mean(1) / as_they_are.mean()}
        table |= {"low": curves.min(1), "high": curves.max(1), "value": years.index if numeric else np.nan}
        if numeric and len(years) > 1:
            weights = years.to_numpy()
            covariance = np.cov(np.vstack([weights.cumsum() - weights / 2, np.log(curves.T)]), aweights=weights)
            slopes = covariance[0, 1:] / np.sqrt(covariance[0, 0] * covariance.diagonal()[1:]).clip(min=1e-12)
            table |= {"slope_low": slopes.min(), "slope_high": slopes.max()}
        tables.append(pd.DataFrame({"slope_low": np.nan, "slope_high": np.nan} | table))
    return pd.concat(tables, ignore_index=True)
