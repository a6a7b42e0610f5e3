"""What the factors explain of each offer's price change, and whether enough is left to learn from.

A price change is log(offer / last premium). Each is foretold from other policies' offers, by smooth additive effects
and then by boosted trees, so that a formula's interactions, steps and limits are taken out too.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy import sparse
from scipy.sparse.linalg import cg

from ctcore.arrays import Floats
from ctcore.models import isolation
from ctcore.models.inputs import numbers
from ctcore.models.manual.factors import Factor
from ctcore.models.retention.boosting import boosted

FOLDS = 3
KNOTS = 12
FEW_PAIRS = 20  # of policies on one level, which show little of what they share
PENALTIES = (0.03, 3.0, 100.0)  # in rows
STRAY = 0.001  # the share of changes at each end that is pulled in, so that a mistyped price is not variation
TAIL = 0.005  # the share at each end that does not count as seen
ROUNDING_STEPS = (100.0, 50.0, 25.0, 20.0, 10.0, 5.0, 2.0, 1.0, 0.5, 0.1)
# Prices followed a formula if what is left is tiny, in itself or beside all the changes,
LEAST_SPREAD, LEAST_SHARE = 0.005, 0.02
# or if the factors explain most of the changes, and more offers would explain most of the rest.
MOSTLY_EXPLAINED, MOSTLY_LEARNABLE = 0.8, 0.5


class PriceVariation(BaseModel, frozen=True):
    """How far price changes varied, in all and apart from the factors. Changes are in logs: 0.05 is about 5%.

    Attributes
    ----------
    spread, residual_spread : float
        The standard deviation of the changes, and of what the factors leave of them.
    explained : float
        The share of their variance that the factors explain, on offers that were not learned from.
    learnable : float
        The share of the residual variance that more offers would probably explain too.
    follows_formula : bool
        Whether what is left is no more than rounding and the error in learning a formula.
    seen, residual_seen : (float, float)
        The middle 99% of the changes, and of what the factors leave. With a formula the second is nil.
    """

    spread: float
    residual_spread: float
    explained: float
    learnable: float
    follows_formula: bool
    seen: tuple[float, float]
    residual_seen: tuple[float, float]


def residual_changes(
    frame: pd.DataFrame, factors: list[Factor], offer: Floats, last_premium: Floats, policy: NDArray[np.intp], seed: int
) -> tuple[Floats, PriceVariation]:
    """Return what the factors leave of each price change, and a summary of it."""
    change = np.log(offer / last_premium)
    change = change.clip(*np.quantile(change, [STRAY, 1 - STRAY]))
    residual, learnable = np.zeros(len(change)), 0.0
    if change.std() > 1e-9:
        residual, learnable = _cross_fitted(frame, factors, change - change.mean(), policy, seed)

    total, left = float(change.var()), float(residual.var())
    explained = max(1 - left / total, 0.0) if left else 1.0
    unrounded = left - rounding_variance(offer)
    is_tiny = unrounded < max(LEAST_SPREAD**2, LEAST_SHARE * total)
    is_learnable = explained > MOSTLY_EXPLAINED and learnable * left > MOSTLY_LEARNABLE * unrounded
    follows_formula = is_tiny or is_learnable
    return residual, PriceVariation(
        spread=total**0.5,
        residual_spread=left**0.5,
        explained=explained,
        learnable=learnable,
        follows_formula=follows_formula,
        seen=_middle(change),
        residual_seen=(0.0, 0.0) if follows_formula else _middle(residual),
    )


def rounding_variance(prices: Floats) -> float:
    """Return the variance that rounding gave log prices, if nearly all lie a round step apart, like 199 and 209."""
    if len(np.unique(prices)) < 10:  # a few round prices are a choice, such as a price test's
        return 0.0
    for step in ROUNDING_STEPS:
        steps = (prices - np.quantile(prices, 0.5, method="lower")) / step
        if np.mean(np.abs(steps - steps.round()) < 1e-3) > 0.95:
            return float(np.mean((step / prices.clip(min=step)) ** 2) / 12)
    return 0.0


def _middle(values: Floats) -> tuple[float, float]:
    low, high = np.quantile(values, [TAIL, 1 - TAIL])
    return float(low), float(high)


def _cross_fitted(
    frame: pd.DataFrame, factors: list[Factor], change: Floats, policy: NDArray[np.intp], seed: int
) -> tuple[Floats, float]:
    """Return each change less what the other folds foretell, and the share of that which is the learner's own error."""
    policy = np.unique(policy, return_inverse=True)[1]
    draw = np.random.default_rng(seed).permutation(policy.max() + 1)[policy]
    fold = draw % FOLDS
    columns = [factor.rows_of(frame[factor.name]) if factor.levels else _values(factor, frame) for factor in factors]
    design = sparse.hstack([_basis(*pair) for pair in zip(factors, columns, strict=True)], format="csr")
    levels = [t for t, factor in enumerate(factors) if factor.levels]

    def left_by(learns: NDArray[np.bool_], checks: NDArray[np.bool_]) -> Floats:
        additive = _additive(design, change, learns, checks)
        # With the additive fit as a feature, one split finds a cap or a step in it.
        features, left = np.column_stack([*columns, additive]).astype(np.float32), change - additive
        trees = isolation.run("lightgbm", boosted, features, left, learns, checks, levels, seed)
        return np.asarray(left[checks] - trees.result())

    residual = np.empty(len(change))
    for k in range(FOLDS):
        residual[fold == k] = left_by(fold != k, fold == k)
    # If the learner's squared error falls with the root of the rows, a quarter of them doubles it. Noise stays the
    # same.
    with_fewer = left_by((fold != 0) & (draw // FOLDS % 4 == 0), fold == 0)
    by_curve = with_fewer.var() / max(residual[fold == 0].var(), 1e-300) - 1
    # Thin levels are hardly learned from either number of rows, but the policies on one share its error.
    by_levels = [_shared(residual, columns[t] * FOLDS + fold, policy) for t in levels]
    return residual, float(np.clip(max([by_curve, *by_levels]), 0, 1))


def _shared(residual: Floats, group: NDArray[np.intp], policy: NDArray[np.intp]) -> float:
    """Return the share of the residuals' variance that different policies in one group have in common."""
    rows = pd.DataFrame({"sum": residual - residual.mean(), "count": 1.0})
    by_policy = rows.groupby([group, policy]).sum()
    products = by_policy.groupby(level=0).sum() ** 2 - (by_policy**2).groupby(level=0).sum()
    # Each level counts by its rows, not its pairs, or a few large ones would hide all the thin ones.
    products = products[products["count"] > 0]
    products, pairs = products.div(np.sqrt(products["count"]), axis=0).sum()
    return float(products / max((pairs + FEW_PAIRS) * residual.var(), 1e-300))


def _values(factor: Factor, frame: pd.DataFrame) -> Floats:
    return numbers(frame[factor.name]) if factor.points else np.full(len(frame), np.nan)


def _basis(factor: Factor, column: NDArray[Any]) -> Any:
    """Return a sparse column for each level, or for each knot of a broken line and then for missing values."""
    rows, is_missing = np.arange(len(column)), np.isnan(column)
    if factor.levels:
        return sparse.csr_array((np.ones(len(rows)), (rows, column)), (len(rows), factor.n_rows))
    if is_missing.all():
        return sparse.csr_array(np.ones((len(rows), 1)))
    knots = np.unique(np.nanquantile(column, [0, 0.01, *np.arange(1, KNOTS) / KNOTS, 0.99, 1]))
    place = np.where(is_missing, len(knots), np.interp(column, knots, np.arange(len(knots))))
    below = place.astype(np.intp)
    shares = np.concatenate([1 - (place - below), place - below])
    return sparse.csr_array((shares, (np.tile(rows, 2), np.append(below, below + 1))), (len(rows), len(knots) + 2))


def _additive(design: Any, change: Floats, learns: NDArray[np.bool_], checks: NDArray[np.bool_]) -> Floats:
    """Return every row's change by a ridge regression, whose penalty is the one that best foretells `checks`."""
    learning, fits = design[learns], []
    information, score = learning.T @ learning, learning.T @ change[learns]
    for penalty in PENALTIES:
        system = information + penalty * sparse.eye_array(len(score))
        fits.append(design @ cg(system, score, maxiter=500, M=sparse.diags_array(1 / system.diagonal()))[0])
    return np.asarray(min(fits, key=lambda fit: (change - fit)[checks].var()))
