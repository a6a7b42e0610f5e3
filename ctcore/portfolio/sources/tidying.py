"""Takes from a table what people add around the data: titles, blank rows, totals, stray spaces and letter case."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa

from ctcore.errors import InputError
from ctcore.portfolio.sources.arrow_types import plain_column
from ctcore.portfolio.spelling import folded, is_text, relabel
from ctcore.wording import counted

HEAD_ROWS = 100  # rows searched for the header

_WORDS = re.compile(r"[^\W\d_]")
_TOTAL = (
    r"(?:sub-? ?|sous-)?(?:total(?:s|es?|i|t)?|totaal|totaux|(?:gesamt|zwischen)?summe|gesamt|insgesamt|razem|ogółem)"
)
_MENTIONS_A_TOTAL = rf"(?i)\b(?:{_TOTAL}|sum|suma|somme)\b"
# "Total", "Grand total:", "Total (4,000 policies)" or "Total for 2024", but not "Total loss".
_NAMES_A_TOTAL = (
    rf"(?i)^\W*(?:grand |overall )?(?:{_TOTAL}|sum|suma|somme)(?: g[eé]n[eé]rale?)?"
    r"(?:\W*| ?[(:=].*| [-\d].*| (?:of|for|all) .*)$"
)


def header_position(name: str, rows: list[list[str]], notes: list[str]) -> int:
    """Find the header: the first row with the most distinct words. Titles have fewer, and data has numbers."""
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


def tidy(
    name: str, table: pa.Table, notes: list[str], *, is_first: bool = True, is_last: bool = True
) -> tuple[pd.DataFrame, int]:
    """Return the rows of data, each labelled with its place in the table, and how many rows of totals were left out.

    The table may be one chunk of a file. It then keeps any blank column with no heading, which others may fill.
    """
    columns = []
    for place, (title, values) in enumerate(zip(table.column_names, table.columns, strict=True)):
        column = plain_column(title, values)
        column = relabel(column, _trimmed) if is_text(column) else column
        if is_titled(title) or not (is_first and is_last) or column.notna().any():
            columns.append(column.rename(column_title(title, place)))
    titles = Counter(folded(str(column.name)) for column in columns)
    if twice := [column.name for column in columns if titles[folded(str(column.name))] > 1]:
        raise InputError(f"{name} has more than one column named {twice[0]!r}. Rename one of them.")
    frame = pd.DataFrame({column.name: column for column in columns})
    filled = np.zeros(len(frame), dtype=np.int16)
    for column in columns:
        filled += column.notna().to_numpy()
    remarks = (_units_row(frame) if is_first else {}) | (_closing_remarks(frame, filled) if is_last else {})
    for row, remark in remarks.items():
        notes.append(f"{name}: a line that is not data was set aside: {remark[:80]}")
        filled[row] = 0
    totals = _totals_rows(frame, filled, is_last)
    kept = (filled > 0) & ~totals
    if not kept.all():
        frame = pd.DataFrame({n: c.cat.remove_unused_categories() if is_text(c) else c for n, c in frame[kept].items()})
    return frame, int(totals.sum())


def totals_note(name: str, rows: int) -> list[str]:
    return [f"{name}: set aside {counted(rows, 'totals row')}."] if rows else []


def is_titled(written: str) -> bool:
    return bool(_bare(written))


def column_title(written: str, place: int) -> str:
    return _bare(written) or f"Column {place + 1}"


def _bare(title: str) -> str:
    return " ".join(title.split()).lstrip("_\ufeff")


def _trimmed(levels: "pd.Series") -> "pd.Series":
    if not levels.str.contains("[^!#-~]|^$").any():
        return levels
    # Spreadsheets keep leading zeros as ="007"; a space before a quotation mark leaves the marks in the cell.
    bare = levels.str.rstrip("\0").str.replace("[\\s\u00a0]+", " ", regex=True).str.strip()
    bare = bare.str.replace(r'^=?"([^"]*)"$', r"\1", regex=True)
    accented = bare.str.contains("[\u0300-\u036f]")
    bare[accented] = bare[accented].str.normalize("NFC")
    return bare.mask(bare == "")


def _units_row(frame: pd.DataFrame) -> dict[int, str]:
    """A first row that has only dashes or words, such as "(years)", over columns that go on in figures."""
    head = frame.head(HEAD_ROWS).astype("str")
    first = head.iloc[0].dropna() if len(head) > 5 else []
    figures = [head[name][1:].dropna().str.fullmatch(r"[\d\W]*\d[\d\W]*").mean() == 1 for name in dict(first)]
    if not figures or np.mean(figures) <= 0.5 or any(re.search(r"\d|^(?i:n/?a|nan|null|none|[.?])$", c) for c in first):
        return {}
    return {0: " ".join(first)}


def _closing_remarks(frame: pd.DataFrame, filled: np.ndarray) -> dict[int, str]:
    """Rows under the table that hold only some words in their first cell, such as "Source: policy system"."""
    remarks: dict[int, str] = {}
    if len(frame) and np.median(filled) >= 3:
        for row in np.flatnonzero(filled)[:-11:-1]:
            cell = frame.iloc[row, 0]
            if filled[row] > 1 or not (isinstance(cell, str) and re.search(r"[^\W\d]{3,}\W* .*[^\W\d]|:|^#", cell)):
                break
            remarks[int(row)] = cell
    return remarks


def _totals_rows(frame: pd.DataFrame, filled: np.ndarray, is_last: bool) -> np.ndarray:
    """Rows labelled as totals that have gaps where data rows have none, or stand last under a label used once."""
    totals = np.zeros(len(frame), dtype=bool)
    if len(frame) < 3 or not filled.any():
        return totals
    usual, last = np.median(filled[filled > 0]), np.flatnonzero(filled)[-1]
    for place, (_, column) in enumerate(frame.items()):
        if not is_text(column):
            continue
        labels = pd.Series(column.cat.categories, dtype="str").loc[lambda text: text.str.contains(_MENTIONS_A_TOTAL)]
        if labels.empty:
            continue
        codes = column.cat.codes.to_numpy()
        mentioned = np.isin(codes, labels.index)
        named = np.isin(codes, labels.index[labels.str.contains(_NAMES_A_TOTAL)])
        others = frame.notna()[(filled > 0) & ~mentioned]
        gaps = frame.loc[:, others.mean() > 0.99].isna().sum(axis=1).to_numpy()
        # "Total" can be a level too, and then stands on complete rows; "Total loss" on all but the emptiest.
        a_level = np.isin(codes, codes[mentioned & (gaps == 0) & (filled >= usual)])
        leading = frame.iloc[:, :place].isna().all(axis=1).to_numpy()
        totals |= named & ~a_level
        totals |= mentioned & ((filled <= usual / 2) | (leading & ~a_level & (gaps >= 2)))
        totals[last] |= (
            is_last
            and leading[last]
            and (codes == codes[last]).sum() == 1
            and (named[last] or (mentioned[last] and gaps[last] > 0))
        )
    return totals
