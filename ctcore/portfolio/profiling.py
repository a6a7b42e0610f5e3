"""Says what became of each column, and why."""

from collections.abc import Sequence

import pandas as pd

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.factor_roles import gives_claims_away, why_not_a_factor
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.parsing import Parser
from ctcore.portfolio.tidying import is_text
from ctcore.wording import day, listed


def role_of(policies: Parser, name: str, mapping: Mapping, counts: "pd.Series") -> str:
    roles: dict[str, Sequence[str | None]] = {
        "Factor (categories)": mapping.categorical or [],
        "Factor (number)": mapping.continuous or [],
        "Audit only": mapping.audit_only or [],
        "Time": [mapping.time],
        "Claims": [mapping.claims],
        "Exposure": [mapping.exposure],
        "Cover date": [mapping.start, mapping.end],
        "Policy": [mapping.policy],
        "Incumbent": [mapping.incumbent],
        "Holdout": [mapping.holdout_column],
    }
    if role := next((role for role, names in roles.items() if name in names), None):
        return role
    try:
        reason = why_not_a_factor(policies, name, counts)
    except AmbiguityError:
        reason = "ambiguous"
    return f"Unused: {reason}" if reason else "Not modelled"


def profile(column: "pd.Series", role: str) -> dict[str, str | int]:
    if role in ("Audit only", "Policy"):
        values = ""
    elif is_text(column):
        values = listed(column.value_counts().index.astype(str), 5)
    elif column.dtype.kind == "M":
        values = f"{day(column.min())} to {day(column.max())}" if column.notna().any() else ""
    else:
        ends = column.dropna().astype(float).agg(["min", "max"]).dropna()
        values = " to ".join(f"{end:,.0f}" if abs(end) >= 10_000 else f"{end:.4g}" for end in ends)
    return {
        "column": str(column.name),
        "role": role,
        "distinct": column.nunique(),
        "missing": int(column.isna().sum()),
        "values": values,
    }


def without_leaks(policies: Parser, counts: "pd.Series", mapping: Mapping, *, named: bool) -> Mapping:
    """Claims from a second file are known only now, after the factors were suggested."""
    leaks = [name for name in mapping.factors or [] if gives_claims_away(policies.column(name), counts)]
    if leaks and named:
        raise InputError(f"{leaks[0]!r} differs only on rows with claims, so it is an outcome, and cannot be a factor.")
    lists = mapping.model_dump(include={"factors", "categorical", "continuous"})
    return mapping.with_(**{role: [name for name in names if name not in leaks] for role, names in lists.items()})
