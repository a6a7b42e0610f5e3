"""Says what became of each column, and why."""

from collections.abc import Sequence

import pandas as pd

from ctcore.errors import AmbiguityError
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.sources.amounts import amount_columns
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import is_text
from ctcore.portfolio.suggest.factor_roles import why_not_a_factor
from ctcore.portfolio.suggest.identifiers import count_policies
from ctcore.portfolio.summary import LEAST_POLICIES
from ctcore.wording import day, listed

_UNPRINTED = ("Audit only", "Policy", "Not modelled", "Unused", "Claim amount")
_REASONS = {
    "Not modelled": "not chosen as a factor",
    "Audit only": "a protected trait, tenure or a stand-in, or marked as audit-only",
}


def role_of(policies: TypedTable, name: str, schema: Schema, counts: "pd.Series") -> str:
    """Return a column's role in words or, if it has none, why not. `policies` and `counts` are of the used rows."""
    roles: dict[str, Sequence[str | None]] = {
        "Factor (categories)": schema.categorical,
        "Factor (number)": schema.continuous,
        "Audit only": schema.audit_only,
        "Time": [schema.time],
        "Claims": schema.counts,
        "Exposure": [schema.cover.exposure],
        "Cover date": [schema.cover.start, schema.cover.end, schema.cover.cancel_date],
        "Policy": [schema.policy],
        "Incumbent": [schema.incumbent],
        "Claim amount": [column for peril in schema.perils for column in amount_columns(policies, peril.amount)],
        "Premium": schema.premium.columns,
        "Premium tax": [schema.premium.tax],
        "Incumbent's cost": [schema.incumbent_cost],
        "Outcome": schema.outcomes,
        "Holdout": [schema.holdout.column],
    }
    if role := next((role for role, names in roles.items() if name in names), None):
        return role
    try:
        reason = why_not_a_factor(policies, name, counts, count_policies(policies, schema.policy))
    except AmbiguityError:
        reason = "its values can be read in more than one way"
    return f"Unused: {reason}" if reason else "Not modelled"


def profile(column: "pd.Series", role: str, policy: "pd.Series | None" = None) -> dict[str, str | int]:
    """Describe a column for the reader. `reason` says why one with no other part to play is not a factor."""
    if role.startswith(_UNPRINTED):
        values = ""
    elif is_text(column):
        values = _commonest(column, policy)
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
        "reason": role.partition("Unused: ")[2] or _REASONS.get(role, ""),
    }


def _commonest(column: "pd.Series", policy: "pd.Series | None") -> str:
    counts = column.value_counts()
    named = [level for level, rows in counts.head(5).items() if rows >= LEAST_POLICIES]
    if policy is not None:
        holders = {level: policy[column == level].head(10_000) for level in named}
        named = [
            level for level, numbers in holders.items() if numbers.nunique() + numbers.isna().sum() >= LEAST_POLICIES
        ]
    named = named if len(counts) <= 5 else named[:4]
    more = [f"{len(counts) - len(named):,} more"] if 0 < len(named) < len(counts) else []
    return listed([*map(str, named), *more], 6)
