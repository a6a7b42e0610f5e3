"""The year or period that each row stands for, in a policy file with no cover dates, and the losses that fall in it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import MONTH
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.sources.day_numbers import could_be_dates
from ctcore.portfolio.sources.typed_table import TypedTable

_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_DAY = pd.Timedelta(days=1)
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
    if _mostly(numbers, numbers.between(1950, 2100)):
        # A policy's only row may hold many years of cover, and give just the first.
        if (
            not repeated
            and cover.exposure
            and pooling.anywhere("long rows", policies.numbers(cover.exposure) > A_YEAR_AT_MOST)
        ):
            return None
        years = numbers.where(numbers.between(1950, 2100))
        return RowPeriods(_first_days(years, 1), _first_days(years + 1, 1), are_years=True)
    months = numbers.between(195_001, 210_012) & (numbers % 100).between(1, 12)
    if repeated and _mostly(numbers, months):
        return _dated(_first_days(numbers.where(months) // 100, numbers.where(months) % 100), keys, schema)
    return None


def _mostly(numbers: "pd.Series", fitting: "pd.Series") -> bool:
    return pooling.share("periods that fit", (fitting & (numbers % 1 == 0))[numbers.notna()]) > 0.9


def _first_days(years: "pd.Series", months: "pd.Series | int") -> "pd.Series":
    since_1970 = np.floor(12 * (years - 1970) + months - 1).to_numpy().astype("timedelta64[M]")
    return pd.Series((np.datetime64("1970-01") + since_1970).astype("datetime64[us]"), years.index)


def _dated(days: "pd.Series", keys: np.ndarray, schema: Schema) -> RowPeriods:
    """Return periods that start on the given days or, if those are all months' last days, end on them."""
    rows = pd.DataFrame({"key": keys, "day": days})
    distinct = rows.dropna().drop_duplicates().sort_values("day")
    distinct["next"] = distinct.groupby("key")["day"].shift(-1)
    steps = ((distinct["next"] - distinct["day"]) / _DAY / MONTH).round().dropna().value_counts()
    steps = pooling.total("steps", steps).sort_values(ascending=False)
    months = int(np.clip(steps.index[0], 1, 12)) if len(steps) and steps.iloc[0] / steps.sum() > 0.8 else 12
    length = pd.DateOffset(months=_MONTHS[schema.cover.each_row] if schema.cover.each_row else months)
    if not schema.cover.start and pooling.everywhere("month ends", days.dropna().dt.is_month_end):
        return RowPeriods(days + _DAY - length, days + _DAY, are_years=False)
    following = rows.merge(distinct, how="left", on=["key", "day"])["next"].set_axis(days.index)
    return RowPeriods(days, (days + length).mask(following < days + length, following), are_years=False)
