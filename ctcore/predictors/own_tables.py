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


def two_way(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Return a two-way table, with one label for each entry."""
    return table.assign(factor=name, level=_side(table, "first") + " and " + _side(table, "second"), direction=0)


def _side(table: pd.DataFrame, side: str) -> "pd.Series":
    """Return the labels of one axis of a two-way table."""
    labels = table[f"{side}_level"].str[:SIDE]
    if f"{side}_below" not in table:
        return labels
    low, high = table[f"{side}_at_least"], table[f"{side}_below"]
    ranges = (low.map("{:g}".format) + " to " + high.map("{:g}".format)).mask(low.isna(), high.map("under {:g}".format))
    return ranges.mask(high.isna(), low.map("over {:g}".format)).where(labels == "", labels)
