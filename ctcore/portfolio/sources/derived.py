"""Factors that are worked out from a file's other columns, alike for a portfolio, a later extract and a quote."""

import numpy as np
import pandas as pd

from ctcore.portfolio.sources.amounts import added_up, amount_columns
from ctcore.portfolio.sources.typed_table import TypedTable


def cover_flag(source: TypedTable, premium: str) -> "pd.Series":
    """Return "Yes" for each row that pays a peril's `premium`, a column or A+B, and "No" for the rest."""
    paid = added_up(source, amount_columns(source, premium)).fillna(0)
    return pd.Series(pd.Categorical(np.where(paid != 0, "Yes", "No")), paid.index)


def with_cover_flags(source: TypedTable, flags: dict[str, str]) -> TypedTable:
    """Return the table with each flag that it lacks, worked out from that flag's column of premiums."""
    for factor, premium in flags.items():
        if not source.has(factor) and (source.has(premium) or all(map(source.has, premium.split("+")))):
            source = source.with_column(factor, cover_flag(source, premium))
    return source
