"""The year or period that each row stands for, in a policy file with no cover dates, and the losses that fall in it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.portfolio.build.cover.row_bounds import are_period_ends, dated_periods
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import CALENDAR_YEARS, first_days
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.sources.day_numbers import could_be_dates
from ctcore.portfolio.sources.typed_table import TypedTable

A_YEAR_AT_MOST = 1.05  # of exposure


@dataclass(frozen=True)
class RowPeriods:
    """Each policy row's period. Both bounds are missing where its time cannot be read."""

    start: "pd.Series"
    stop: "pd.Series"  # the first day after it
    are_years: bool  # given by their numbers, which may be those of the years in which cover began

    def holding(self, pairs: pd.DataFrame, lost: "pd.Series", *, by_inception: bool) -> pd.DataFrame:
        """Return the pairs of claim and row whose dates agree, each with its `doubt`: the least is the likeliest.

        Cover that began in a year runs into the next. A loss in the first half of that is likelier to be its own
        than its renewal's, and one in the second half is not.
        """
        day = pd.DatetimeIndex(lost.to_numpy()[pairs["claim"]])
        start, stop = (pd.DatetimeIndex(bound.to_numpy()[pairs["row"]]) for bound in (self.start, self.stop))
        within = (start <= day) & (day < stop)
        if not (by_inception and self.are_years):
            return pairs.assign(doubt=0)[within]
        year_after = day.year == start.year + 1
        return pairs.assign(doubt=(year_after != (day.month <= 6)).astype(int))[within | year_after]


def joins_on_time(schema: Schema) -> bool:
    """Return whether the claims file itself says which of a policy's periods each claim is in."""
    keys = [ours.casefold() for ours, _ in schema.claims_file.keys] if schema.claims_file else []
    return any(name.casefold() in keys for name in (schema.time, schema.cover.start) if name)


def row_periods(policies: TypedTable, schema: Schema, keys: np.ndarray) -> RowPeriods | None:
    """Return the rows' periods, if loss dates are to be set against them. `keys` are equal on one policy's rows."""
    cover, name = schema.cover, schema.cover.start or schema.time
    if not (schema.loss_date and name) or (cover.start and cover.end) or joins_on_time(schema):
        return None
    repeated = pooling.anywhere("repeated keys", pd.Series(keys[keys >= 0]).duplicated())
    if policies.looks_like_dates(name) or pooling.from_sample(
        "periods as dates", lambda: could_be_dates(policies, name)
    ):
        return _dated(policies.dates(name).dt.normalize(), keys, schema) if repeated else None
    numbers = policies.numbers(name)
    years = numbers.where(numbers.between(*CALENDAR_YEARS))
    if _mostly(numbers, years.notna()):
        # A policy's only row may hold many years of cover, and give just the first.
        is_long = policies.numbers(cover.exposure) > A_YEAR_AT_MOST if cover.exposure else False
        if not repeated and pooling.anywhere("long rows", is_long):
            return None
        return RowPeriods(first_days(years), first_days(years + 1), are_years=True)
    months = numbers.between(195_001, 210_012) & (numbers % 100).between(1, 12)
    if repeated and _mostly(numbers, months):
        return _dated(first_days(numbers.where(months) // 100, numbers.where(months) % 100), keys, schema)
    return None


def _mostly(numbers: "pd.Series", fitting: "pd.Series") -> bool:
    return pooling.share("periods that fit", (fitting & (numbers % 1 == 0))[numbers.notna()]) > 0.9


def _dated(days: "pd.Series", keys: np.ndarray, schema: Schema) -> RowPeriods:
    """Return the periods of rows with one date each. One that starts on its date stops where its policy's next does."""
    start, stop = dated_periods(days, keys, schema)
    if are_period_ends(days, schema):
        return RowPeriods(start, stop, are_years=False)
    rows = pd.DataFrame({"key": keys, "day": days})
    distinct = rows.dropna().drop_duplicates().sort_values("day")
    distinct["next"] = distinct.groupby("key")["day"].shift(-1)
    following = rows.merge(distinct, how="left", on=["key", "day"])["next"].set_axis(days.index)
    return RowPeriods(start, stop.mask(following < stop, following), are_years=False)
