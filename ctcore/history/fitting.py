"""Estimates how far history counts, by how well each row's context foretells that row.

The factors' prices are taken as they are, so history changes nothing in the model beneath it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize

from ctcore.arrays import Floats
from ctcore.history.context import MOST_LOG_WEIGHT, PastExperience, RiskRows
from ctcore.history.periods import NO_RISK
from ctcore.history.rule import HistoryMeasure, HistoryRule, HistoryStage, RiskEstimate

DECAYS = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.35, 0.2)
MOST_SEARCHED = 200_000  # rows with a history, on which kappa and decay are sought
LEAST_SCORE = 2.0  # standard errors by which history must foretell outcomes, or it does not count
KAPPA_REACH = 7.0  # in logarithms, either side of the mean history's expected outcome
STEADYING = 5  # rows with a claim, which hold a thin year's level near 1
REWEIGHTINGS = 4
FADING = 4.0  # the fall in chi-squared at which the spread is taken to fade with the history


def fit_history(rows: RiskRows, risk_col: str) -> HistoryRule:
    """Estimate the rule for some rows. On them, it leaves the total of the last measure as the factors gave it."""
    candidates = [_candidate(rows, measure) for measure in rows.measures]
    past = rows.past(candidates)
    latest = past.latest(rows["risk"], rows["start"])
    years = _risk_years(rows)
    stages: list[HistoryStage] = []
    estimate = RiskEstimate.without_history(len(latest))
    for candidate in candidates:
        if not (stage := _searched(candidate, rows, past, latest, estimate.multiplier, years)):
            continue
        actual, expected = past.sums(stage.inputs, stage.decay, latest, rows["start"])
        # Each stage is balanced on what is charged for, since the next may not count.
        charged = rows[f"expected_{rows.measures[-1]}"]
        stage = stage.model_copy(update={"balance": _balance(stage.kappa, actual, expected, estimate, charged)})
        stage = _with_variances(stage, rows, estimate, actual, expected, years)
        stages.append(stage)
        estimate = stage.after(estimate, actual, expected)
    typical = {measure: _median_year(rows, measure, years) for measure in rows.measures}
    return HistoryRule(risk=risk_col, stages=stages, typical=typical)


def _candidate(rows: RiskRows, measure: HistoryMeasure) -> HistoryStage:
    """Return a stage that knows how soon the book's outcomes are reported, and how each of its years went."""
    stage = HistoryStage(measure=measure, kappa=1, reported=rows.pattern(measure))
    outcome = rows[f"actual_{measure}"]
    if not outcome.any():
        return stage
    entries, steadying = pd.concat(rows.entries([stage]), ignore_index=True), STEADYING * outcome[outcome > 0].mean()
    actual, expected = (entries[name].groupby(np.floor(entries["start"])).sum() + steadying for name in stage.inputs)
    levels = actual / expected
    return stage.model_copy(update={"levels": dict(zip(map(int, levels.index), levels.tolist(), strict=True))})


def _risk_years(rows: RiskRows) -> NDArray[np.intp]:
    """Number each row's risk and year. A row of no known risk is a risk of its own."""
    keys = {"risk": rows["risk"], "year": np.floor(rows["start"])}
    keys["row"] = np.where(rows["risk"] == NO_RISK, np.arange(len(rows.table)), -1)
    return np.asarray(pd.DataFrame(keys).groupby(list(keys), dropna=False).ngroup())


def _median_year(rows: RiskRows, measure: HistoryMeasure, years: NDArray[np.intp]) -> float:
    """Return what is expected of the median risk in a year: its exposure, at the book's mean rate."""
    rate = rows[f"expected_{measure}"].sum() / rows["exposure"].sum()
    return float(np.median(np.bincount(years, rows["exposure"])) * rate)


def _balance(kappa: float, actual: Floats, expected: Floats, prior: RiskEstimate, charged: Floats) -> float:
    """Return what multiplies past outcomes, so that the multipliers leave the total `charged` as it was.

    With one stage it is the reciprocal of Bühlmann and Straub's credibility-weighted mean.
    """
    weights = charged / (kappa + expected)
    return max(float((charged.sum() - kappa * weights @ prior.multiplier) / (weights @ actual)), 0.0)


@dataclass(frozen=True)
class _Forecasts:
    """Some rows' outcomes, what was expected of them without a stage, and their histories at one decay."""

    outcome: Floats
    mean: Floats  # at the outcomes' own level, so that only differences between risks are judged
    prior: Floats  # the multiplier that is already in `mean`
    past_actual: Floats
    past_expected: Floats

    def moves(self, kappa: float) -> Floats:
        """Return what the stage would multiply each mean by. Their total stays the same."""
        weights = self.mean / (kappa + self.past_expected)
        actual = self.past_actual / self.prior
        balance = weights @ self.past_expected / (weights @ actual)
        return np.asarray((kappa + balance * actual) / (kappa + self.past_expected))

    def best(self) -> tuple[float, float]:
        """Return the least half Poisson deviance, less a constant, and the kappa that gives it."""
        centre = np.log(self.past_expected.mean())
        result = optimize.minimize_scalar(
            lambda log_kappa: -self.outcome @ np.log(self.moves(np.exp(log_kappa))),
            bounds=(centre - KAPPA_REACH, centre + KAPPA_REACH),
            options={"xatol": 1e-6},
        )
        return float(result.fun), float(np.exp(result.x))

    def score(self, kappa: float, years: NDArray[np.intp]) -> float:
        """Return the standard errors by which the moves foretell the outcomes. A risk's year is one observation."""
        by_year = np.bincount(years, (self.moves(kappa) - 1) * (self.outcome - self.mean))
        return float(by_year.sum() / max(float(np.linalg.norm(by_year)), 1e-300))


