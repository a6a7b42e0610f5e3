"""Says what became of each column, and why."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import MOST_LEVELS, Schema
from ctcore.portfolio.sources.amounts import amount_columns
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import is_text, level_counts
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.timing import signs
from ctcore.portfolio.summary import LEAST_POLICIES, ColumnProfile, ColumnRole, UnusedReason
from ctcore.wording import day, listed

_UNPRINTED: tuple[ColumnRole, ...] = ("audit-only", "policy", "not-modelled", "unused", "amount")
_ROLES: dict[ColumnRole, str] = {
    "categorical": "Factor (categories)",
    "continuous": "Factor (number)",
    "audit-only": "Audit only",
    "time": "Time",
    "claims": "Claims",
    "exposure": "Exposure",
    "cover-date": "Cover date",
    "policy": "Policy",
    "incumbent": "Incumbent",
    "amount": "Claim amount",
    "premium": "Premium",
    "tax": "Premium tax",
    "incumbent-cost": "Incumbent's cost",
    "outcome": "Outcome",
    "holdout": "Holdout",
    "not-modelled": "Not modelled",
    "unused": "Unused",
    "offer": "Price offered",
    "compared-price": "Price that a factor is worked out from",
}
_REASONS: dict[UnusedReason, str] = {
    "prediction": "a prediction",
    "outcome": "an outcome",
    "possible-outcome": "perhaps an outcome",
    "price": "a premium or price",
    "not-set-from": "not known to be something that offers were set from",
    "constant": "the same on every row",
    "date": "a date",
    "calendar-year": "the calendar year",
    "exposure": "exposure",
    "personal": "personal details",
    "identifier": "an identifier",
    "many-levels": f"over {MOST_LEVELS:,} levels",
    "ambiguous": "its values can be read in more than one way",
}
_EXPLANATIONS: dict[ColumnRole, str] = {
    "not-modelled": "not chosen as a factor",
    "audit-only": "a protected trait, tenure or a stand-in, or marked as audit-only",
}


def role_in_words(column: ColumnProfile) -> str:
    """Return a column's role as a short label, such as "Unused: an identifier"."""
    return f"{_ROLES[column.role]}: {_REASONS[column.reason]}" if column.reason else _ROLES[column.role]


def role_explained(column: ColumnProfile) -> str:
    """Return a column's role, with the reason for it where that is not plain."""
    if column.timing and (column.reason in ("outcome", "possible-outcome") or column.timing == "earlier-claims"):
        return f"{role_in_words(column)} (it {signs.WORDS[column.timing]})"
    return ": ".join(filter(None, [role_in_words(column), _EXPLANATIONS.get(column.role)]))


def profile(enquiry: Enquiry, column: "pd.Series", policy: "pd.Series | None") -> ColumnProfile:
    """Describe a column of the used rows, as a finished enquiry has settled it."""
    name = str(column.name)
    role, reason, timing = _role(enquiry.counted.policies, name, enquiry.schema), None, enquiry.timing.get(name)
    if role is None:
        reason = enquiry.reasons.get(name)
        if timing in signs.AFTERWARDS:
            reason = "outcome"
        elif timing in signs.DOUBTFUL:
            reason = reason or "possible-outcome"
        elif timing == "earlier-claims":
            reason = None
        role = "unused" if reason else "not-modelled"
    is_printed = role not in _UNPRINTED and name not in enquiry.files.policies.table.own_levels
    return ColumnProfile(
        column=name,
        role=role,
        reason=reason,
        timing=timing,
        distinct=np.count_nonzero(level_counts(column)) if is_text(column) else column.nunique(),
        missing=pooling.count(f"missing {name}", column.isna()),
        values=values_in_words(column, policy) if is_printed else "",
    )


def _role(policies: TypedTable, name: str, schema: Schema) -> ColumnRole | None:
    offers = schema.offers
    roles: dict[ColumnRole, Sequence[str | None]] = {
        "categorical": schema.categorical,
        "continuous": schema.continuous,
        "audit-only": schema.audit_only,
        "time": [schema.time],
        "claims": schema.counts,
        "exposure": [schema.cover.exposure],
        "cover-date": [schema.cover.start, schema.cover.end, schema.cover.cancel_date],
        "policy": [schema.policy],
        "incumbent": [schema.incumbent],
        "amount": [column for peril in schema.perils for column in amount_columns(policies, peril.amount)],
        "premium": schema.premium.columns,
        "tax": [schema.premium.tax],
        "incumbent-cost": [schema.incumbent_cost],
        "outcome": [*schema.outcomes, *([offers.outcome] if offers else [])],
        "offer": [offers.offer] if offers else [],
        "compared-price": [*offers.prices, *offers.set_from] if offers else [],
        "holdout": [schema.holdout.column],
    }
    return next((role for role, names in roles.items() if name in names), None)


def values_in_words(column: "pd.Series", policy: "pd.Series | None") -> str:
    """Return a column's range, or its commonest levels. None is named that few policies hold."""
    if is_text(column):
        return _commonest(column, policy)
    ends = pooling.least("least", column.min()), pooling.greatest("greatest", column.max())
    if pd.isna(ends[0]):
        return ""
    if column.dtype.kind == "M":
        return " to ".join(map(day, dict.fromkeys(ends)))
    return " to ".join(f"{end:,.0f}" if abs(end) >= 10_000 else f"{end:.4g}" for end in dict.fromkeys(ends))


def _commonest(column: "pd.Series", policy: "pd.Series | None") -> str:
    levels, rows = column.cat.categories, level_counts(column)
    tally = pd.DataFrame({"rows": rows, "policies": rows if policy is None else _holders(column, policy)}, levels)
    counts = pooling.total("levels", tally[rows > 0].sort_index()).reindex(levels, fill_value=0)
    commonest = counts.sort_values("rows", ascending=False, kind="stable").head(5)
    named = list(commonest.index[commonest["policies"] >= LEAST_POLICIES])
    named = named if len(counts) <= 5 else named[:4]
    more = [f"{len(counts) - len(named):,} more"] if 0 < len(named) < len(counts) else []
    return listed([*map(str, named), *more], 6)


def _holders(column: "pd.Series", policy: "pd.Series") -> np.ndarray:
    """Return how many policies hold each level. A row with no policy number is a policy of its own."""
    numbers = policy.cat.codes.to_numpy(np.int64) if is_text(policy) else pd.factorize(policy)[0]
    if np.bincount(numbers + 1)[1:].max(initial=0) <= 1:
        return level_counts(column)
    pairs = pd.Series(numbers * (len(column.cat.categories) + 1) + column.cat.codes.to_numpy() + 1)
    return level_counts(column[~pairs.duplicated().to_numpy() | (numbers < 0)])
