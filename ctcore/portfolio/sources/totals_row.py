"""Sets aside a last row that adds up the others, whatever its label."""

import numpy as np

from ctcore.errors import InputError
from ctcore.portfolio.sources.typed_table import TypedTable

_SAMPLE = 1000


def without_totals_row(source: TypedTable, notes: list[str], exposure: str | None = None) -> TypedTable:
    """Return the table without a last row that adds up the others.

    Any column but exposure can add up by chance, so then the row must also lack a value that the others have.
    """
    frame = source.frame
    if len(frame) < 10:
        return source
    gaps = (frame.iloc[-1].isna() & (frame.iloc[-_SAMPLE:-1].notna().mean() > 0.95)).any()
    if not any(_adds_up(source, name) for name in frame.columns if gaps or name == exposure):
        return source
    notes.append(f"{source.table.name}: the last row adds up the others, and was set aside.")
    return source.with_rows(slice(-1))


def _adds_up(source: TypedTable, name: str) -> bool:
    if source.numeric_share(name) < 0.9:
        return False
    try:
        values = source.numbers(name)
    except InputError:
        return False  # If the column matters, its decimal mark is asked about when it is read.
    above = values.iloc[:-1]
    return bool((above > 0).sum() > 2 and np.isclose(values.iloc[-1], above.sum(), rtol=1e-2))
