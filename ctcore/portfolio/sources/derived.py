"""Factors that are worked out from a file's other columns, alike for a portfolio, a later extract and a quote."""

from datetime import date

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.options.derivations import Derivation
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.amounts import added_up, amount_columns
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import is_text, key_text, one_spelling

YEARS_AHEAD = 2  # as the purchase of a car that is on order may be


def cover_flag(source: TypedTable, premium: str) -> "pd.Series":
    """Return "Yes" for each row that pays a peril's `premium`, a column or A+B, and "No" for the rest."""
    paid = added_up(source, amount_columns(source, premium)).fillna(0)
    return pd.Series(pd.Categorical(np.where(paid != 0, "Yes", "No"), ["No", "Yes"]), paid.index)


def with_cover_flags(source: TypedTable, flags: dict[str, str]) -> TypedTable:
    """Return the table with each flag that it lacks, worked out from that flag's column of premiums."""
    for factor, premium in flags.items():
        if not source.has(factor) and (source.has(premium) or all(map(source.has, premium.split("+")))):
            source = source.with_column(factor, cover_flag(source, premium))
    return source


def with_derived(source: TypedTable, derived: list[Derivation]) -> TypedTable:
    """Return the table with each derived factor. A file may give the factor itself in place of its columns."""
    for factor in derived:
        if absent := [name for name in factor.columns if not source.has(name)]:
            if source.has(factor.name):
                continue
            raise InputError(
                f"{source.table.name} has no column {absent[0]!r}, from which {factor.name} is worked out."
            )
        values = factor.applied(pd.DataFrame({name: _read(source, name, factor) for name in factor.columns}))
        name = source.title(factor.name) if source.has(factor.name) else factor.name
        source = source.with_column(name, values.astype("str").astype("category") if factor.is_grouping else values)
    return source


def _read(source: TypedTable, name: str, factor: Derivation) -> "pd.Series":
    column = source.column(name)
    if factor.is_grouping:
        counts = source.level_counts(name) if is_text(column) else None
        return one_spelling(column if is_text(column) else key_text(column), list(factor.group_of), counts)
    is_age = factor.kind == "age"
    is_dated = is_age and source.looks_like_dates(name)
    values = source.dates(name).dt.year if is_dated else source.numbers(name)
    unread = ~source.blank(name) & (~values.between(1800, 2200) if is_age else values.isna())
    count, row, value = pooling.faults(f"{factor.name} from {name}", unread, column)
    if count:
        raise InputError(
            f"{factor.name} is worked out from column {name!r}, which is not "
            f"{'a year or a date' if is_age else 'a number'} "
            f"in row {source.row_name(row)} ({value}). Mend it, or leave it blank."
        )
    if is_dated and name == factor.columns[1]:
        # A year of birth before 1969 that is written with two digits is read as a century later.
        count, row, value = pooling.faults(
            f"{factor.name} from later", values > date.today().year + YEARS_AHEAD, column
        )
        if count:
            raise InputError(
                f"{factor.name} is counted from column {name!r}, which is in the future in row {source.row_name(row)} "
                f"({value}). Mend it, and write its years with four digits."
            )
    return values
