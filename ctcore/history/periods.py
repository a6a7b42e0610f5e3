"""Which risk each row is of, and when its cover began and ended.

Times are years: 2024.0 is the start of 1 January 2024. Periods that are only numbered keep their numbers.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.portfolio.build.cover.exposure import DAY, ROW_YEARS
from ctcore.portfolio.columns import EXPOSURE, INCEPTION
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.spelling import policy_key
from ctcore.portfolio.summary import Summary

NO_RISK = 0
WHOLE_MONTH = 0.06  # months, within which a rounded exposure is taken for whole ones


def risk_keys(column: "pd.Series") -> NDArray[np.uint64]:
    """Return a number for each row's risk, which is the same in every extract, or `NO_RISK` where none is named.

    Saved models hold these numbers, so the hash never changes.
    """
    names = policy_key(column)
    levels = names.cat.categories.to_numpy(object)
    keys = np.where(levels == "", np.uint64(NO_RISK), pd.util.hash_array(levels, categorize=False))
    return np.asarray(np.append(keys, np.uint64(NO_RISK))[names.cat.codes])


def in_years(time: "pd.Series") -> Floats:
    """Return the start of each date, or each number as it is. What is missing is NaN."""
    if time.dtype.kind != "M":
        return np.asarray(time.to_numpy(float, na_value=np.nan))
    years = time.dt.year + (time.dt.day_of_year - 1) / (365 + time.dt.is_leap_year)
    return np.asarray(years.to_numpy(float, na_value=np.nan))


def from_time(time: "pd.Series", years_on_cover: Any) -> tuple[Floats, Floats]:
    """Return the bounds of cover that has no end date. A dated row runs for its years on cover, up to one."""
    start = in_years(time)
    if time.dtype.kind != "M":
        is_whole = (np.nan_to_num(start) % 1 == 0).all()
        return start, start + 1 if is_whole else np.nextafter(start, np.inf)
    first = time.dt.tz_localize(None).to_numpy().astype("datetime64[D]")
    years = np.minimum(np.broadcast_to(years_on_cover, len(time)), 1.0)
    months, month = np.round(12 * years).astype(int), first.astype("datetime64[M]")
    by_months = (month + months).astype("datetime64[D]") + (first - month)
    by_days = first + np.round(365 * years).clip(min=1).astype(int)
    is_whole_months = (months > 0) & (np.abs(12 * years - months) < WHOLE_MONTH)
    return start, in_years(pd.Series(np.where(is_whole_months, by_months, by_days)))


def has_periods(schema: Schema) -> bool:
    """Say whether a portfolio's rows can be put in order of time."""
    return bool(schema.cover.start or schema.time)


def period_columns(summary: Summary) -> list[str]:
    """Name the columns that `of_portfolio` reads."""
    cover = summary.schema.cover
    columns = [cover.start, cover.end, summary.schema.time, EXPOSURE, INCEPTION if summary.money.has_terms else None]
    return list(filter(None, columns))


def of_portfolio(rows: pd.DataFrame, schema: Schema) -> tuple[Floats, Floats]:
    """Return when each stored row's term began, and when its cover ended."""
    cover = schema.cover
    years = rows[EXPOSURE].to_numpy() if cover.is_time_on_cover else ROW_YEARS[cover.each_row or "year"]
    start, stop = from_time(rows[cover.start or schema.time], years)
    if cover.start and cover.end:
        ends = in_years(rows[cover.end] + DAY * int(cover.end_date == "inclusive"))
        stop = np.where(ends > start, ends, stop)
    if cover.start and INCEPTION in rows:  # a mid-term adjustment keeps the price of its term's first day
        start = np.minimum(start, in_years(rows[INCEPTION]))
    return start, stop
