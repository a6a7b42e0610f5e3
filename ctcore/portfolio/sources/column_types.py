"""Gives each column its type, and each level its one spelling."""

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.schema import MOST_LEVELS, Schema
from ctcore.portfolio.sources.derived import with_cover_flags, with_derived
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import FLAGS, folded, is_text, key_text, one_spelling
from ctcore.wording import counted


def typed_factors(source: TypedTable, schema: Schema, factors: list[str]) -> pd.DataFrame:
    """Return all that a quote needs: some factors, and the policy column if the file has one."""
    source = with_cover_flags(source, schema.cover_flags)
    source = with_derived(source, [each for each in schema.derived if each.name in factors])
    names = [*factors, *([schema.policy] if schema.policy and source.has(schema.policy) else [])]
    return pd.DataFrame({name: typed(source, name, schema, []) for name in names})


def typed(policies: TypedTable, name: str, schema: Schema, notes: list[str]) -> "pd.Series":
    """Return a column as its role needs it, or as its values allow if it has none."""
    column = policies.column(name)
    needed = schema.cover.exposure, schema.policy, schema.incumbent, schema.holdout.column
    if name in (*needed, *schema.counts, *schema.outcomes):
        policies.refuse_lost_cells(name)
    elif name in (*schema.factors, *schema.audit_only):
        # A look-up that found nothing is a missing value.
        policies.refuse_lost_cells(name, errors_too=False)
    if name in (*schema.continuous, *schema.outcomes):
        numbers = policies.numbers(name)
        if is_text(column) and numbers.isna().any():
            numbers = numbers.fillna(column.str.lower().map(FLAGS).astype(float))
        remedy = "Mend it, or make it categorical" if name in schema.continuous else "Mend it"
        refuse(policies, name, numbers.isna() & ~policies.blank(name), "is not a number", remedy)
        return numbers
    if name in (schema.cover.start, schema.cover.end, schema.cover.cancel_date):
        return policies.dates(name)
    if name not in (*schema.categorical, schema.policy):
        try:
            if policies.looks_like_dates(name):
                return policies.dates(name)
            if policies.numeric_share(name) == 1 and not policies.numbers(name).abs().max() >= 2**53:
                return policies.numbers(name)
        except InputError:
            pass  # Nothing is computed from this column, so it can stay as it was written.
    column = (column if is_text(column) else key_text(column)).cat.remove_unused_categories()
    if name in schema.categorical and len(column.cat.categories) > MOST_LEVELS:
        raise InputError(
            f"Factor {name!r} has {len(column.cat.categories):,} levels; the limit is {MOST_LEVELS:,}. Group them "
            "first."
        )
    known = {folded(title): levels for title, levels in schema.levels.items()}.get(folded(name), [])
    merged = one_spelling(column, known)
    if lost := len(column.cat.categories) - len(merged.cat.categories):
        notes.append(f"{name}: merged {counted(lost, 'spelling')} with another spelling of the same level.")
    return merged


def refuse(source: TypedTable, name: str, bad: "pd.Series", fault: str, remedy: str) -> None:
    """Stop if any row is `bad`, naming the column, the first such row and its value."""
    if bad.any():
        source.refuse_lost_cells(name)
        row = bad.idxmax()
        value = source.column(name)[row]
        example = "" if pd.isna(value) else f" ({value})"
        raise InputError(
            f"Column {name!r} {fault} in {counted(bad.sum(), 'row')}, first in row {source.row_name(row)}{example}. "
            f"{remedy}."
        )
