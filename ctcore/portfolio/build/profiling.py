"""Says what became of each column, and why."""

from collections.abc import Sequence

import pandas as pd

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.amounts import amount_columns
from ctcore.portfolio.sources.parsing import Parser
from ctcore.portfolio.spelling import is_text
from ctcore.portfolio.suggest.factor_roles import gives_claims_away, is_hindsight, why_not_a_factor
from ctcore.portfolio.suggest.identifiers import count_policies
from ctcore.wording import day, listed

LEAST_POLICIES = 10  # that must hold a level before a document names it
_UNPRINTED = ("Audit only", "Policy", "Not modelled", "Unused", "Claim amount")
_REASONS = {
    "Not modelled": "not chosen as a factor",
    "Audit only": "a protected trait, tenure or a stand-in, or marked as audit-only",
}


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
        "Claim amount": [] if mapping.join else amount_columns(policies, mapping.amount),
        "Premium": mapping.premium_columns,
        "Premium tax": [mapping.tax],
        "Incumbent's cost": [mapping.incumbent_cost],
        "Outcome": mapping.outcomes or [],
        "Holdout": [mapping.holdout_column],
    }
    if role := next((role for role, names in roles.items() if name in names), None):
        return role
    try:
        reason = why_not_a_factor(policies, name, counts, count_policies(policies, mapping.policy))
    except AmbiguityError:
        reason = "its values can be read in more than one way"
    return f"Unused: {reason}" if reason else "Not modelled"


def profile(column: "pd.Series", role: str, policy: "pd.Series | None" = None) -> dict[str, str | int]:
    """`reason` says why a column with no other part to play is not a factor."""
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
        named = [level for level, held in holders.items() if held.nunique() + held.isna().sum() >= LEAST_POLICIES]
    named = named if len(counts) <= 5 else named[:4]
    more = [f"{len(counts) - len(named):,} more"] if 0 < len(named) < len(counts) else []
    return listed([*map(str, named), *more], 6)


def without_leaks(policies: Parser, counts: "pd.Series", mapping: Mapping) -> Mapping:
    """Claims from a second file are known only now, after the factors were suggested."""
    factors, suggested = mapping.factors or [], mapping.suggested.get("factors", [])
    leaks = [name for name in factors if gives_claims_away(policies.column(name), counts)]
    if named := [name for name in leaks if name not in suggested]:
        raise InputError(f"{named[0]!r} differs only on rows with claims, so it is an outcome, and cannot be a factor.")
    if mapping.join:
        leaks += [name for name in factors if name in suggested and is_hindsight(policies, name, counts)]
    # Those that are left are settled: a later extract must have the same factors.
    mapping = mapping.with_(suggested={role: names for role, names in mapping.suggested.items() if role != "factors"})
    lists = mapping.model_dump(include={"factors", "categorical", "continuous"})
    return mapping.with_(**{role: [name for name in names if name not in leaks] for role, names in lists.items()})
