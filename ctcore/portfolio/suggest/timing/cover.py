"""Finds the columns that give away how long cover ran: functions of exposure, end dates and marks of cancellation."""

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.portfolio.periods import DAYS_A_YEAR, days
from ctcore.portfolio.summary import TimingSign

LEAST_ROWS, FEW_VALUES = 50, 12
FIXED_TERMS = 4  # so few lengths are terms that were sold, none cut short
A_FUNCTION, CLOSE = 0.02, 0.25  # shares of a column's variation that the exposure leaves unexplained
_DAY_NUMBERS = 7_300, 50_000  # from 1980 as SAS counts, to 2036 as Excel does
_LONGEST_BOOK = 12 * DAYS_A_YEAR
_SECONDS_A_DAY = 86_400


def sign_from_exposure(column: "pd.Series", exposure: Floats, *, is_time: bool) -> TimingSign | None:
    """Return whether a column is a function of exposure, or nearly. Rows next to each other in exposure then agree."""
    lengths = len(np.unique(exposure.round(2) if is_time else exposure))
    if len(column) < LEAST_ROWS or lengths < 2 or column.nunique(dropna=False) < 2:
        return None
    # A class of risk has its usual size, and a product its term. Neither tells how long cover ran.
    is_worked_out = column.dtype.kind == "f" and (column.nunique() > FEW_VALUES or (column.abs() % 1 > 0).any())
    if not is_worked_out and (lengths <= FIXED_TERMS or not is_time):
        return None
    shuffled = np.random.default_rng(0).permutation(len(column))  # so that the file's own order plays no part
    in_order = column.iloc[shuffled[np.argsort(exposure[shuffled], kind="stable")]]
    if column.dtype.kind == "f":
        ranks = in_order.rank(na_option="top").to_numpy()
        unexplained = np.mean(np.diff(ranks) ** 2) / (2 * ranks.var())
    else:
        codes = pd.factorize(in_order, use_na_sentinel=False)[0]
        unexplained = np.mean(np.diff(codes) != 0) / (1 - ((np.bincount(codes) / len(codes)) ** 2).sum())
    # With a few values it may be the term that was sold, which is known at inception.
    if unexplained < A_FUNCTION and min(lengths, column.nunique()) > FEW_VALUES:
        return "from-exposure"
    return "like-exposure" if unexplained < CLOSE else None


def marks_short_cover(column: "pd.Series", exposure: Floats) -> bool:
    """Return whether some value, or any but the commonest, is found only where cover stopped short, at any point."""
    lengths = pd.Series(exposure.round(2)).value_counts()
    is_short = exposure < 0.98 * lengths.index[0]
    if lengths.iloc[0] < 0.3 * len(exposure):
        return False
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    groups = [codes != np.bincount(codes).argmax()]
    groups += [codes == code for code in range(codes.max() + 1)] if codes.max() < FEW_VALUES else []
    return any(
        rows.sum() >= 20 and is_short[rows].mean() > 0.95 and len(np.unique(exposure[rows].round(2))) > 8
        for rows in groups
    )


def as_days(values: Floats) -> tuple[Floats, bool] | None:
    """Return numbers as days from any origin, and whether they look like dates; or None if they cannot be.

    They may be written as 20250403 or 202504, or count days, seconds or milliseconds. Stand-ins become missing.
    """
    values = np.where(np.isin(values, [0, -1, 99_991_231, 99_999_999, 2_958_465, 2_932_896]), np.nan, values)
    known = values[~np.isnan(values)]
    if len(known) < 20 or len(np.unique(known)) <= FEW_VALUES:
        return None
    low, high = np.quantile(known, [0.02, 0.98])
    for scale, first_day in ((1, 0), (100, 1)):
        if low * scale >= 19_500_101 and high * scale <= 21_001_231:
            written = pd.Series(values * scale + first_day).round().astype("Int64").astype("str")
            dates = pd.to_datetime(written, format="%Y%m%d", errors="coerce")
            return (days(dates), True) if dates.count() > 0.95 * len(known) else None
    for per_day in (1, _SECONDS_A_DAY, 1000 * _SECONDS_A_DAY):
        if _DAY_NUMBERS[0] <= low / per_day and high / per_day <= _DAY_NUMBERS[1]:
            is_rounded = per_day == 1 and np.mean(known % 10 == 0) > 0.4
            return values / per_day, bool((high - low) / per_day < _LONGEST_BOOK and not is_rounded)
    if low >= 1950 and high <= 2100 and np.mean(known % 1 != 0) > 0.5:
        return values * DAYS_A_YEAR, bool(high - low < _LONGEST_BOOK / DAYS_A_YEAR)
    return (values, False) if (known % 1 == 0).all() else None


def keeps_step(ours: Floats, theirs: Floats) -> bool:
    """Return whether two columns of days vary, and stay a fixed time apart on nearly all the rows that have both."""
    both = ~np.isnan(ours - theirs)
    if both.sum() < 20:
        return False
    gaps, ours = (ours - theirs)[both], ours[both]
    return bool(
        np.mean(np.abs(gaps - np.median(gaps)) <= 3) > 0.9 and np.mean(np.abs(ours - np.median(ours)) > 6) > 0.1
    )


def date_signs(numbers: dict[str, Floats], years: Floats, start: Floats | None) -> dict[str, TimingSign]:
    """Return the columns that are dates written as numbers. An end date is a start plus the `years` on cover."""
    readings = {name: reading for name, values in numbers.items() if (reading := as_days(values))}
    signs: dict[str, TimingSign] = {name: "like-date" for name, (_, is_dated) in readings.items() if is_dated}
    starts = {name: times for name, (times, _) in readings.items()} | ({} if start is None else {"": start})
    for name, (times, _) in readings.items():
        for other, begun in starts.items():
            # Where every row is as long, the start keeps step with the end, and tells nothing more.
            if other != name and keeps_step(times, begun + years * DAYS_A_YEAR) and not keeps_step(times, begun):
                signs[name] = "cover-end"
    return signs
