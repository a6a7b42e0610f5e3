"""Shows what two files that join badly hold, as it was read, so that the user can see why."""

from typing import Any

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.build.claims.claim_rows import ClaimRows, is_dated_key
from ctcore.portfolio.build.ledger import Mask
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import is_text, key_text
from ctcore.wording import day, listed

FEW = 3


def join_examples(policies: TypedTable, claims: ClaimRows, schema: Schema, unmatched: Mask, *, masked: bool) -> str:
    """Return a few keys and the span of the dates, of the policy file and of the `unmatched` claims.

    Text that is to be stored and printed in papers is `masked`: it shows the form of the keys, and nobody's number.
    """
    file = schema.claims_file
    assert file
    dated = [
        (ours, theirs) for ours, theirs in file.keys if is_dated_key(policies, ours, schema) or ours == schema.time
    ]
    plain = [pair for pair in file.keys if pair not in dated]
    our_dates = [schema.cover.start or schema.time, schema.cover.end] if file.loss_date else []
    ours = _described(policies, [name for name, _ in plain], [*(name for name, _ in dated), *our_dates], masked)
    theirs = _described(
        claims.table.with_rows(unmatched),
        [name for _, name in plain],
        [*(name for _, name in dated), file.loss_date],
        masked,
    )
    return f"As read, {policies.table.name} has {ours}. The unmatched rows of {claims.table.table.name} have {theirs}."


def _described(table: TypedTable, keys: list[str], dates: list[str | None], masked: bool) -> str:
    parts = [_keys(table, name, masked) for name in keys]
    return "; ".join([*parts, *(_span(table, name) for name in dict.fromkeys(dates) if name)])


def _keys(table: TypedTable, name: str, masked: bool) -> str:
    column = table.column(name).dropna().head(1_000)
    values = (column if is_text(column) else key_text(column)).astype("str").str[:40]
    values = pooling.first_rows(f"examples of {name}", values, 1_000)
    if values.empty:
        return f"a blank {name}"
    if masked:
        forms = values.str.replace(r"[^\W\d_]", "A", regex=True).str.replace(r"\d", "9", regex=True)
        return f"{name} in the form {' or '.join(map(repr, forms.value_counts().index[:2]))}"
    return f"{name} such as {listed(map(repr, values.unique()[:FEW]))}"


def _span(table: TypedTable, name: str) -> str:
    try:
        numbers = pd.Series() if table.looks_like_dates(name) else table.numbers(name).dropna()
        low, high = _ends(numbers)
        if high < 3_000:
            return f"{name} from {low:g} to {high:g}"
        low, high = _ends(table.dates(name))
    except InputError:
        low = high = None
    if pd.isna(low):
        return f"no date in {_keys(table, name, masked=False).removeprefix('a blank ')}"
    return f"{name} from {day(low)} to {day(high)}"


def _ends(values: "pd.Series") -> tuple[Any, Any]:
    return pooling.least("example's start", values.min()), pooling.greatest("example's end", values.max())
