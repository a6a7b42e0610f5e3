"""Factors that are worked out from a file's other columns, alike for a portfolio, a later extract and a quote."""

import numpy as np
import pandas as pd

from ctcore.portfolio.sources.typed_table import TypedTable


def cover_flag(premium: "pd.Series") -> "pd.Series":
    """Return "Yes" for each row that pays a peril's premium, and "No" for the rest."""
    return pd.Series(pd.Categorical(np.where(premium.fillna(0) != 0, "Yes", "No")), premium.index)


def with_cover_flags(source: TypedTable, flags: dict[str, str]) -> TypedTable:
    """Return the table with each flag that it lacks, worked out from that flag's column of premiums."""
    for factor, premium in flags.items():
        if not source.has(factor) and source.has(premium):
            source = source.with_column(factor, cover_flag(source.numbers(premium)))
    return source
