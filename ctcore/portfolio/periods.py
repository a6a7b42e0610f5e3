"""Lays cover and losses out in months, counted back from the day that the files were drawn.

Times are days since 1970, as floats. Month 0 is the latest, and runs from `edges[1]` up to `edges[0]`.
"""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.portfolio.columns import EXPOSURE, START, STOP
from ctcore.portfolio.partitions import pooling

DAYS_A_YEAR = 365.25
MONTH = DAYS_A_YEAR / 12
CALENDAR_YEARS = 1950, 2100  # the first and last number that is taken for a year
_EPOCH = pd.Timestamp(0)


def days(when: Any) -> Any:
    """Return the time of a date, or of a column of them."""
    if isinstance(when, pd.Series):
        return ((when - _EPOCH) / pd.Timedelta(days=1)).to_numpy(float)
    return float((pd.Timestamp(when) - _EPOCH).days)


def day_of(time: float) -> date:
    return date(1970, 1, 1) + timedelta(days=int(np.floor(time)))


def year_of(times: Floats) -> NDArray[np.int64]:
    return np.asarray(np.floor(times).astype("datetime64[D]").astype("datetime64[Y]").astype(np.int64) + 1970)


def new_year(years: Any) -> Floats:
    """Return the time of each year's 1 January."""
    return np.asarray((np.asarray(years) - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(float))


def first_days(years: "pd.Series", months: "pd.Series | int" = 1) -> "pd.Series":
    """Return the date on which each year, or each month of one, begins. It is missing where the year is."""
    since_1970 = np.floor(12 * (years - 1970) + months - 1).to_numpy().astype("timedelta64[M]")
    return pd.Series((np.datetime64("1970-01") + since_1970).astype("datetime64[us]"), years.index)


def month_edges(first: float, end: float) -> Floats:
    """Return the months' bounds, from `end` back to `first` or just before it."""
    latest, most = pd.Timestamp(day_of(end)), int(max(end - first, 0) / MONTH) + 3
    edges = np.array([days(latest - pd.DateOffset(months=back)) for back in range(most)])
    return edges[: max(int((edges > first).sum()), 1) + 1]


def month_of(times: Floats, edges: Floats) -> NDArray[np.intp]:
    """Return each time's month. One beyond either end counts in the month at that end."""
    return np.asarray((np.searchsorted(-edges, -times, side="left") - 1).clip(0, len(edges) - 2))


def cover_days(rows: pd.DataFrame) -> tuple[Floats, Floats]:
    """Return the bounds of each row's cover. Rows with no stored stop are in years, so their exposure gives it."""
    first = days(rows[START])
    return first, days(rows[STOP]) if STOP in rows else first + rows[EXPOSURE].to_numpy().clip(max=1) * DAYS_A_YEAR


def spans(rows: pd.DataFrame, end: float) -> tuple[Floats, Floats]:
    """Return when each row's exposure starts and stops. A row that gives only its year may lie anywhere in it."""
    first, stop = cover_days(rows)
    middle, length = (first + stop) / 2, stop - first
    opening = new_year(years := year_of(middle))
    if pooling.everywhere("in the middle of years", np.abs(middle - opening - DAYS_A_YEAR / 2) < 3):
        first, stop = opening, new_year(years + 1)
    # Exposure that is shorter than its year has been earned already.
    return first, np.minimum(stop, np.maximum(end, np.floor(first + length))).clip(min=first + 1)


def fall_on_cover(lost: Floats, first: Floats, stop: Floats) -> bool:
    """Return whether claims have dates that can be set against their rows' exposure, and are not just its middle."""
    on_cover, stand_in = (first - 1 <= lost) & (lost <= stop), np.abs(lost - (first + stop) / 2) < 2.5
    claims, covered, standing_in = pooling.total(
        "losses on cover", (len(lost), on_cover.sum(), stand_in[stop - first > 20].sum())
    )
    return not claims or bool(covered / claims > 0.95 and standing_in < claims / 2)


def by_month(first: Floats, stop: Floats, totals: Floats, edges: Floats) -> Floats:
    """Spread each total evenly over its span, and add up what falls in each month."""
    origin, length = edges[-1], int(edges[0] - edges[-1])
    daily = np.zeros(length + 1)
    for times, sign in ((first, 1), (stop, -1)):
        daily += sign * np.bincount((times - origin).clip(0, length).astype(int), totals / (stop - first), length + 1)
    before = np.append(0, daily.cumsum().cumsum())[(edges - origin).astype(int)]
    monthly = -np.diff(before)
    return np.asarray(np.where(monthly > 1e-9 * monthly.max(), monthly, 0.0))


def share_outside(first: Floats, stop: Floats, periods: Sequence[tuple[float, float]], *, by_middle: bool) -> Floats:
    """Return how much of each span lies outside some periods: all or nothing, if `by_middle`."""
    share, middle, reached = np.ones(len(first)), (first + stop) / 2, -np.inf
    for start, end in sorted(periods):
        start, reached = max(start, reached), max(end, reached)  # they may overlap
        if by_middle:
            share -= (start <= middle) & (middle < reached)
        else:
            share -= (stop.clip(start, reached) - first.clip(start, reached)) / (stop - first)
    return share.clip(0, 1)
