"""A file's sheets as plain grids of cells, each with what it would be as a number."""

import csv
import io
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import fastexcel
import pandas as pd

from ctcore.errors import InputError
from ctcore.outside.context import FileContext
from ctcore.portfolio.sources import reading
from ctcore.portfolio.sources.formats import WORKBOOKS, delimited
from ctcore.portfolio.sources.numbers import number_readings
from ctcore.portfolio.sources.workbooks import uncalculated_cells

MOST_CELLS = 2_000_000
ERROR, UNCALCULATED = "an error value", "a formula that has never been worked out"

Readings = dict[str, float]  # by each decimal mark under which it is a number


@dataclass(frozen=True)
class GridCell:
    """One cell of a sheet."""

    text: str = ""
    readings: Readings = field(default_factory=dict)
    is_typed: bool = False  # the workbook holds it as a number
    fault: str = ""  # why its value is lost

    @property
    def is_figure(self) -> bool:
        return bool(self.readings or self.fault)


@dataclass(frozen=True)
class SheetGrid:
    """A sheet, or a text file, from its first row. Every row is as long as any other."""

    name: str
    place: str  # for messages, such as "sheet 'Age'"
    rows: list[list[GridCell]]


def readings_of(texts: Iterable[str]) -> dict[str, Readings]:
    """Return each text as a number, under each decimal mark that makes it one."""
    distinct = set(texts)
    figures = [text for text in distinct if any(map(str.isdigit, text))]
    readings: dict[str, Readings] = {text: {} for text in distinct}
    for mark, values in number_readings(pd.Series(figures, dtype="str")).items() if figures else ():
        for text, value in zip(figures, values, strict=True):
            if not math.isnan(value):
                readings[text][mark] = value
    return readings


def read_grids(path: Path, context: FileContext) -> list[SheetGrid]:
    """Return each sheet of a workbook, or the one grid of a text file."""
    reading.refuse_other_kinds(path)
    if path.suffix.lower() not in WORKBOOKS:
        return [_delimited(path, context)]
    reading.check_workbook_size(path)
    book = fastexcel.read_excel(path)
    return [_sheet(book, name, path) for name in book.sheet_names if not context.is_ignored(name)]


def _delimited(path: Path, context: FileContext) -> SheetGrid:
    text = delimited.decoded(path.name, path.read_bytes(), context.options.encoding, context.notes)
    lines = io.StringIO(text, newline="").readlines()
    # Decimal commas can look like separators, so the others win a tie.
    separator = max(";\t|,", key=lambda candidate: delimited.fields_explained(lines[:200], candidate))
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
    width = max(map(len, rows), default=0)
    _check_cells(path.name, len(rows) * width)
    cells = {text: GridCell(text, each) for text, each in readings_of(text for row in rows for text in row).items()}
    padded = [[cells[text] for text in row] + [GridCell()] * (width - len(row)) for row in rows]
    return SheetGrid(path.stem, f"file {path.name}", padded)


def _sheet(book: fastexcel.ExcelReader, name: str, path: Path) -> SheetGrid:
    place = f"sheet {name!r}"
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if not sheet.width:
        return SheetGrid(name, place, [])
    _check_cells(f"Sheet {name!r}", sheet.width * sheet.height)
    batch, errors = sheet.to_arrow_with_errors()
    texts = [[(text or "").strip() for text in column.to_pylist()] for column in batch.columns]
    # As text, a number is cut to nine decimal places.
    exact = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_arrow()
    readings = readings_of(text for column in texts for text in column)
    columns = [
        [_cell(text, number, readings[text]) for text, number in zip(column, numbers.to_pylist(), strict=True)]
        for column, numbers in zip(texts, exact.columns, strict=True)
    ]
    left = sheet.selected_columns[0].absolute_index
    faults = {error.position: ERROR for error in (errors.errors if errors else []) if "Error(" in error.detail}
    faults |= {(row, column - left): UNCALCULATED for row, column in uncalculated_cells(path, name)}
    rows = [list(row) for row in zip(*columns, strict=True)]
    for (row, column), fault in faults.items():
        if row < len(rows) and 0 <= column < len(columns):
            rows[row][column] = GridCell("#", fault=fault)
    return SheetGrid(name, place, rows)


def _cell(text: str, number: float | None, readings: Readings) -> GridCell:
    if number is not None and math.isfinite(number) and text == f"{number:.9f}".rstrip("0").rstrip("."):
        exact = text if float(text) == number else repr(number)
        return GridCell(exact, {"point": number, "comma": number}, is_typed=True)
    return GridCell(text, readings)


def _check_cells(name: str, count: int) -> None:
    if count > MOST_CELLS:
        raise InputError(f"{name} has over {MOST_CELLS:,} cells, which is too many for a tariff.")
