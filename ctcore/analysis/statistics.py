"""The estimators behind every check. Intervals are 95%, and rows of one policy are not assumed independent."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.families import Policies


def standard_error(influence: Floats, policy: Policies) -> float:
    """Return the standard error, clustered by policy, of a statistic whose error is about the sum of `influence`."""
    return float(np.linalg.norm(np.bincount(policy, influence - influence.mean())))


def lorenz(claims: Floats, exposure: Floats, rate: Floats) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """Return the cumulative shares of exposure and claims, from the lowest predicted rate up, and each row's step."""
    # Single precision, so that rates recovered from expected counts tie as the rates themselves would.
    step = np.unique(rate.astype(np.float32), return_inverse=True)[1]
    x, y = (
        np.append(0, np.bincount(step, values).cumsum()) / max(values.sum(), 1e-300) for values in (exposure, claims)
    )
    return x, y, step


def gini(claims: Floats, exposure: Floats, rate: Floats) -> tuple[float, Floats]:
    """Return twice the area between the diagonal and the Lorenz curve, and each row's influence on it."""
    if not claims.any():
        return np.nan, np.zeros(len(claims))
    x, y, step = lorenz(claims, exposure, rate)
    exposure_below, claims_above = ((x[:-1] + x[1:]) / 2)[step], 1 - ((y[:-1] + y[1:]) / 2)[step]
    area = claims @ exposure_below / claims.sum()
    influence = 2 * (
        claims * (exposure_below - area) / claims.sum() + exposure * (claims_above - area) / exposure.sum()
    )
    return round(float(2 * area - 1), 12) + 0.0, influence


def buhlmann_straub(rows: Floats, weight: Floats, total: Floats, squares: Floats) -> Floats:
    """Return each segment's Z, from the unbiased estimators of the variances within and between segments.

    Per segment: the number of observations, and the sums of w, w x and w x squared.
    """
    if len(weight) < 2 or rows.sum() <= len(rows):
        return np.full(len(weight), np.nan)
    within = (squares - total**2 / weight).sum() / (rows - 1).sum()
    spread = weight @ (total / weight - total.sum() / weight.sum()) ** 2 - (len(weight) - 1) * within
    between = spread / (weight.sum() - weight @ weight / weight.sum())
    credibility: Floats = weight / (weight + within / between) if between > 0 else np.zeros(len(weight))
    return credibility


def stability_index(before: Floats, after: Floats) -> float:
    """Return the population stability index of two sets of exposures. An empty band counts as 0.01%."""
    p, q = (np.maximum(shares / shares.sum(), 1e-4) for shares in (before, after))
    return float((q - p) @ np.log(q / p))


def rank_correlation(a: Any, b: Any) -> float:
    """Return Spearman's correlation, or NaN where either side is constant or there are under three pairs."""
    ranks = pd.DataFrame({"a": np.asarray(a), "b": np.asarray(b)}).dropna().rank()
    return float(ranks["a"].corr(ranks["b"])) if len(ranks) > 2 and (ranks.nunique() > 1).all() else np.nan


def equal_exposure_bands(values: Floats, exposure: Floats, count: int) -> NDArray[np.intp]:
    """Give each row one of `count` bands of about equal exposure, numbered upwards. Tied values share one."""
    x, _, step = lorenz(exposure, exposure, values)
    return np.unique((count * (x[:-1] + x[1:]) / 2).astype(int), return_inverse=True)[1][step]
