"""Takes from a table what people add around the data: titles, blank rows, totals, stray spaces and letter case."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from ctcore.errors import InputError
from ctcore.wording import counted

_WORDS = re.compile(r"[^\W\d_]")
_TOTALS = r"(?i)^(?:grand |sub-? ?)?(?:totals?|sum):?$", r"(?i)\b(?:sub)?totals?\b"


def folded(name: str) -> str:
    """A column's name without its case, spaces and underscores, for matching."""
    return re.sub(r"[\s_]+", "", name).casefold()


def is_text(column: "pd.Series") -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def relabel(column: "pd.Series", change: Callable[["pd.Series"], "pd.Series"]) -> "pd.Series":
    """Change a text column's distinct values, merging any that become the same."""
    before = pd.Series(column.cat.categories, dtype="str")
    if (after := change(before)).equals(before):
        return column
    codes, levels = pd.factorize(after)
    values = pd.Categorical.from_codes(np.append(codes, -1)[column.cat.codes], categories=levels, validate=False)
    return pd.Series(values, index=column.index, name=column.name)


def header_position(name: str, rows: list[list[str]], notes: list[str]) -> int:
    """The first of the rows with the most distinct words: titles have fewer, and data has numbers."""
    words = [len({cell.strip() for cell in row if _WORDS.search(cell)}) for row in rows]
    if not any(words):
        raise InputError(f"{name} has no header row that names its columns.")
    # A row of text far down must not outvote a header that has a blank or numeric name.
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    data = [i for i, row in enumerate(rows) if filled[i] > max(2, max(filled) / 2) and words[i] < filled[i] and i]
    header = int(np.argmax(words[: data[0] + 1] if data else words))
    if above := [" ".join(filter(None, row)) for row in rows[:header] if any(row)]:
        notes.append(f"{name}: set aside {counted(len(above), 'line')} above the header, starting: {above[0][:80]}")
    return header


def tidy(name: str, table: pa.Table, notes: list[str]) -> pd.DataFrame:
    columns = []
    for place, (title, values) in enumerate(zip(table.column_names, table.columns, strict=True)):
        title, column = " ".join(title.split()).lstrip("_\ufeff"), _column(title, values)
        if title or column.notna().any():
            columns.append(column.rename(title or f"Column {place + 1}"))
    titles = Counter(folded(str(column.name)) for column in columns)
    if twice := [column.name for column in columns if titles[folded(str(column.name))] > 1]:
        raise InputError(f"{name} has more than one column named {twice[0]!r}. Rename one of them.")
    frame = pd.DataFrame({column.name: column for column in columns})
    filled = np.zeros(len(frame), dtype=np.int16)
    for column in columns:
        filled += column.notna().to_numpy()
    totals = _totals_rows(frame, filled)
    if totals.any():
        notes.append(f"{name}: set aside {counted(totals.sum(), 'totals row')}.")
    kept = (filled > 0) & ~totals
    frame = frame if kept.all() else frame[kept]
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def one_spelling(column: "pd.Series", known: list[str]) -> "pd.Series":
    """Merge levels that differ only in case, under a known spelling or else the commonest."""
    if not known and pd.Series(column.cat.categories, dtype="str").str.lower().is_unique:
        return column
    counts = column.value_counts(sort=False)
    ranked = pd.DataFrame({"level": counts.index.astype("str"), "count": counts.to_numpy()})
    commonest = ranked.sort_values(["count", "level"], ascending=[False, True])["level"]
    spellings = pd.concat([pd.Series(known, dtype="str"), commonest])
    chosen = spellings.set_axis(spellings.str.lower())
    chosen = chosen[~chosen.index.duplicated()]
    return relabel(column, lambda levels: levels.str.lower().map(chosen))


def _column(title: str, values: pa.ChunkedArray) -> "pd.Series":
    kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    if pa.types.is_nested(kind):
        raise InputError(f"Column {title!r} holds lists or records. Give each column one value a row.")
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        dates: pd.Series = values.cast(kind).to_pandas(date_as_object=False)
        return dates.dt.tz_localize(None).astype("datetime64[us]")
    numeric = pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_integer(kind)
    if numeric:
        numbers: pd.Series = values.cast(pa.float64(), safe=False).to_pandas()
        # Long identifiers would lose digits as floats.
        if not (pa.types.is_integer(kind) and numbers.abs().max() >= 2**53):
            return numbers
    if not pa.types.is_dictionary(values.type) or not pa.types.is_string(kind):
        values = values.cast(pa.string()).dictionary_encode()
    return relabel(values.to_pandas().cat.as_unordered(), _trimmed)


def _trimmed(levels: "pd.Series") -> "pd.Series":
    if not levels.str.contains("[^!#-~]|^$").any():
        return levels
    # Spreadsheets keep leading zeros as ="007"; a space before a quotation mark leaves the marks in the cell.
    bare = levels.str.replace("[\\s\u00a0]+", " ", regex=True).str.strip()
    bare = bare.str.replace(r'^=?"([^"]*)"$', r"\1", regex=True)
    accented = bare.str.contains("[\u0300-\u036f]")
    bare[accented] = bare[accented].str.normalize("NFC")
    return bare.mask(bare == "")


def _totals_rows(frame: pd.DataFrame, filled: np.ndarray) -> np.ndarray:
    """Rows labelled as totals that have gaps where data rows have none, or stand last under a label used once."""
    totals = np.zeros(len(frame), dtype=bool)
    if len(frame) < 3:
        return totals
    usual = np.median(filled)
    for place, (_, column) in enumerate(frame.items()):
        if is_text(column):
            levels = column.cat.categories.astype("str")
            bare, loose = (np.append(levels.str.contains(form), False)[column.cat.codes] for form in _TOTALS)
            # "Total" can be a level too, and then stands on complete rows; "Total loss" on all but the emptiest.
            alone_at_the_end = place == 0 and bare.sum() == 1 and bare[np.flatnonzero(filled)[-1]]
            totals |= bare & (alone_at_the_end or not (bare & (filled >= usual)).any())
            totals |= loose & (filled <= usual / 2)
    return totals
