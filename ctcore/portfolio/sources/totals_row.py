"""Sets aside a last row that adds up the others, whatever its label."""

import numpy as np

from ctcore.errors import InputError
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.typed_table import TypedTable

_SAMPLE = 1000


def without_totals_row(source: TypedTable, notes: list[str], exposure: str | None = None) -> TypedTable:
    """Return the table without a last row that adds up the others.

    Any column but exposure can add up by chance, so then the row must also lack a value that the others have.
    """
    frame = source.frame
    last = pooling.greatest("last row", frame.index.max())
    # Numbered backwards, the last rows come first.
    filled = frame.iloc[: -_SAMPLE - 1 : -1].notna()
    filled = pooling.first_rows("last rows", filled.set_axis(-filled.index), _SAMPLE)
    if len(filled) < 10:
        return source
    gaps = (~filled.iloc[0] & (filled.iloc[1:].mean() > 0.95)).any()
    if not any(_adds_up(source, name) for name in frame.columns if gaps or name == exposure):
        return source
    notes.append(f"{source.table.name}: the last row adds up the others, and was set aside.")
    return source.with_rows(slice(-1)) if last in frame.index[-1:] else source


def _adds_up(source: TypedTable, name: str) -> bool:
    if source.numeric_share(name) < 0.9:
        return False
    try:
        values = source.numbers(name)
    except InputError:
        return False  # If the column matters, its decimal mark is asked about when it is read.
    last = pooling.greatest(f"last of {name}", (values.index[-1], values.iloc[-1]) if len(values) else (0, np.nan))[1]
    positive, total = pooling.total(f"sum of {name}", ((values > 0).sum(), values.sum()))
    return bool(positive - (last > 0) > 2 and np.isclose(last, total - last, rtol=1e-2))
