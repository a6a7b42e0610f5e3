"""Gives each column its type, and each level its one spelling."""

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import MOST_LEVELS, Schema
from ctcore.portfolio.sources.derived import with_cover_flags, with_derived
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import FLAGS, factorized, folded, is_text, key_text, level_counts, one_spelling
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
            if policies.numeric_share(name, of_these_rows=True) == 1:
                numbers = policies.numbers(name)
                if not pooling.anywhere(f"long numbers in {name}", numbers.abs().max() >= 2**53):
                    return numbers
        except InputError:
            pass  # Nothing is computed from this column, so it can stay as it was written.
    column, counts = _with_levels_in_use(name, column)
    is_unpooled = pooling.is_split() and counts is None
    if is_unpooled:
        policies.table.own_levels.add(name)
    if name in schema.categorical and (is_unpooled or len(column.cat.categories) > MOST_LEVELS):
        count = f"over {pooling.MOST_POOLED_LEVELS:,}" if is_unpooled else f"{len(column.cat.categories):,}"
        raise InputError(f"Factor {name!r} has {count} levels; the limit is {MOST_LEVELS:,}. Group them first.")
    known = {folded(title): levels for title, levels in schema.levels.items()}.get(folded(name), [])
    merged = one_spelling(column, known, counts)
    lost = len(column.cat.categories) - len(merged.cat.categories)
    if is_unpooled:
        lost = pooling.total(f"spellings in {name}", lost)
    if lost:
        notes.append(f"{name}: merged {counted(lost, 'spelling')} with another spelling of the same level.")
    return merged


def _with_levels_in_use(name: str, column: "pd.Series") -> tuple["pd.Series", np.ndarray | None]:
    """Return a column as text. A partition's has the whole book's levels, with their counts, if those are few."""
    if pooling.is_split():
        if is_text(column):
            codes, values = column.cat.codes.to_numpy(np.intp), column.cat.categories
            tally = pd.DataFrame({"rows": level_counts(column), "first": 0}, values)
        else:
            codes, values = factorized(column)
            first = column.index[np.diff(np.maximum.accumulate(codes), prepend=-1) > 0]  # codes come in that order
            tally = pd.DataFrame({"rows": np.bincount(codes + 1, minlength=1)[1:], "first": first}, values)
        if (book := pooling.levels(f"levels of {name}", tally)) is not None:
            # In a pass that is not the last, the book's may lack some of this partition's.
            book = pd.concat([book[book["rows"] > 0].sort_values("first", kind="stable"), tally[tally["rows"] > 0]])
            book = book[~book.index.duplicated()]
            names = pd.Series(book.index)
            levels = (pd.Series(pd.Categorical(names, book.index)) if is_text(column) else key_text(names)).array
            places = np.append(book.index.get_indexer(values), -1)[codes]
            counts = np.bincount(levels.codes, book["rows"], len(levels.categories))
            return pd.Series(levels.take(places, allow_fill=True), column.index, name=column.name), counts
    if not is_text(column):
        return key_text(column), None
    return column if level_counts(column).all() else column.cat.remove_unused_categories(), None


def refuse_unreadable(source: TypedTable, name: str, used: np.ndarray, remedy: str) -> None:
    """Stop if a column holds anything but a number or a blank on any of the `used` rows."""
    source.refuse_lost_cells(name)
    refuse(source, name, source.numbers(name).isna() & ~source.blank(name) & used, "is not a number", remedy)


def refuse(source: TypedTable, name: str, bad: "pd.Series", fault: str, remedy: str) -> None:
    """Stop if any row is `bad`, naming the column, the first such row and its value."""
    count, row, value = pooling.faults(f"{name} {fault}", bad, source.column(name) if bad.any() else None)
    if count:
        source.refuse_lost_cells(name)
        example = "" if pd.isna(value) else f" ({value})"
        raise InputError(
            f"Column {name!r} {fault} in {counted(count, 'row')}, first in row {source.row_name(row)}{example}. "
            f"{remedy}."
        )
