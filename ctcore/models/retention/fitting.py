"""Fits retention: the sensitivity from what the factors leave of the price changes, and the tables beside it."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.buhlmann.fitting import default_settings
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.by_partition.encoding import encoded_book
from ctcore.models.by_partition.odds import odds_on_every_row
from ctcore.models.fit import FitSummary, Interactions, LearningTotals, ManualFit, ManualOptions, TrainingData
from ctcore.models.inputs import LEAST_ROWS, numbers, prior_rates, refuse_rows, require_columns
from ctcore.models.manual.factors import check_names
from ctcore.models.manual.logit import LogitFit, OddsManual
from ctcore.models.retention.model import OfferColumns, RetentionModel, UsualChange
from ctcore.models.retention.price_changes import PriceVariation, residual_changes
from ctcore.models.retention.sensitivity import (
    PriceDifferences,
    Sensitivity,
    SensitivityPrior,
    allowing_for_bias,
    blended,
    credibility_of,
)
from ctcore.partitioned import Partitioned

LEAST_OF_EACH = 10  # offers that were taken up, and that were not
LEAST_POLICIES = 30
MOST_ROUNDS = 8
TOLERANCE = 0.1  # the last move of the sensitivity, in standard errors


@threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]
def fit_retention(
    frame: pd.DataFrame,
    columns: OfferColumns,
    categorical: Sequence[str],
    continuous: Sequence[str],
    policy_col: str | None,
    prior: SensitivityPrior,
    interactions: Interactions,
    seed: int,
    differences: PriceDifferences = "unknown",
    book: Partitioned[pd.DataFrame] | None = None,
) -> RetentionModel:
    """Check the offers, and fit the model to them.

    If they are a sample of a `book`, they give the sensitivity and choose the two-way tables. The tables are then
    fitted to all of it.
    """
    _check(frame, columns, categorical, continuous, policy_col)
    as_data = partial(_training_data, columns, categorical, continuous, policy_col, interactions, seed)
    data = as_data(frame)
    offer, last_premium = prior_rates(frame, columns.offer), prior_rates(frame, columns.last_premium)
    change = np.log(offer / last_premium)

    with encoded_book(book.then(as_data)) if book else nullcontext() as encoded:
        fit = LogitFit(data, -prior.mean * change, encoded.factors if encoded else None)

        def tables_at(sensitivity: float, *, is_solved: bool = False) -> OddsManual:
            if encoded:
                return odds_on_every_row(fit, change, -sensitivity, encoded)
            if not is_solved:
                fit.solve(-sensitivity * change)
            return fit.assembled()

        residual, variation = residual_changes(frame, fit.factors, offer, last_premium, fit.policy, seed)
        if variation.follows_formula:
            sensitivity = blended(prior, variation, None, None)
        else:
            sensitivity = _learn_sensitivity(fit, change, residual, prior, variation)
        odds, dispersion = tables_at(sensitivity.estimate, is_solved=variation.follows_formula), fit.solver.dispersion
        sensitivity = allowing_for_bias(sensitivity, differences, float(odds.manual.log_relativity(fit.codes).std()))

        # A higher sensitivity would raise the tables by as much of the price changes as they can stand for.
        step = max(sensitivity.sd, 1.0)
        usual_change = UsualChange.between(odds, tables_at(sensitivity.estimate + step), step)
    tables = _as_model(odds, data, encoded.totals if encoded else data.summed, dispersion)
    return RetentionModel(columns, tables, sensitivity, usual_change)


def _training_data(
    columns: OfferColumns,
    categorical: Sequence[str],
    continuous: Sequence[str],
    policy_col: str | None,
    interactions: Interactions,
    seed: int,
    frame: pd.DataFrame,
) -> TrainingData:
    """Return offers as the tables learn from them. Each one's volume is its price over its last premium."""
    renewed, policy = numbers(frame[columns.renewed]), frame[policy_col] if policy_col else None
    ratio = prior_rates(frame, columns.offer) / prior_rates(frame, columns.last_premium)
    ones, options = np.ones(len(frame)), ManualOptions(interactions=interactions)
    share = renewed.sum() / max(len(frame), 1)
    return TrainingData(frame, renewed, ones, ratio, categorical, continuous, (), policy, share, options, seed, {})


