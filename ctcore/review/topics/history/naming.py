"""Decides which risks a document may name. One that could be a person is never named, as `disclosure` has it."""

import pandas as pd

from ctcore.history.periods import NO_RISK, risk_keys
from ctcore.portfolio.columns import ROW
from ctcore.portfolio.dataset import Dataset
from ctcore.portfolio.summary import LEAST_POLICIES


def names_on(dataset: Dataset, column: str, rows: "pd.Series") -> list[str]:
    """Return the risk on each of some rows, as the file spells it. That is for the screen alone."""
    names = dataset.take(rows, [column])[column]
    return [f"{name:.15g}" if isinstance(name, float) else str(name) for name in names]


def printable_names(dataset: Dataset, column: str, rows: "pd.Series") -> list[str]:
    """Return `names_on`, with an empty name for each risk that is not known to be many policies."""
    summary, schema = dataset.summary, dataset.summary.schema
    profile = next(each for each in summary.profile if each.column == column)
    if profile.role in ("policy", "audit-only") or profile.reason == "personal":
        return [""] * len(rows)
    table = dataset.scan([ROW, column, schema.policy, schema.cover.start or schema.time]).set_index(ROW)
    risk = pd.Series(risk_keys(table[column]), table.index)
    if schema.policy:
        policies = table[schema.policy].groupby(risk).nunique()
    else:  # one person can have many rows, but not many that begin together
        policies = risk.groupby([risk, table[schema.cover.start or schema.time]]).size().groupby(level=0).max()
    is_many = policies.drop(NO_RISK, errors="ignore") >= LEAST_POLICIES
    may_print = risk.loc[rows].isin(is_many.index[is_many])
    return [
        name if printable else "" for name, printable in zip(names_on(dataset, column, rows), may_print, strict=True)
    ]
