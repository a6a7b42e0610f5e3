"""Documents pool the levels that few policies hold, since such a level can point to a person."""

import re

import numpy as np
import pandas as pd

from ctcore.portfolio.profiling import LEAST_POLICIES
from ctcore.wording import counted

SMALL_LEVEL = f"a level of under {LEAST_POLICIES} policies"


def pooled_name(levels: int) -> str:
    return f"{counted(levels, 'level')} of under {LEAST_POLICIES} policies"


def pooled(totals: pd.DataFrame, small: "pd.Series") -> pd.DataFrame:
    """Segment totals, with the `small` ones added up as a last row."""
    if not small.any():
        return totals
    sums = totals[small].drop(columns="price_error", errors="ignore").sum(numeric_only=True, min_count=1).to_dict()
    rest = pd.DataFrame([sums | {"band": -1, "segment": pooled_name(small.sum())}])
    return pd.concat([totals[~small], rest], ignore_index=True)


def pooled_relativities(tables: pd.DataFrame, small: dict[str, set[str]]) -> pd.DataFrame:
    """A model's own tables. Each factor's `small` levels become one row, of their mean relativity and no interval."""
    parts = []
    for factor, table in tables.groupby("factor", sort=False):
        if factor in small:
            thin = table[table["level"].isin(small[str(factor)])]
            parts.append(table.drop(thin.index))
            if len(thin):
                mean = np.average(thin["relativity"], weights=thin["exposure"])
                row = {"level": pooled_name(len(thin)), "relativity": mean, "exposure": thin["exposure"].sum()}
                parts.append(pd.DataFrame([{"factor": factor, "direction": 0} | row]))
        else:
            crossed = set().union(*(levels for name, levels in small.items() if name in str(factor).split(" x ")))
            parts.append(
                table.assign(level=[_without(crossed, label) for label in table["level"]]) if crossed else table
            )
    return pd.concat(parts, ignore_index=True) if parts else tables


def _without(levels: set[str], label: str) -> str:
    """A two-way table's label lists the levels of each side."""
    return "".join("a small level" if part in levels else part for part in re.split("(, | and )", label))