def _check(
    frame: pd.DataFrame,
    columns: OfferColumns,
    categorical: Sequence[str],
    continuous: Sequence[str],
    policy_col: str | None,
) -> None:
    """Refuse columns that are not fit to learn from."""
    check_names(frame, categorical, continuous)
    roles = [columns.renewed, columns.offer, columns.last_premium]
    require_columns(frame, [*roles, policy_col] if policy_col else roles)
    if len(set(roles)) < len(roles):
        raise InputError("The outcome, the offer and the last premium must be three different columns.")
    for name, role in ((columns.renewed, "outcome"), (columns.offer, "offer")):
        if name in (*categorical, *continuous):
            raise InputError(f"Column {name!r} is the {role}, so it cannot be a factor too.")
    renewed = numbers(frame[columns.renewed])
    refuse_rows(frame[columns.renewed], np.isnan(renewed), "missing")
    refuse_rows(frame[columns.renewed], (renewed != 0) & (renewed != 1), "neither 0 nor 1")
    if len(frame) < LEAST_ROWS or min(renewed.sum(), (1 - renewed).sum()) < LEAST_OF_EACH:
        raise InputError(
            f"Retention needs {LEAST_ROWS} offers, with {LEAST_OF_EACH} taken up and {LEAST_OF_EACH} not. "
            f"There are {len(frame):,}, of which {renewed.sum():,.0f} were taken up."
        )
    if policy_col and frame[policy_col].nunique() + frame[policy_col].isna().sum() < LEAST_POLICIES:
        raise InputError(f"Column {policy_col!r} names fewer than {LEAST_POLICIES} policies.")


def _learn_sensitivity(
    fit: LogitFit, change: Floats, residual: Floats, prior: SensitivityPrior, variation: PriceVariation
) -> Sensitivity:
    """Alternate between the tables and the sensitivity, until the sensitivity settles.

    The observed one leaves the outcomes' errors unrelated to the residual changes. Those are unrelated to the factors,
    so what the shrunken tables miss does not pass for a response to price.
    """
    renewed, chance, current = fit.solver.totals, fit.solver.chances(), prior.mean
    # The part of the residual that is the learner's error may be as confounded as the changes that it did explain.
    confounding = _plain_slope(renewed, change - residual, variation.learnable * float(residual.var()))
    bias_ratio = variation.learnable / max(1 - variation.learnable, 0.01)
    for _ in range(MOST_ROUNDS):
        if not (step := _newton_step(renewed, chance, change, residual, fit.policy)):
            return blended(prior, variation, None, None)
        observed, sampling_error = current + step[0], step[1]
        error = float(np.hypot(sampling_error, bias_ratio * np.hypot(confounding - observed, sampling_error)))
        # The tables are fitted near the offers' own answer, unless that is too wild to say anything.
        anchor = SensitivityPrior.of(prior.mean, None)
        following = prior.mean + credibility_of(anchor, sampling_error) * (observed - prior.mean)
        if abs(following - current) < TOLERANCE * sampling_error:
            break
        current = following
        chance = fit.solve(-current * change)
    return blended(prior, variation, observed, error)


def _newton_step(
    renewed: Floats, chance: Floats, change: Floats, residual: Floats, policy: NDArray[np.intp]
) -> tuple[float, float] | None:
    """Return the step in the sensitivity and its sandwich standard error, or None if the offers give no slope."""
    weight = chance * (1 - chance)
    instrument = residual - np.average(residual, weights=weight)
    slope = float((weight * instrument) @ change)
    if slope <= 0:
        return None
    scores = np.bincount(policy, instrument * (chance - renewed))
    # Where few offers fail, the errors that happened to fall can understate those that might have.
    variance = max(float(scores @ scores), float(weight @ instrument**2))
    return float(scores.sum()) / slope, variance**0.5 / slope


def _plain_slope(renewed: Floats, explained: Floats, unlearned_variance: float) -> float:
    """Return the sensitivity that the explained changes would suggest, with no tables beside them.

    It fades where they vary less than what the learner missed, as they are then mostly noise.
    """
    covariance = np.mean((explained - explained.mean()) * renewed)
    return float(-covariance / (renewed.var() * max(explained.var(), unlearned_variance, 1e-12)))


def _as_model(odds: OddsManual, data: TrainingData, totals: LearningTotals, dispersion: float) -> BuhlmannModel:
    """Return the manual as a default model with no network, whose rate is the odds at an unchanged price."""
    total, rows, base = float(totals.total), totals.rows, float(np.exp(odds.intercept))
    summary = FitSummary(
        settings=default_settings(total, rows, {"embedding_dim": None, "seed": data.seed}, has_network=False),
        factors=odds.manual.factors,
        rows=rows,
        total=total,
        exposure=rows,
        balance=base / (total / rows),
        manual=ManualFit(
            options=data.options, prior=base, between=odds.between, credibility=0.0, dispersion=dispersion
        ),
    )
    return BuhlmannModel(summary, odds.manual, {})
