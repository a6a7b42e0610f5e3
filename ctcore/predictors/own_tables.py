"""A model's own tables, as the one result table that a review stores."""

import numpy as np
import pandas as pd

from ctcore.models.fit import ManualOptions
from ctcore.models.manual.factors import Factor

SIDE = 40  # characters of a two-way table's label, for each of its factors
COLUMNS = [
    "factor",
    "level",
    "value",
    "relativity",
    "lower",
    "upper",
    "credibility",
    "exposure",
    "direction",
    "row_kind",
]


def row_kinds(factor: Factor) -> np.ndarray:
    """Say what each row of a factor's table is for: one "value" or band, "missing" values, or any "other" value."""
    kinds = np.full(factor.n_rows, "other", dtype=object)
    kinds[: len(factor.levels) + len(factor.points)] = "value"
    kinds[factor.missing_row] = "missing"
    return kinds


def one_way(factors: list[Factor], relativities: dict[str, pd.DataFrame], options: ManualOptions) -> list[pd.DataFrame]:
    """Return each factor's table, without the rows that no policy holds. Coordinates are a surface, and have none."""
    tables = []
    for factor in factors:
        table = relativities[factor.name].assign(row_kind=row_kinds(factor))
        if count := len(factor.points):
            table["value"] = pd.Series(factor.typical_values()).round(9)
            table.loc[: count - 1, "level"] = [
                f"{value:.4g}" if abs(value) < 1e3 else f"{value:.0f}" for value in table["value"][:count]
            ]
        if factor.name not in (options.coordinates or ()):
            direction = options.directions.get(factor.name, 0)
            tables.append(table[table["exposure"] > 0].assign(factor=factor.name, direction=direction))
    return tables


def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables or [pd.DataFrame()], ignore_index=True).reindex(columns=COLUMNS, fill_value=np.nan)
