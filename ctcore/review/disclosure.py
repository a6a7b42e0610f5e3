"""Documents pool the levels that few policies hold, since such a level can point to a person."""

import re

import numpy as np
import pandas as pd

from ctcore.analysis.scored import largest, summed
from ctcore.portfolio.summary import LEAST_POLICIES
from ctcore.predictors.own_tables import SIDE
from ctcore.wording import counted

SMALL_LEVEL = f"a level of under {LEAST_POLICIES} policies"


def pooled_name(levels: int) -> str:
    """Name the row that stands for so many small levels."""
    return f"{counted(levels, 'level')} of under {LEAST_POLICIES} policies"


def pooled(totals: pd.DataFrame, small: "pd.Series") -> pd.DataFrame:
    """Add up the `small` rows of segment totals as one last row."""
    if not small.any():
        return totals
    rest = pd.DataFrame([summed(totals[small]) | {"band": -1, "segment": pooled_name(small.sum())}])
    return pd.concat([totals[~small], rest], ignore_index=True)


def at_most(totals: pd.DataFrame, small: "pd.Series", most: int | None) -> pd.DataFrame:
    """Pool the `small` rows of segment totals, and keep to at most so many rows."""
    if not small.any():
        return largest(totals, most) if most else totals
    if not most or (~small).sum() < most:
        return pooled(totals, small)
    # The small levels then join the bar of all the others.
    small = small | ~totals.index.isin(totals.loc[~small, "exposure"].nlargest(most - 1).index)
    table = pooled(totals, small)
    table.loc[table["band"] < 0, "segment"] = f"All {small.sum():,} others"
    return table


def row_kinds(relativities: pd.DataFrame) -> "pd.Series":
    """Say what each row of a table of relativities is for: one "value" or band, "missing" values, or any "other"."""
    if "row_kind" in relativities:
        return relativities["row_kind"]
    from ctcore.legacy import result_tables

    return result_tables.row_kinds(relativities)


def pooled_relativities(table: pd.DataFrame, small: "pd.Series") -> pd.DataFrame:
    """Make the `small` rows of one factor's table one row, of their mean relativity and with no interval."""
    if (thin := table[small]).empty:
        return table
    row = {
        "factor": thin["factor"].iloc[0],
        "direction": 0,
        "level": pooled_name(len(thin)),
        "relativity": np.average(thin["relativity"], weights=thin["exposure"]),
        "exposure": thin["exposure"].sum(),
    }
    return pd.concat([table[~small], pd.DataFrame([row])], ignore_index=True)


def without_levels(labels: "pd.Series", small: set[str]) -> "pd.Series":
    """Take small levels out of a two-way table's labels, which list the levels of each side.

    Each level is sought whole, since it may itself hold a comma or an "and".
    """
    if not small:
        return labels
    any_level = "|".join(map(re.escape, sorted(small, key=len, reverse=True)))
    pattern = re.compile(rf"(?:\A|(?<=, )|(?<= and ))(?:{any_level})(?=\Z|, | and )")
    starts = {level[:end] for level in small for end in range(1, len(level))}

    def hidden(label: str) -> str:
        # Each side is cut at SIDE characters, which can leave the start of a level.
        for end in dict.fromkeys([len(label), SIDE]) if len(label) > SIDE else ():
            firsts = (0, *(match.end() for match in re.finditer(", | and ", label[:end])))
            if (first := next((first for first in firsts if label[first:end] in starts), None)) is not None:
                label = f"{label[:first]}a small level{label[end:]}"
        return pattern.sub("a small level", label)

    return labels.map(hidden)
