"""Tells a column of calendar years, or of numbered periods, from a factor such as the year a house was built."""

from datetime import date

import numpy as np
import pandas as pd

from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.values.shapes import numeric_columns

MOST_YEARS, MOST_PERIODS = 12, 40
_OF_THE_RISK = r"veh|\bcar\b|model|manuf|made|built|build|bau|bouw|constr|birth|born|naiss|licen|regist|purchas|roof"


def is_calendar_year(source: TypedTable, name: str) -> bool:
    """Return whether a column holds a short run of years, none still to come, with a like share of the rows each."""
    sizes = _run_of_numbers(source, name, MOST_YEARS)
    if sizes is None or says(name, _OF_THE_RISK):
        return False
    return bool(sizes.index[0] >= 1950 and sizes.index[-1] <= date.today().year + 1 and _are_even(sizes, 0.2))


def numbers_periods_of(source: TypedTable, name: str, key: str) -> bool:
    """Return whether a column holds 1, 2, 3 and so on, and most of the `key`'s values come once with each."""
    sizes = _run_of_numbers(source, name, MOST_PERIODS)
    if sizes is None or not _are_even(sizes, 0.5):
        return False
    keys = source.column(key)
    if not 2 * len(sizes) < keys.nunique() < 0.7 * len(keys):
        return False
    return bool(source.frame.duplicated([name, key]).mean() < 0.01)


def _run_of_numbers(source: TypedTable, name: str, most: int) -> "pd.Series | None":
    """Return how many rows hold each value, in order, if they are a few consecutive whole numbers."""
    if source.column(name).head(10_000).nunique() > most or not (columns := numeric_columns(source, [name])):
        return None
    sizes = pd.Series(columns[name]).value_counts().sort_index()
    values = sizes.index.to_numpy()
    is_run = 2 <= len(values) <= most and values[0] % 1 == 0 and (np.diff(values) == 1).all()
    return sizes if is_run and sizes.sum() > 0.99 * len(source.frame) else None


def _are_even(sizes: "pd.Series", least: float) -> bool:
    """Return whether no period has far fewer rows than the largest. A long run's first and last may be parts."""
    whole = sizes.iloc[1:-1] if len(sizes) > 3 else sizes.nlargest(2)
    return bool(whole.min() >= least * sizes.max())
