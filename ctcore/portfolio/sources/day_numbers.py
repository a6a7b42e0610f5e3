"""Dates that are written as numbers: whether a column may be such, and from which day it counts."""

from contextlib import suppress
from datetime import date
from typing import get_args

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.mapping import DayOrigin
from ctcore.portfolio.sources.dates import NO_END, needs_origin, numbered_dates
from ctcore.portfolio.sources.typed_table import TypedTable

FIRST_YEAR, LAST_YEAR = 1985, 2060  # of the cover and claims in any book
NEARLY_ALL = 0.9
NEAR = 2  # years, between the dates of one row
_SAMPLE = 2_000  # rows


def could_be_dates(table: TypedTable, name: str) -> bool:
    """Return whether a column of numbers reads as recent dates. So do many sums of money: see `is_date_in_disguise`."""
    return bool(_recent_readings(table, name))


def is_date_in_disguise(table: TypedTable, name: str) -> bool:
    """Return whether a column of numbers shows itself to be dates, whatever its heading.

    It does if it holds days such as 20250403, or day numbers that agree on nearly every row with another column's
    years or dates. Two columns of day numbers vouch for each other if they are most often a year apart.
    """
    readings = _recent_readings(table, name)
    if not readings or (numbers := _sample(table.numbers(name))).nunique() < 2:
        return False
    if numbers.median() > 1e7:
        return True
    if (numbers.dropna() % 5 == 0).mean() > NEARLY_ALL:  # round sums of money
        return False
    if origins_by_row(table, name, list(readings)):
        return True
    for other in table.frame.columns:
        if other != name and could_be_dates(table, other):
            apart = (_sample(table.numbers(other)) - numbers).abs().dropna()
            if (apart <= 366).mean() > NEARLY_ALL and apart.between(364, 366).mean() > 0.1:
                return True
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
            if (numbers.between(1950, 2100) & (numbers % 1 == 0)).mean() > NEARLY_ALL:
                return numbers
            if not could_be_dates(table, name):
                return None
        years = _sample(table.dates(name)).dt.year.dropna()
        return years[years.between(1950, 2100)].astype(float)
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
    return bool(dates.dt.year.between(FIRST_YEAR, date.today().year + 1).mean() > 0.98)


def _agree(years: "pd.Series", others: "pd.Series") -> bool:
    apart = (years - others).abs().dropna()
    return bool(len(apart) >= len(years) / 2 and (apart <= NEAR).mean() > NEARLY_ALL and apart.median() <= 1)


def _recent_readings(table: TypedTable, name: str) -> dict[DayOrigin, "pd.Series"]:
    try:
        if table.numeric_share(name) <= NEARLY_ALL:
            return {}
        readings = {origin: sample_dates(table, name, origin) for origin in get_args(DayOrigin)}
    except InputError:
        return {}
    return {
        origin: dates
        for origin, dates in readings.items()
        if dates.dt.year.between(FIRST_YEAR, LAST_YEAR).mean() > NEARLY_ALL
    }


def _sample(column: "pd.Series") -> "pd.Series":
    return column.iloc[:: 1 + len(column) // _SAMPLE]
