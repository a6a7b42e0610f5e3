"""Dates that are written as numbers: whether a column may be such, and from which day it counts."""

from contextlib import suppress
from datetime import date
from typing import get_args

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.mapping import DayOrigin
from ctcore.portfolio.periods import CALENDAR_YEARS
from ctcore.portfolio.sources.dates import BOOK_YEARS, NO_END, needs_origin, numbered_dates
from ctcore.portfolio.sources.typed_table import TypedTable

NEARLY_ALL = 0.9
NEAR = 2  # years, between the dates of one row
_SAMPLE = 2_000  # rows


def could_be_dates(table: TypedTable, name: str) -> bool:
    """Return whether a column of numbers reads as recent dates, as many sums of money do too."""
    try:
        if table.numeric_share(name) <= NEARLY_ALL:
            return False
        readings = (sample_dates(table, name, origin) for origin in get_args(DayOrigin))
        return any(dates.dt.year.between(*BOOK_YEARS).mean() > NEARLY_ALL for dates in readings)
    except InputError:
        return False


def counts_days(table: TypedTable, name: str) -> bool:
    """Return whether a column holds day numbers that different programs would take for different days."""
    try:
        return table.numeric_share(name) > 0.5 and needs_origin(table.numbers(name))
    except InputError:
        return False


def sample_dates(table: TypedTable, name: str, origin: DayOrigin) -> "pd.Series":
    """Return evenly spaced rows of a column of numbers as dates, without blanks and open ends."""
    numbers = _sample(table.numbers(name)).dropna()
    dates = numbered_dates(numbers, origin)
    return dates[~(dates.dt.year > 2900)].mask(dates == NO_END)


def sure_years(table: TypedTable, name: str) -> "pd.Series | None":
    """Return the years in evenly spaced rows of a column, if it holds years, or dates that need no origin."""
    with suppress(InputError):
        if not table.looks_like_dates(name):
            if table.numeric_share(name) < NEARLY_ALL or counts_days(table, name):
                return None
            numbers = _sample(table.numbers(name)).dropna()
            if (numbers.between(*CALENDAR_YEARS) & (numbers % 1 == 0)).mean() > NEARLY_ALL:
                return numbers
            if not could_be_dates(table, name):
                return None
        years = _sample(table.dates(name)).dt.year.dropna()
        return years[years.between(*CALENDAR_YEARS)].astype(float)
    return None


def origins_by_row(table: TypedTable, name: str, origins: list[DayOrigin]) -> list[DayOrigin]:
    """Return the origins under which a column of day numbers agrees, row by row, with another's years or dates."""
    years = {origin: sample_dates(table, name, origin).dt.year for origin in origins}
    others = [sure_years(table, other) for other in table.frame.columns if other != name]
    return [
        origin for origin in origins if any(_agree(years[origin], theirs) for theirs in others if theirs is not None)
    ]


def is_in_the_past(dates: "pd.Series") -> bool:
    """Return whether nearly all of some dates could be in an extract that is drawn today."""
    return bool(dates.dt.year.between(BOOK_YEARS[0], date.today().year + 1).mean() > 0.98)


def _agree(years: "pd.Series", others: "pd.Series") -> bool:
    apart = (years - others).abs().dropna()
    return bool(len(apart) >= len(years) / 2 and (apart <= NEAR).mean() > NEARLY_ALL and apart.median() <= 1)


def _sample(column: "pd.Series") -> "pd.Series":
    return column.iloc[:: 1 + len(column) // _SAMPLE]
