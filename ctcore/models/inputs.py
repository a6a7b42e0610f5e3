"""Checks on the data frames and settings that models are given."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.typing import IntoFrame
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.portfolio.spelling import FLAGS

Frame: TypeAlias = pd.DataFrame | IntoFrame
LEAST_ROWS = 100  # to learn from


def is_frame(data: object) -> bool:
    """Return whether it is a frame of pandas, or of any library that narwhals knows."""
    return isinstance(data, pd.DataFrame) or isinstance(
        nw.from_native(data, pass_through=True), nw.DataFrame | nw.LazyFrame
    )


def as_pandas(data: Frame) -> pd.DataFrame:
    """Return any frame that narwhals knows, such as Polars' or Arrow's, in pandas. A lazy one is collected."""
    if isinstance(data, pd.DataFrame):
        return data
    if not is_frame(data):
        raise InputError(f"Give a data frame, such as pandas', Polars' or Arrow's, not a {type(data).__name__}.")
    wrapped: Any = nw.from_native(data)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    # Arrow would hand dates over as Python objects.
    dates = [nw.col(name).cast(nw.Datetime("us")) for name, kind in wrapped.schema.items() if kind == nw.Date]
    frame = (wrapped.with_columns(dates) if dates else wrapped).to_pandas()
    for name in frame.select_dtypes("category"):
        # The order in which levels happen to be stored must not decide the validation folds.
        if not frame[name].cat.ordered:
            frame[name] = frame[name].cat.reorder_categories(frame[name].cat.categories.sort_values())
    return frame


def require_columns(frame: pd.DataFrame, names: Sequence[str]) -> None:
    """Raise unless the frame has exactly one column of each name."""
    present = Counter(frame.columns.tolist())
    if absent := [name for name in names if name not in present]:
        raise InputError(f"The data has no column {', '.join(map(repr, absent))}.")
    if repeated := [name for name in names if present[name] > 1]:
        raise InputError(f"The data has more than one column named {repeated[0]!r}.")


def refuse_rows(column: "pd.Series", bad: NDArray[np.bool_], fault: str) -> None:
    """Raise, naming the column and the first few rows by their index labels."""
    if count := np.count_nonzero(bad):
        rows = ", ".join(map(str, column.index[bad][:5]))
        more = f" and {count - 5:,} more" if count > 5 else ""
        noun = "rows" if count > 1 else "row"
        raise InputError(f"Column {column.name!r} is {fault} in {noun} {rows}{more}.")


def numbers(column: "pd.Series") -> Floats:
    """Return the column as floats, with NaN where it is missing."""
    if column.dtype.kind in "mM":
        raise InputError(f"Column {column.name!r} holds dates or durations; turn it into a number first.")
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub"
    values = column.to_numpy(dtype=np.float64) if is_plain else _read_as_numbers(column)
    refuse_rows(column, np.isinf(values), "infinite")
    return values


def _read_as_numbers(column: "pd.Series") -> Floats:
    values: Floats = pd.to_numeric(column, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    if (unread := np.isnan(values) & column.notna().to_numpy()).any():
        flags = column.astype("str").str.strip().str.lower().map(FLAGS).to_numpy(dtype=np.float64, na_value=np.nan)
        refuse_rows(column, unread & np.isnan(flags), "not a number")
        values = np.where(unread, flags, values)
    return values


def outcomes(
    frame: pd.DataFrame, claims_col: str, exposure_col: str, *, need_claims: bool = True
) -> tuple[Floats, Floats]:
    """Return claim counts and years of exposure, fit to be learned from."""
    require_columns(frame, [claims_col, exposure_col])
    claims, exposure = numbers(frame[claims_col]), numbers(frame[exposure_col])
    for name, values in ((claims_col, claims), (exposure_col, exposure)):
        refuse_rows(frame[name], np.isnan(values), "missing")
        refuse_rows(frame[name], values < 0, "negative")
    refuse_rows(frame[exposure_col], (exposure == 0) & (claims > 0), "zero beside a claim")
    if need_claims and not claims.any():
        raise InputError(f"Column {claims_col!r} holds no claims, so there is no frequency to learn.")
    return claims, exposure


def prior_rates(frame: pd.DataFrame, column: str) -> Floats:
    """Return a column of prior rates, which must all be above zero."""
    require_columns(frame, [column])
    rates = numbers(frame[column])
    refuse_rows(frame[column], np.isnan(rates), "missing")
    refuse_rows(frame[column], rates <= 0, "zero or negative")
    return rates


def check_prior_total(column: str, expected: float, claims: float) -> None:
    """Refuse a column of prior rates that expects nothing like the claims that there are."""
    # A few claims added to each side keep a very small book from being refused by chance.
    if not 0.1 < (claims + 3) / (expected + 3) < 10:
        raise InputError(
            f"Column {column!r} expects {expected:,.0f} claims, and there are {claims:,.0f}. It must hold "
            "claims a year, not premiums or percentages."
        )


def policy_numbers(column: "pd.Series") -> NDArray[np.intp]:
    """Number each row's policy. A row with no policy number is a policy of its own."""
    return np.where(column.isna(), len(column) + np.arange(len(column)), pd.factorize(column)[0])
