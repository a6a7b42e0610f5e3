"""Sets aside a last row that adds up the others, whatever its label."""

import re

import numpy as np

from ctcore.errors import InputError
from ctcore.portfolio.factor_roles import EXPOSURE_NAME
from ctcore.portfolio.parsing import Parser, words
from ctcore.portfolio.tidying import folded

_SAMPLE = 1000


def set_aside_sums(policies: Parser, claims: Parser | None, exposure: str | None, notes: list[str]) -> None:
    for source in filter(None, (policies, claims)):
        if _ends_in_a_sum(source, exposure):
            notes.append(f"{source.table.name}: the last row adds up the others, and was set aside.")
            source.frame = source.frame.iloc[:-1]


def _ends_in_a_sum(source: Parser, exposure: str | None) -> bool:
    """Any column but exposure can add up by chance, so then the row must also lack a value that the others have."""
    frame = source.frame
    if len(frame) < 10:
        return False
    above = frame.iloc[-_SAMPLE:-1]
    gaps = (frame.iloc[-1].isna() & (above.notna().mean() > 0.95)).any()
    names = [
        n for n in frame.columns if gaps or re.search(EXPOSURE_NAME, words(n)) or folded(n) == folded(exposure or "")
    ]
    return any(_adds_up(source, name) for name in names)


def _adds_up(source: Parser, name: str) -> bool:
    if source.numeric_share(name) < 0.9:
        return False
    try:
        values = source.numbers(name)
    except InputError:
        return False  # If the column matters, its decimal mark is asked about when it is read.
    above = values.iloc[:-1]
    return bool((above > 0).sum() > 2 and np.isclose(values.iloc[-1], above.sum(), rtol=1e-2))
