"""Finds the table in a file, and reads it without interpreting any text."""

import csv
import errno
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import fastexcel
import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat

from ctcore.errors import InputError
from ctcore.portfolio.mapping import ReadingOptions
from ctcore.portfolio.sources.formats import SAS_FILES, WORKBOOKS, delimited
from ctcore.portfolio.sources.formats.parquet import ParquetTable
from ctcore.portfolio.sources.raw_table import LostCells, RawTable, RawTables
from ctcore.portfolio.sources.sas import read_sas
from ctcore.portfolio.sources.tidying import HEAD_ROWS, column_title, tidy, totals_note
from ctcore.portfolio.sources.workbooks import Sheet, read_sheet

# Of a file that is read whole.
MOST_BYTES = 4 * 2**30
MOST_UNPACKED_BYTES = 8 * 2**30

MOST_COLUMNS = 1000
MOST_ROWS = 100_000_000  # the longest book that has been reviewed

# What people give in place of a table, by the bytes that such a file starts with.
_NOT_TABLES = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*|BM....\x00{4}|RIFF....WEBP": "a picture",
    rb"....ftyp(?:hei|mif1|avif)|(?:<\?xml[^>]*>\s*)?<svg": "a picture",
    rb"%PDF-": "a PDF document",
}
_DOCUMENTS = {"word/document.xml": "a Word document", "ppt/presentation.xml": "a PowerPoint presentation"}
DAMAGE = (
    OSError,
    ElementTree.ParseError,
    pa.ArrowException,
    fastexcel.FastExcelError,
    pyreadstat.ReadstatError,
    pyreadstat.PyreadstatError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    csv.Error,
    NotImplementedError,
    UnicodeError,
)


def read_files(path: Path, claims_path: Path | None, options: ReadingOptions) -> RawTables:
    """Return the table of the policy file, and of the claims file if there is one."""
    policies = read_table(path, options.sheet, encoding=options.encoding)
    claims = read_table(claims_path, options.claims_sheet, "claims_sheet", options.encoding) if claims_path else None
    return policies, claims


def read_table(
    path: Path, sheet: str | None = None, sheet_setting: str = "sheet", encoding: str | None = None
) -> RawTable:
    """Return a file's table. `encoding` is only for text that is not UTF-8, so it cannot garble a file that is."""
    suffix, separator, chosen = path.suffix.lower(), None, None
    notes: list[str] = []
    with readable(path):
        _check_size(path.name, path.stat().st_size, MOST_BYTES, "")
        if is_parquet(path):
            table = _parquet(path, notes)
        elif suffix in WORKBOOKS:
            check_workbook_size(path)
            chosen = read_sheet(path, sheet, sheet_setting, notes)
            table = chosen.table
        elif suffix in SAS_FILES:
            table = read_sas(path, encoding, notes)
        else:
            table, separator = _delimited(path, encoding, notes)
        check_shape(path.name, table.num_rows, table.num_columns)
        frame, totals = tidy(path.name, table, notes)
        notes += totals_note(path.name, totals)
    del table
    pa.default_memory_pool().release_unused()
    if frame.empty:
        raise InputError(f"{path.name} has no rows of data.")
    raw = RawTable(path.name, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), notes, separator)
    if chosen:
        raw.sheets, raw.sheet, raw.lost = chosen.names, chosen.name, _lost_cells(chosen, frame)
        for title, faults in raw.lost.items():
            notes += [f"{path.name}: column {title!r} has {lost.described}, read as blank." for lost in faults]
    return raw


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".parquet"


def is_read_whole(path: Path) -> bool:
    """Return whether a file is of a kind that cannot be read a batch at a time."""
    return path.suffix.lower() in (*WORKBOOKS, *SAS_FILES) and not path.is_dir()


