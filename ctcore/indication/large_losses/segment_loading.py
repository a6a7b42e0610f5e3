"""Lets the large-loss loading vary by segment, as far as credibility allows.

Cost above the cap is taken as a Poisson count of lumps, and a band's true relativity as Gamma about 1. How far bands
really differ is unknown, and most often they do not, so the relativities are averaged over that.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import gammaln

from ctcore.arrays import Floats
from ctcore.indication.basis import ExcessTable

SHAPES = {1e6: 0.85, 30: 0.04, 10: 0.04, 4: 0.03, 1.5: 0.025, 0.6: 0.015}  # of that Gamma, with their chances
QUANTILES = [0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96]  # at which a number is cut
MOST_LEVELS, LEAST_CLAIMS = 60, 30  # for a level to have a row of its own
LARGEST = 0.9  # the quantile of the excesses at which they are held, so that no one claim makes a segment
LEAST_MOVE = 0.02  # in logarithms, on average, for a table to be worth keeping


def excess_tables(
    policies: pd.DataFrame, capped: Floats, excess: Floats, factors: tuple[Sequence[str], Sequence[str]]
) -> list[ExcessTable]:
    """Return a table for each factor by which cost above the cap credibly varies.

    `policies` has each claim's factors. The strongest factor is taken first, and the others from what it leaves.
    """
    if not excess.any():
        return []
    winsorised = np.minimum(excess, np.quantile(excess[excess > 0], LARGEST))
    lumps = winsorised * winsorised.sum() / (winsorised @ winsorised)
    expected = capped * lumps.sum() / capped.sum()
    bands = [_of_levels(name, policies[name]) for name in factors[0]]
    bands += [_of_numbers(name, policies[name]) for name in factors[1]]
    waiting, tables = [(table, table.rows(policies) % len(table.relativities)) for table in bands if table], []
    while waiting:
        estimates = [_credible(rows, len(table.relativities), lumps, expected) for table, rows in waiting]
        best = int(np.argmax([evidence for _, _, evidence in estimates]))
        (table, rows), (relativities, variances, _) = waiting.pop(best), estimates[best]
        if np.average(np.abs(np.log(relativities[rows])), weights=expected) < LEAST_MOVE:
            break
        relativities /= np.average(relativities[rows], weights=expected)
        expected = expected * relativities[rows]
        tables.append(table.model_copy(update={"relativities": relativities.tolist(), "variances": variances.tolist()}))
    return tables


def _of_levels(name: str, column: "pd.Series") -> ExcessTable | None:
    counts = (
        column.dropna().map(lambda v: str(int(v)) if isinstance(v, float) and v.is_integer() else str(v)).value_counts()
    )
    levels = sorted(counts[counts >= LEAST_CLAIMS].index[:MOST_LEVELS])
    if not levels:
        return None
    return ExcessTable(factor=name, levels=levels, relativities=[1] * (len(levels) + 1), variances=[])


def _of_numbers(name: str, column: "pd.Series") -> ExcessTable | None:
    values = pd.to_numeric(column, errors="coerce").dropna().to_numpy(float)
    if not len(values):
        return None
    cuts = np.unique(np.quantile(values, QUANTILES, method="higher"))
    return ExcessTable(factor=name, cuts=cuts.tolist(), relativities=[1] * (len(cuts) + 2), variances=[])


def _credible(rows: np.ndarray, size: int, lumps: Floats, expected: Floats) -> tuple[Floats, Floats, float]:
    """Return each band's relativity, the variance of its logarithm, and the evidence that the bands differ."""
    actual, usual = np.bincount(rows, lumps, size), np.bincount(rows, expected, size)
    shape = np.array([*SHAPES])[:, None]
    by_band = (
        gammaln(shape + actual) - gammaln(shape) + shape * np.log(shape) - (shape + actual) * np.log(shape + usual)
    )
    fit = by_band.sum(1)  # the log marginal likelihood of each shape
    chance = np.exp(fit - fit.max()) * list(SHAPES.values())
    chance /= chance.sum()
    means = (shape + actual) / (shape + usual)
    mean, square = chance @ means, chance @ (means**2 + means / (shape + usual))
    return mean, np.log(square / mean**2).clip(min=0), float(fit.max() - fit[0])
