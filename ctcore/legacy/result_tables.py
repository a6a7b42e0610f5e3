"""Reads what the result tables of formats 1 and 2 said only in words."""

import pandas as pd


def row_kinds(table: pd.DataFrame) -> "pd.Series":
    """Return the `row_kind` of each row of a table of relativities, from the labels that those formats gave."""
    labels = table["level"].astype("str")
    kinds = pd.Series("value", table.index)
    return kinds.mask(labels == "(missing)", "missing").mask(labels.str.startswith("(any other"), "other")
