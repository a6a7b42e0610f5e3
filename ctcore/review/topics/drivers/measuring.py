"""Measures what moves the price. These functions see a model only through its predictions."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.families import Z95, Family
from ctcore.predictors.predictor import Quoting
from ctcore.review.topic import ModelUnderReview
from ctcore.review.topics.drivers.tables import DriverTables

MOST_POINTS = 24
MOST_ROWS = 100_000  # for permutation importance
SHAP_ROWS, DEPENDENCE_ROWS = 150, 400


def measure_drivers(model: ModelUnderReview) -> DriverTables | None:
    """Reprice a sample of the holdout with each factor changed, if the model can.

    Permutation importance is a test on the holdout's claims, so it is the tested fit's. The rest describes what ships.
    """
    plan, factors = model.plan, model.factors
    if not isinstance(plan.model, Quoting):
        return None
    sample = model.scored.sampled(MOST_ROWS).rows(["row", "claims", "exposure"])
    sample = sample.iloc[np.random.default_rng(0).permutation(len(sample))[:MOST_ROWS]]
    policies = model.policies(sample["row"])
    claims, exposure = sample["claims"].to_numpy(), sample["exposure"].to_numpy()

    def price(policies: pd.DataFrame) -> Floats:
        # Shuffling can take a policy's cover away, and a nil price beside a claim has no deviance.
        prices = model.tested.member_rates(policies).mean(1)
        return np.asarray(np.where(prices > 0, prices, prices.mean()))

    tested = model.tested_policies(sample["row"]) if plan.model.history else policies
    importance = permutation_importance(price, tested, factors, claims, exposure, model.scored.layout.family)
    shapley_sizes = plan.shapley_values(policies.head(SHAP_ROWS))[1].abs().mean()
    return DriverTables(
        importance=importance.assign(shap=shapley_sizes.to_numpy()),
        relativities=relativities(plan.member_rates, policies, factors, exposure),
    )


def permutation_importance(
    predict: Callable[[pd.DataFrame], Floats],
    frame: pd.DataFrame,
    factors: list[str],
    claims: Floats,
    exposure: Floats,
    family: Family,
) -> pd.DataFrame:
    """Measure the rise in deviance when each factor is shuffled."""
    order = np.random.default_rng(0).permutation(len(frame))
    before = family.deviance(claims, exposure, predict(frame))
    rows = []
    for name in factors:
        shuffled = frame.copy(deep=False)
        shuffled[name] = frame[name].array.take(order)
        rise = family.deviance(claims, exposure, predict(shuffled)) - before
        mean, half = rise.mean(), Z95 * rise.std() / np.sqrt(len(rise))
        rows.append([name, mean, mean - half, mean + half])
    return pd.DataFrame(rows, columns=["factor", "permutation", "permutation_low", "permutation_high"])


def relativities(
    predict_members: Callable[[pd.DataFrame], Floats],
    frame: pd.DataFrame,
    factors: list[str],
    exposure: Floats,
) -> pd.DataFrame:
    """Measure partial dependence: a sample's mean price if all had each value, over its mean price as it is."""
    sample = frame.sample(min(DEPENDENCE_ROWS, len(frame)), random_state=0)
    as_they_are = predict_members(sample).mean(0)
    tables = []
    for name in factors:
        by_value = pd.Series(exposure, frame.index).groupby(frame[name], observed=True).sum()
        numeric = frame[name].dtype.kind in "fiu"
        if by_value.empty:
            continue
        if numeric and len(by_value) > 4 * MOST_POINTS:
            shares = np.searchsorted(by_value.cumsum() / by_value.sum(), np.linspace(0.002, 0.998, 2 * MOST_POINTS))
            by_value = pd.Series(1.0, by_value.index[shares]).groupby(level=0).sum()
        elif not numeric:
            by_value = by_value.nlargest(MOST_POINTS)
        varied = sample.iloc[np.tile(np.arange(len(sample)), len(by_value))].copy()
        varied[name] = by_value.index.repeat(len(sample))
        means = predict_members(varied).reshape(len(by_value), len(sample), -1).mean(1)
        curves = means / as_they_are
        table = {"factor": name, "level": by_value.index.astype(str), "relativity": means.mean(1) / as_they_are.mean()}
        table |= {"low": curves.min(1), "high": curves.max(1), "value": by_value.index if numeric else np.nan}
        if numeric and len(by_value) > 1:
            weights = by_value.to_numpy()
            covariance = np.cov(np.vstack([weights.cumsum() - weights / 2, np.log(curves.T)]), aweights=weights)
            slopes = covariance[0, 1:] / np.sqrt(covariance[0, 0] * covariance.diagonal()[1:]).clip(min=1e-12)
            table |= {"slope_low": slopes.min(), "slope_high": slopes.max()}
        tables.append(pd.DataFrame({"slope_low": np.nan, "slope_high": np.nan} | table))
    return pd.concat(tables, ignore_index=True)
