"""Brings past premium to today's rates."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd
from scipy import stats

from ctcore.costing.basis import Steps, days, year_of
from ctcore.models.cost.mix import relativities_but_for_time
from ctcore.portfolio.mapping import EXPOSURE, PREMIUM, START

LEAST_ROWS = 300  # in a period, for its rate level to be its own
MOST_ROWS = 60_000
CHANCE = 0.001
LEAST_CHANGE = 0.003


def by_year(factors: dict[int, float]) -> Steps:
    years = range(min(factors), max(factors) + 2)
    return Steps(edges=[days(date(y, 1, 1)) for y in years], factors=[1.0, *(factors.get(y, 1.0) for y in years)])


def estimated(
    rows: pd.DataFrame, factors: tuple[Sequence[str], Sequence[str]], *, by_quarter: bool
) -> tuple[Steps, float] | None:
    """From what like policies were charged in each period, with the error of the latest one's logarithm.

    None if no change in the level of rates can be seen.
    """
    rows = rows[rows[PREMIUM] > 0]
    edges = _edges(rows[START], by_quarter=by_quarter)
    if not edges:
        return None
    period, premium = np.searchsorted(edges, days(rows[START]), side="right"), rows[PREMIUM].to_numpy(float)
    ones = np.ones(len(rows))
    usual = relativities_but_for_time(rows, premium, ones, period, factors, MOST_ROWS, amounts=True)
    exposure = rows[EXPOSURE].to_numpy()
    expected = np.bincount(period, usual * exposure)
    level = np.bincount(period, premium * exposure) / expected
    error = np.sqrt(np.bincount(period, ((premium / level[period] - usual) * exposure) ** 2)) / expected + 1e-9
    logs = np.log(level) - np.average(np.log(level), weights=error**-2)
    if stats.chi2.sf(((logs / error) ** 2).sum(), len(edges)) > CHANCE or np.ptp(logs) < LEAST_CHANGE:
        return None
    return Steps(edges=edges, factors=(level[-1] / level).tolist()), float(error[-1])


def _edges(start: "pd.Series", *, by_quarter: bool) -> list[float]:
    """The first days of periods, working back from the latest. A thin period joins the one before it."""
    if by_quarter:
        firsts = days(start.dt.to_period("Q").dt.start_time)
    else:
        firsts = (year_of(days(start)) - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(float)
    edges, since, left = [], 0, len(start)
    for first, count in reversed(list(zip(*np.unique(firsts, return_counts=True), strict=True))):
        since, left = since + count, left - count
        if since >= LEAST_ROWS and left >= LEAST_ROWS:
            edges.append(float(first))
            since = 0
    return edges[::-1]
