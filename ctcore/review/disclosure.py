"""Documents pool the levels that few policies hold, since such a level can point to a person."""

import re

import numpy as np
import pandas as pd

from ctcore.analysis.scored import largest
from ctcore.portfolio.summary import LEAST_POLICIES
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


def at_most(totals: pd.DataFrame, small: "pd.Series", most: int | None) -> pd.DataFrame:
    """As `pooled`, in at most so many rows."""
    if not small.any():
        return largest(totals, most) if most else totals
    if not most or (~small).sum() < most:
        return pooled(totals, small)
    # The small levels then join the bar of all the others.
    small = small | ~totals.index.isin(totals.loc[~small, "exposure"].nlargest(most - 1).index)
    table = pooled(totals, small)
    table.loc[table["band"] < 0, "segment"] = f"All {small.sum():,} others"
    return table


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
