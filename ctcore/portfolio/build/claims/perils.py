"""The names of perils: as a claims file gives them, and as a user refers to them."""

import pandas as pd

from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import folded, is_text, key_text, one_spelling

MOST_PERILS = 30  # a column with more values is a description, which may name people
NOT_GIVEN = "Not given"


def read_perils(claims: TypedTable, name: str, known: list[str]) -> "pd.Series":
    """Return a column of perils, each in one spelling: a `known` one if there is one."""
    column = claims.column(name)
    return one_spelling(column, known, claims.level_counts(name)) if is_text(column) else key_text(column)


def place_of(name: str, names: list[str]) -> int | None:
    """Return where a name stands among others, whatever its case and spaces."""
    return next((place for place, known in enumerate(names) if folded(known) == folded(name)), None)
