"""A workbook's table, and the cells of it that look filled on screen but hold no value."""

import logging
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import fastexcel
import numpy as np
import pandas as pd
import pyarrow as pa
from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.sources.raw_table import ERROR, MERGED, UNCALCULATED, LostCells
from ctcore.portfolio.sources.tidying import HEAD_ROWS, header_position

_FORMULA = re.compile(
    rb"<(?:\w+:)?c ([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</(?:\w+:)?f>)\s*(?:<(?:\w+:)?v\b[^>]*>([^<\s]*))?"
)
_MERGE = re.compile(rb'mergeCell ref="([A-Z]+\d+):([A-Z]+\d+)"')

# It warns of each empty column in its own words.
logging.getLogger("fastexcel").setLevel(logging.ERROR)

Cell = tuple[int, int]  # row and column of the sheet, from 0


@dataclass(frozen=True)
class Sheet:
    """The table on one sheet of a workbook."""

    name: str
    names: list[str]  # of all the workbook's sheets
    table: pa.Table
    lost: pd.DataFrame  # cells with no value: their `row` and `column` in the table, `cell` in the sheet, and `fault`


def read_sheet(path: Path, name: str | None, setting: str, notes: list[str]) -> Sheet:
    """Read the named sheet, or else the only one with a table. If several have one, ask for the `setting`."""
    book = fastexcel.read_excel(path)
    name = name or _only_table(book, path.name, setting)
    if name not in book.sheet_names:
        raise InputError(f"{path.name} has no sheet {name!r}. Its sheets are {', '.join(book.sheet_names)}.")
    whole = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    text, errors = whole.to_arrow_with_errors()
    rows = _as_rows(text.slice(0, HEAD_ROWS))
    header = header_position(path.name, rows, notes)
    left = whole.selected_columns[0].absolute_index
    faults = {
        (error.position[0], error.position[1] + left): ERROR
        for error in (errors.errors if errors else [])
        if "Error(" in error.detail
    }
    # A column's type cannot be worked out across an error such as #NAME?.
    as_text: fastexcel.DTypeMap = {text.column_names[column - left]: "string" for _, column in faults}
    body = book.load_sheet(name, header_row=None, skip_rows=header + 1, schema_sample_rows=None, dtypes=as_text)
    table = pa.table(body.to_arrow().columns, names=rows[header])

    if path.suffix.lower() in (".xlsx", ".xlsm") and zipfile.is_zipfile(path):
        markup, never_calculated = _markup(path, name)
        faults |= dict.fromkeys(_uncalculated(markup, never_calculated), UNCALCULATED)
        faults |= dict.fromkeys(_merged(markup, text, left, header + 1), MERGED)
    lost = [
        (row - header - 1, column - left, xl_rowcol_to_cell(row, column), fault)
        for (row, column), fault in sorted(faults.items())
        if row > header and 0 <= column - left < table.num_columns
    ]
    cells = pd.DataFrame(lost, columns=["row", "column", "cell", "fault"])
    for place, uncalculated in cells[cells["fault"] == UNCALCULATED].groupby("column"):
        stand_ins = np.isin(np.arange(table.num_rows), uncalculated["row"])
        values = table.column(place).take(pa.array(np.arange(table.num_rows), mask=stand_ins))
        if values.null_count == len(values) and len(uncalculated) > 1:
            # With no value at all, nothing shows what the column is or whether it is needed.
            raise LostCells(UNCALCULATED, list(uncalculated["cell"])).refusal(rows[header][place], path.name)
        table = table.set_column(place, rows[header][place], values)
    return Sheet(name, book.sheet_names, table, cells)


def _only_table(book: fastexcel.ExcelReader, file: str, setting: str) -> str:
    def holds_a_table(name: str) -> bool:
        """Cover sheets and notes hold no table of two columns and several rows."""
        head = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string").to_arrow()
        return sum(sum(map(bool, row)) > 1 for row in _as_rows(head)) > 5

    tables = list(filter(holds_a_table, book.sheet_names)) if len(book.sheet_names) > 1 else []
    if len(tables) > 1:
        raise AmbiguityError(
            Question(setting, f"Which sheet of {file} holds the data?", {name: name for name in tables})
        )
    return (tables or book.sheet_names)[0]


def _as_rows(cells: pa.RecordBatch) -> list[list[str]]:
    return [[cell or "" for cell in row.values()] for row in cells.to_pylist()]


def _markup(path: Path, name: str) -> tuple[bytes, bool]:
    """The sheet as it is stored, and whether the program that wrote it left its formulas for Excel to work out.

    The fast reader shows neither merges nor formulas, and one that does takes minutes over a large sheet.
    """
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        sheet = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        markup = archive.read(str(PurePosixPath("/xl", target))[1:])
    return markup, book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None


def _uncalculated(markup: bytes, never_calculated: bool) -> list[Cell]:
    formulas = _FORMULA.findall(markup) if re.search(rb"[<:]f[ >]", markup) else []
    # Some programs store 0 for every formula, and others nothing. A formula whose result is empty text is typed.
    if not (never_calculated and {value for _, value in formulas} == {b"0"}):
        formulas = [(about, value) for about, value in formulas if not value and b't="str"' not in about]
    places = (re.search(rb'\br="([A-Z]+\d+)"', about) for about, _ in formulas)
    return [xl_cell_to_rowcol(place[1].decode()) for place in places if place]


def _merged(markup: bytes, text: pa.RecordBatch, left: int, first_row: int) -> list[Cell]:
    """The cells that a merged value is shown across, but is not stored in."""

    def filled(row: int, column: int) -> bool:
        return bool(row < text.num_rows and 0 <= column - left < text.num_columns and text[column - left][row].is_valid)

    cells = []
    for start, end in _MERGE.findall(markup):
        (top, first), (bottom, last) = xl_cell_to_rowcol(start.decode()), xl_cell_to_rowcol(end.decode())
        if top >= first_row and filled(top, first):
            rows = range(top, min(bottom + 1, text.num_rows))
            columns = range(first, min(last + 1, left + text.num_columns))
            cells += [(row, column) for row in rows for column in columns if not filled(row, column)]
    return cells


def uncalculated_cells(path: Path, name: str) -> list[Cell]:
    """Return the cells of a sheet whose formulas have never been worked out."""
    return _uncalculated(*_markup(path, name)) if path.suffix.lower() in (".xlsx", ".xlsm") else []
