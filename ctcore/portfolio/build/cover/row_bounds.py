"""Works out when a row's period starts and stops, in a file that gives it only a year or one date."""

import numpy as np
import pandas as pd

from ctcore.portfolio.build.cover.exposure import DAY, ROW_YEARS
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import CALENDAR_YEARS, MONTH, first_days
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.spelling import is_text


def are_years(time: "pd.Series") -> bool:
    """Return whether a column of time holds calendar years, and not dates or the numbers of periods."""
    return time.dtype.kind != "M" and pooling.everywhere("years", time.between(*CALENDAR_YEARS) & (time % 1 == 0))


def places_periods(time: "pd.Series", schema: Schema) -> bool:
    """Return whether the rows' time says when each period ran. A year does not say which month a row is for."""
    return time.dtype.kind == "M" or (schema.cover.each_row in (None, "year") and are_years(time))


def whole_periods(
    time: "pd.Series", policy: "pd.Series | None", schema: Schema
) -> tuple["pd.Series", "pd.Series"] | None:
    """Return the rows' starts and stops, or None if their time only numbers the periods."""
    if time.dtype.kind != "M":
        return (first_days(time), first_days(time + 1)) if are_years(time) else None
    if policy is not None:
        keys = policy.cat.codes.to_numpy() if is_text(policy) else pd.factorize(policy)[0]
    else:
        # The ends of periods are the whole book's, but each row may have a start of its own.
        keys = np.full(len(time), 0 if are_period_ends(time, schema) else -1)
    return dated_periods(time, keys, schema)


def are_period_ends(days: "pd.Series", schema: Schema) -> bool:
    """Return whether the rows' dates are all months' last days, and are not said to be starts."""
    return not schema.cover.start and pooling.everywhere("month ends", days.dropna().dt.is_month_end)


def dated_periods(days: "pd.Series", keys: np.ndarray, schema: Schema) -> tuple["pd.Series", "pd.Series"]:
    """Return the bounds of periods that start on some days or, if those are the ends of periods, end on them.

    Unless the schema gives their length, it is the usual time between the rows of one of the `keys`, or else a year.
    """
    each_row = schema.cover.each_row
    length = pd.DateOffset(months=round(12 * ROW_YEARS[each_row]) if each_row else _months_between(days, keys))
    return (days + DAY - length, days + DAY) if are_period_ends(days, schema) else (days, days + length)


def _months_between(days: "pd.Series", keys: np.ndarray) -> int:
    rows = pd.DataFrame({"key": keys, "day": days})[keys >= 0].dropna().drop_duplicates().sort_values("day")
    steps = (rows.groupby("key")["day"].diff() / DAY / MONTH).round().dropna().value_counts()
    steps = pooling.total("steps", steps).sort_values(ascending=False)
    return int(np.clip(steps.index[0], 1, 12)) if len(steps) and steps.iloc[0] / steps.sum() > 0.8 else 12
