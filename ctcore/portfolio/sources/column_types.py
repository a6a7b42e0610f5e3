"""Gives each column its type, and each level its one spelling."""

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.build.money.perils import add_cover_flags
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.parsing import Parser
from ctcore.portfolio.spelling import FLAGS, folded, is_text, key_text, one_spelling
from ctcore.portfolio.suggest.factor_roles import MOST_LEVELS
from ctcore.wording import counted, listed


def typed_factors(source: Parser, mapping: Mapping) -> pd.DataFrame:
    """Only a mapping's factors, and its policy column if the file has one: all that a quote needs."""
    add_cover_flags(source, mapping)
    names = [*(mapping.factors or []), *([mapping.policy] if mapping.policy and source.has(mapping.policy) else [])]
    return pd.DataFrame({name: typed(source, name, mapping, []) for name in names})


def typed(policies: Parser, name: str, mapping: Mapping, notes: list[str]) -> "pd.Series":
    column = policies.column(name)
    if name in (mapping.claims, mapping.exposure, mapping.policy, mapping.incumbent, mapping.holdout_column):
        policies.refuse_lost_cells(name)
    elif name in (*(mapping.factors or []), *(mapping.audit_only or [])):
        # A look-up that found nothing is a missing value.
        policies.refuse_lost_cells(name, errors_too=False)
    if name in (*(mapping.continuous or []), *(mapping.outcomes or [])):
        numbers = policies.numbers(name)
        if is_text(column) and numbers.isna().any():
            numbers = numbers.fillna(column.str.lower().map(FLAGS).astype(float))
        remedy = "Mend it, or make it categorical" if name in (mapping.continuous or []) else "Mend it"
        refuse(policies, name, numbers.isna() & ~policies.blank(name), "is not a number", remedy)
        return numbers
    if name in (mapping.start, mapping.end):
        return policies.dates(name)
    if name not in (*(mapping.categorical or []), mapping.policy):
        try:
            if policies.looks_like_dates(name):
                return policies.dates(name)
            if policies.numeric_share(name) == 1 and not policies.numbers(name).abs().max() >= 2**53:
                return policies.numbers(name)
        except InputError:
            pass  # Nothing is computed from this column, so it can stay as it was written.
    column = (column if is_text(column) else key_text(column)).cat.remove_unused_categories()
    if name in (mapping.categorical or []) and len(column.cat.categories) > MOST_LEVELS:
        raise InputError(
            f"Factor {name!r} has {len(column.cat.categories):,} levels; the limit is {MOST_LEVELS:,}. Group them "
            "first."
        )
    known = {folded(title): levels for title, levels in mapping.levels.items()}.get(folded(name), [])
    merged = one_spelling(column, known)
    if lost := len(column.cat.categories) - len(merged.cat.categories):
        notes.append(f"{name}: merged {counted(lost, 'spelling')} with another spelling of the same level.")
    return merged


def refuse(source: Parser, name: str, bad: "pd.Series", fault: str, remedy: str) -> None:
    if bad.any():
        source.refuse_lost_cells(name)
        row = bad.idxmax()
        value = source.column(name)[row]
        example = "" if pd.isna(value) else f" ({value})"
        raise InputError(
            f"Column {name!r} {fault} in {counted(bad.sum(), 'row')}, first in row {row}{example}. {remedy}."
        )


def changes(saved: Mapping, columns: list[str], levels: dict[str, list[str]]) -> list[str]:
    """How the file differs from the one that a remembered mapping was made for."""
    known = {folded(name): set(values) for name, values in saved.levels.items()}
    found = {
        "New columns": [name for name in columns if saved.columns and folded(name) not in map(folded, saved.columns)],
        "Columns no longer there": [name for name in saved.columns if folded(name) not in map(folded, columns)],
    }
    for name, values in levels.items():
        found[f"New levels of {name}"] = [v for v in values if folded(name) in known and v not in known[folded(name)]]
    return [f"{what}: {listed(names, 20)}." for what, names in found.items() if names]
