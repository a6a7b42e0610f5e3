"""Matches columns of premium to perils, and says what premium is left with no peril."""

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.amounts import added_up
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import words

SHORTEST = 3  # letters, of an abbreviation


def match_premiums(
    policies: TypedTable, perils: list[str], parts: dict[str, str], total: str | None, taxes: list[str]
) -> list[str]:
    """Return PERIL=COLUMN for each column that is a peril's premium, or a piece of it.

    `parts` gives each column's heading without the words for premium. One that names a peril in full or by its
    initials is taken at its word. One that only begins as a peril does, or is one of several for a peril, might be
    last year's premium or a gross one, so it is taken only if the parts add up to the `total`, perhaps with one of
    the columns of `taxes`.
    """
    named = {
        column: [p for p in perils if heading.replace(" ", "") in _spellings(p)] for column, heading in parts.items()
    }
    sums = [list(parts), *([*parts, tax] for tax in taxes)]
    additive = bool(total and any(add_up_to(policies, columns, total) for columns in sums))
    if additive:
        named = {c: exact or [p for p in perils if _begins_alike(parts[c], p)] for c, exact in named.items()}
    matches = []
    for peril in perils:
        columns = [column for column, its_perils in named.items() if its_perils == [peril]]
        if additive or len(columns) == 1:
            matches += [f"{peril}={column}" for column in columns]
    return matches


def add_up_to(policies: TypedTable, parts: list[str], total: str) -> bool:
    """Return whether some columns add up to another on nearly every row, but for rounding."""
    try:
        whole = policies.numbers(total)
        gap: pd.Series = whole - added_up(policies, parts).fillna(0)
    except InputError:
        return False
    return bool(parts) and pooling.share("adding up", (gap.abs() <= 0.05 + 0.005 * whole.abs())[whole.notna()]) > 0.99


def _spellings(peril: str) -> set[str]:
    parts = words(peril).split()
    return {"".join(parts), *(["".join(part[0] for part in parts)] if len(parts) > 1 else [])}


def _begins_alike(heading: str, peril: str) -> bool:
    """Return whether a heading starts with a peril's name, as "fire 2" does, or with an abbreviation of it."""
    first, *others = heading.split() or [""]
    whole = "".join([first, *others])
    return any(
        (len(name) >= SHORTEST and whole.startswith(name))
        or name == first
        or (len(first) >= SHORTEST and name.startswith(first))
        for name in _spellings(peril)
    )