def is_longer_than(path: Path, rows: int) -> bool:
    """Return whether a file can be seen to have more rows than that, without holding them."""
    if is_read_whole(path):
        return False
    with readable(path):
        if is_parquet(path):
            return ParquetTable.at(path, []).rows > rows
        lines, size = np.zeros(2, int), 0
        with delimited.unpacked(path) as file:
            while size <= MOST_UNPACKED_BYTES and (block := file.read(delimited.BLOCK)):
                lines, size = np.add(lines, [block.count(b"\n"), block.count(b"\r")]), size + len(block)
                if lines.max() > rows + HEAD_ROWS:
                    return True
    return False


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Refuse what is no table, and put into words any damage that reading it meets."""
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"There is no file {path}.")
    try:
        if path.is_file():
            refuse_other_kinds(path)
        yield
    except (PermissionError, MemoryError):
        raise
    except DAMAGE as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(
            f"{path.name} could not be read. It may be damaged, cut short, locked with a password, or not the kind of "
            "file that its name says. Save or export it again."
        ) from error


def refuse_other_kinds(path: Path) -> None:
    """Name a file that is no table at all, whatever its ending, and a workbook or Parquet file with the wrong one."""
    with path.open("rb") as file:
        start = file.read(200)
    kinds = [kind for signature, kind in _NOT_TABLES.items() if re.match(signature, start, re.DOTALL)]
    members = []
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    if kinds := kinds + [kind for member, kind in _DOCUMENTS.items() if member in members]:
        raise InputError(
            f"{path.name} is {kinds[0]}, and not a table of data. Export the rows themselves from the system or "
            "spreadsheet that holds them, as CSV or as a workbook."
        )
    suffix = path.suffix.lower()
    if "xl/workbook.xml" in members and suffix not in WORKBOOKS:
        raise InputError(f"{path.name} is an Excel workbook. Rename it to end in .xlsx.")
    if start.startswith(b"PAR1\x15") and suffix != ".parquet":
        raise InputError(f"{path.name} is a Parquet file. Rename it to end in .parquet.")


def _lost_cells(sheet: Sheet, frame: pd.DataFrame) -> dict[str, list[LostCells]]:
    """Return the lost cells among the data: a total's formula or a merged footnote is no loss."""
    by_title: dict[str, list[LostCells]] = {}
    for (place, fault), cells in sheet.lost[sheet.lost["row"].isin(frame.index)].groupby(["column", "fault"]):
        if (title := column_title(sheet.table.column_names[place], place)) in frame:
            by_title.setdefault(title, []).append(LostCells(fault, list(cells["cell"])))
    return by_title


def _check_size(name: str, size: int, most: int, state: str) -> None:
    if size > most:
        raise InputError(f"{name} is over the limit of {most / 2**30:g} GB{state}. Leave out unused columns or years.")


def check_shape(name: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns; the limit is {MOST_COLUMNS:,}.")
    if rows > MOST_ROWS:
        raise InputError(f"{name} has {rows:,} rows; the limit is {MOST_ROWS:,}.")


def _parquet(path: Path, notes: list[str]) -> pa.Table:
    table = ParquetTable.at(path, notes)
    check_shape(path.name, table.rows, len(table.schema))
    _check_size(path.name, sum(group.bytes for group in table.groups), MOST_UNPACKED_BYTES, " once unpacked")
    return table.read()


def check_workbook_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_size(path.name, sum(m.file_size for m in archive.infolist()), MOST_UNPACKED_BYTES, " once unpacked")


def _delimited(path: Path, encoding: str | None, notes: list[str]) -> tuple[pa.Table, str]:
    with delimited.unpacked(path) as file:
        # Seeking unpacks without keeping anything, so an oversized file is refused in little memory.
        size = file.seek(MOST_UNPACKED_BYTES + 1) if path.suffix.lower() in (".gz", ".zip") else 0
        _check_size(path.name, size, MOST_UNPACKED_BYTES, " once unpacked")
        file.seek(0)
        content = io.BytesIO(file.read())
    utf8 = pa.BufferOutputStream()
    for block in delimited.decoded_blocks(path.name, content, encoding, notes):
        utf8.write(block.encode())
    del content
    text = pa.BufferReader(utf8.getvalue())
    header = delimited.Header.of(path.name, text, notes)
    check_shape(path.name, 0, len(header.names))
    if not (tables := list(header.batches(path.name, text, notes))):
        raise InputError(f"{path.name} has no rows of data.")
    return pa.concat_tables(tables), header.separator
