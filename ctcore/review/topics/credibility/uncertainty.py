"""Measures whether a model's errors are the size that it says they are.

In each segment of the holdout, actual less expected claims has two sources of variance: chance, and the model's own
stated error. What chance does not account for is the real error, which is compared with the stated one.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse, special

from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.scored import Scored
from ctcore.review.topics.credibility.tables import UncertaintyTables

CROSSED = 4  # factors, those with most attention, whose pairs are segments too
MOST_SEGMENTS = 1500  # the most telling
MOST_ROWS = 200_000  # from which the segments' overlaps are measured
ONE_SIDED_95 = 1.645
ALL = -1  # in place of a factor: all segments together
COLUMNS = ["column", "segments", "multiple", "multiple_high", "p"]


def measure_uncertainty(holdout: ScoredHoldout) -> UncertaintyTables:
    return UncertaintyTables(stated_against_real(holdout.scored, holdout.dispersion))


def stated_against_real(scored: Scored, dispersion: float) -> pd.DataFrame:
    """Compare real with stated errors overall, then for each factor, since the rest would drown a fault in one."""
    layout, whole = scored.layout, scored.totals().iloc[0]
    if not scored.variances or not whole["claims"]:
        return pd.DataFrame(columns=COLUMNS)
    factors = layout.in_role("factor")
    leading = sorted(sorted(factors, key=lambda j: -whole[f"attention_{j}"])[:CROSSED])
    cuts: list[tuple[int, ...]] = [*((j,) for j in factors), *combinations(leading, 2)]
    segments = pd.concat(
        [scored.totals(*by, errors=True).assign(cut=k) for k, by in enumerate(cuts)], ignore_index=True
    ).copy()  # which joins up a wide table's columns, or pandas warns of each that is added
    # Rebased: the overall level has a check of its own.
    segments["expected"] = segments[layout.estimate] * whole["claims"] / whole[layout.estimate]
    rest = 1 - segments["expected"] / whole["claims"]
    segments["chance"] = layout.family.dispersion_within(segments, dispersion) * segments["expected"] * rest
    segments["stated"] = (segments["expected"] * segments["price_error"]) ** 2
    segments["telling"] = segments["stated"] / (segments["chance"] + segments["stated"])
    segments = segments[(rest > 0.2) & (segments["stated"] > 0)].nlargest(MOST_SEGMENTS, "telling")
    if segments.empty:
        return pd.DataFrame(columns=COLUMNS)
    correlations = _correlations(scored, segments, cuts)
    rows = [[ALL, *_compared(segments, correlations, dispersion)]]
    for k, j in enumerate(factors):
        if (of_factor := (segments["cut"] == k).to_numpy()).any():
            *figures, p = _compared(segments[of_factor], correlations[np.ix_(of_factor, of_factor)], dispersion)
            rows.append([j, *figures, min(1.0, p * len(factors))])
    return pd.DataFrame(rows, columns=COLUMNS)


def _compared(segments: pd.DataFrame, correlations: np.ndarray, dispersion: float) -> list[float]:
    """Return a row of the table, from a weighted sum of squared residuals that is taken as a scaled chi-squared."""
    telling, variance = segments["telling"].to_numpy(), (segments["chance"] + segments["stated"]).to_numpy()
    statistic = telling @ ((segments["claims"] - segments["expected"]).to_numpy() ** 2 / variance)
    usual, information = telling.sum(), telling @ telling
    # Overlapping segments repeat each other, and the square of a small count has a long tail.
    scatter = 2 * telling @ correlations**2 @ telling
    scatter += dispersion**2 * (telling / variance) ** 2 @ segments["chance"].to_numpy()
    square = 1 + (statistic - usual) / information
    high = max(square, 1) + ONE_SIDED_95 * np.sqrt(scatter) / information
    p = special.gammaincc(usual**2 / scatter, statistic * usual / scatter)
    return [len(segments), np.sqrt(max(square, 0)), np.sqrt(high), p]


def _correlations(scored: Scored, segments: pd.DataFrame, cuts: list[tuple[int, ...]]) -> np.ndarray:
    """Return the correlations between segments' residuals, from the expected claims that they share."""
    bands = [f"band_{j}" for j in scored.layout.in_role("factor")]
    rows = scored.sampled(MOST_ROWS).rows(["exposure * price AS expected", *bands])
    rows = rows.iloc[:: 1 + len(rows) // MOST_ROWS].reset_index(drop=True)
    numbered, members = segments.assign(segment=range(len(segments))), []
    for k, by in enumerate(cuts):
        keys = [f"band_{j}" for j in by]
        members.append(
            rows[keys].reset_index().merge(numbered.loc[numbered["cut"] == k, [*keys, "segment"]].astype(int))
        )
    pairs, share = pd.concat(members), (rows["expected"] / rows["expected"].sum()).to_numpy()
    member = sparse.csr_array(
        (share[pairs["index"]] ** 0.5, (pairs["segment"], pairs["index"])), (len(segments), len(rows))
    )
    shared = (member @ member.T).toarray()
    covariance = shared - np.outer(shared.diagonal(), shared.diagonal())
    size = np.sqrt(covariance.diagonal().clip(min=1e-300))
    correlation: np.ndarray = covariance / size / size[:, None]
    np.fill_diagonal(correlation, 1)
    return correlation