def _searched(
    candidate: HistoryStage,
    rows: RiskRows,
    past: PastExperience,
    latest: NDArray[np.intp],
    prior: Floats,
    years: NDArray[np.intp],
) -> HistoryStage | None:
    """Return a stage with the kappa and decay that foretell best, or None if it foretells no better than chance."""
    outcome, mean = rows[f"actual_{candidate.measure}"], rows[f"expected_{candidate.measure}"] * prior
    used = np.flatnonzero((latest >= 0) & (mean > 0))
    if len(used) > MOST_SEARCHED:
        used = np.sort(np.random.default_rng(0).choice(used, MOST_SEARCHED, replace=False))
    if not outcome[used].any():
        return None
    outcome, mean, start = outcome[used], mean[used] * outcome[used].sum() / mean[used].sum(), rows["start"][used]
    span, fits = start.max() - past.entries["start"].min(), []
    for decay in (decay for decay in DECAYS if -np.log(decay) * span < MOST_LOG_WEIGHT / 2):
        actual, expected = past.sums(candidate.inputs, decay, latest[used], start)
        if not (actual.any() and expected.any()):
            return None
        forecasts = _Forecasts(outcome, mean, prior[used], actual, expected)
        loss, kappa = forecasts.best()
        fits.append((loss, decay, kappa, forecasts))
    # A decay is one more parameter, and must earn its place as Akaike's criterion has it.
    _, _, kappa, undecayed = fits[0]
    residuals = np.bincount(years[used], outcome - mean * undecayed.moves(kappa))
    dispersion = residuals @ residuals / mean.sum()
    _, decay, kappa, forecasts = min(fits, key=lambda fit: fit[0] + dispersion * (fit[1] < 1))
    if forecasts.score(kappa, years[used]) < LEAST_SCORE:
        return None
    return candidate.model_copy(update={"kappa": kappa, "decay": decay})


def _with_variances(
    stage: HistoryStage, rows: RiskRows, prior: RiskEstimate, actual: Floats, expected: Floats, years: NDArray[np.intp]
) -> HistoryStage:
    """Estimate a stage's spread and drift from the squared errors of its forecasts of each risk's year.

    An error's variance is chance, which grows with the expected outcome, plus the multiplier's, which grows with its
    square. As in Bühlmann's model, the spread is the dispersion of chance, since the same chance was in the history.
    Where that fades, its weights are squared, and the spread may be less by the decay.
    """
    by_factors = rows[f"expected_{stage.measure}"]
    volume = np.bincount(years, by_factors)

    def mean(values: Floats) -> Floats:
        return np.asarray(np.bincount(years, by_factors * values)[volume > 0] / volume[volume > 0])

    carried = stage.model_copy(update={"spread": 0.0, "drift": 0.0}).after(prior, actual, expected)
    size, multiplier = volume[volume > 0], mean(carried.multiplier)
    errors = np.bincount(years, rows[f"actual_{stage.measure}"])[volume > 0] - size * multiplier
    chance, drift = size * multiplier, (size * multiplier) ** 2
    spread = size**2 * mean(carried.multiplier / (stage.kappa + expected))
    claim_size = 0.0
    if prior.variance.any():  # an earlier stage has the chance in the number of claims, which leaves their amounts'
        claim_size = by_factors.sum() / rows["expected_claims"].sum()
        chance = chance * mean(carried.multiplier / prior.multiplier)
    known = size**2 * mean(carried.variance) + claim_size * chance
    least = 1.0 if stage.measure == "claims" else 0.0  # no count scatters less than Poisson's
    excess, design = errors**2 - known, np.column_stack([chance + spread, drift])
    parameters = np.array([max(errors @ errors / design[:, 0].sum(), least), 0.0])
    for _ in range(REWEIGHTINGS):
        variance = known + design @ parameters
        # The standard deviation of a squared error, for a sum of lumps the size of the dispersion.
        scatter = np.sqrt((claim_size + parameters[0]) ** 2 * variance + 2 * variance**2).clip(min=1e-100)
        parameters, misfit = _at_least(design, excess, scatter, [least, 0])
    faded, faded_misfit = _at_least(
        np.column_stack([chance + stage.decay * spread, drift]), excess, scatter, [least, 0]
    )
    if misfit - faded_misfit > FADING * faded_misfit / len(errors):
        parameters = faded * [stage.decay, 1]
    return stage.model_copy(update={"spread": float(parameters[0]), "drift": float(parameters[1])})


def _at_least(design: Floats, values: Floats, scatter: Floats, least: list[float]) -> tuple[Floats, float]:
    """Return the weighted least-squares coefficients that are no lower than `least`, and their sum of squares."""
    weighted = design / scatter[:, None]
    scale = np.linalg.norm(weighted, axis=0)
    above, misfit = optimize.nnls(weighted / scale, (values - design @ least) / scatter)
    return np.asarray(least + above / scale), float(misfit**2)
