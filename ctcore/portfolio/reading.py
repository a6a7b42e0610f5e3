"""Finds the table in a file, and reads it without interpreting any text."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import charset_normalizer
import fastexcel
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pyreadstat

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.tidying import header_position, tidy

MOST_BYTES = 4 * 2**30
MOST_UNPACKED_BYTES = 8 * 2**30
MOST_COLUMNS = 1000
MOST_ROWS = 100_000_000
HEAD_ROWS = 100  # rows searched for the header

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", ".parquet", ".sas7bdat", ".xpt", *WORKBOOKS)
_DAMAGE = (
    pa.ArrowException,
    fastexcel.FastExcelError,
    pyreadstat.ReadstatError,
    pyreadstat.PyreadstatError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    csv.Error,
    NotImplementedError,
    UnicodeError,
)


@dataclass
class RawTable:
    """Text columns are categorical; the index is each row's number in the table, from 1."""

    name: str
    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    separator: str | None = None


def read_files(path: Path, claims_path: Path | None, mapping: Mapping) -> tuple[RawTable, RawTable | None]:
    policies = read_table(path, mapping.sheet)
    return policies, read_table(claims_path, mapping.claims_sheet, "claims_sheet") if claims_path else None


def read_table(path: Path, sheet: str | None = None, sheet_setting: str = "sheet") -> RawTable:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    _check_size(path.name, path.stat().st_size, MOST_BYTES, "")
    suffix, separator = path.suffix.lower(), None
    notes: list[str] = []
    try:
        if suffix == ".parquet":
            table = _parquet(path)
        elif suffix in WORKBOOKS:
            table = _workbook(path, sheet, sheet_setting, notes)
        elif suffix in (".sas7bdat", ".xpt"):
            table = _sas(path)
        else:
            table, separator = _delimited(path, notes)
    except _DAMAGE as error:
        raise InputError(f"{path.name} could not be read: {str(error).splitlines()[0][:200]}") from error
    _check_shape(path.name, table.num_rows, table.num_columns)
    frame = tidy(path.name, table, notes)
    del table
    pa.default_memory_pool().release_unused()
    if frame.empty:
        raise InputError(f"{path.name} has no rows of data.")
    return RawTable(path.name, frame, notes, separator)


def _check_size(name: str, size: int, most: int, state: str) -> None:
    if size > most:
        raise InputError(f"{name} is over the limit of {most / 2**30:g} GB{state}. Leave out unused columns or years.")


def _check_shape(name: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns; the limit is {MOST_COLUMNS:,}.")
    if rows > MOST_ROWS:
        raise InputError(f"{name} has {rows:,} rows; the limit is {MOST_ROWS:,}.")


def _parquet(path: Path) -> pa.Table:
    shape = pyarrow.parquet.read_metadata(path)
    _check_shape(path.name, shape.num_rows, shape.num_columns)
    unpacked = sum(shape.row_group(group).total_byte_size for group in range(shape.num_row_groups))
    _check_size(path.name, unpacked, MOST_UNPACKED_BYTES, " once unpacked")
    table = pyarrow.parquet.ParquetFile(path).read()
    return table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])


def _sas(path: Path) -> pa.Table:
    read = pyreadstat.read_xport if path.suffix.lower() == ".xpt" else pyreadstat.read_sas7bdat
    return pa.Table.from_pandas(read(str(path))[0], preserve_index=False)


def _workbook(path: Path, sheet: str | None, setting: str, notes: list[str]) -> pa.Table:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_size(path.name, sum(m.file_size for m in archive.infolist()), MOST_UNPACKED_BYTES, " once unpacked")
    book = fastexcel.read_excel(path)

    def head(name: str) -> list[list[str]]:
        cells = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string").to_arrow()
        return [[cell or "" for cell in row.values()] for row in cells.to_pylist()]

    if sheet is None:
        # Cover sheets and notes hold no table of two columns and several rows.
        tables = [n for n in book.sheet_names if sum(sum(map(bool, row)) > 1 for row in head(n)) > 5]
        if len(tables) > 1:
            raise AmbiguityError(f"Which sheet of {path.name} holds the data?", setting, {n: n for n in tables})
        sheet = (tables or book.sheet_names)[0]
    if sheet not in book.sheet_names:
        raise InputError(f"{path.name} has no sheet {sheet!r}. Its sheets are {', '.join(book.sheet_names)}.")
    rows = head(sheet)
    header = header_position(path.name, rows, notes)
    body = book.load_sheet(sheet, header_row=None, skip_rows=header + 1, schema_sample_rows=None).to_arrow()
    return pa.table(body.columns, names=rows[header])


def _unpacked(path: Path) -> bytes:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if not m.is_dir() and not Path(m.filename).name.startswith(".")]
            if len(members) != 1 or members[0].flag_bits & 1:
                raise InputError(f"{path.name} must hold exactly one CSV or TSV file, with no password.")
            _check_size(path.name, members[0].file_size, MOST_UNPACKED_BYTES, " once unpacked")
            return archive.read(members[0])
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as file:
            # Seeking unpacks without keeping anything, so an oversized file is refused in little memory.
            _check_size(path.name, file.seek(MOST_UNPACKED_BYTES + 1), MOST_UNPACKED_BYTES, " once unpacked")
        return gzip.decompress(path.read_bytes())
    return path.read_bytes()


def _delimited(path: Path, notes: list[str]) -> tuple[pa.Table, str]:
    readings = charset_normalizer.from_bytes(_unpacked(path), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    # They come likeliest first, but bytes are not valid UTF-8 by chance.
    text = str(min(readings, key=lambda reading: reading.encoding != "utf_8", default=""))
    del readings
    if not text.strip() or "\0" in text[:10_000]:
        raise InputError(f"{path.name} is empty, or is not text. The kinds of file read are {', '.join(SUFFIXES)}.")
    lines = io.StringIO(text[:2_000_000], newline="").readlines()[: 2 * HEAD_ROWS]
    separator = max(",;\t|", key=lambda candidate: _fields_explained(lines, candidate))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    header = header_position(path.name, list(rows), notes)
    names, skipped = rows[header], ends[header]
    _check_shape(path.name, 0, len(names))
    body = memoryview(text.encode())[len("".join(lines[:skipped]).encode()) :]
    del text

    # Some programs end every row but the header with a separator, or the other way about.
    widths = Counter(len(row) for row in rows[header + 1 :] if any(row))
    width = widths.most_common(1)[0][0] if widths else 0
    if not width:
        raise InputError(f"{path.name} has no rows of data.")
    if any(names[width:]) or any(any(row[len(names) :]) for row in rows[header + 1 :] if len(row) == width):
        raise InputError(f"The header of {path.name} has {len(names)} fields, but its rows have {width}.")
    ragged: list[Any] = []

    def set_aside(row: Any) -> str:
        ragged.append(row)
        return "skip" if len(ragged) < 100_000 else "error"

    columns = [str(place) for place in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=columns, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.dictionary(pa.int32(), pa.string()))),
    )
    for row in ragged:
        _explain_ragged(path.name, row, separator, skipped, table.num_rows + len(ragged), notes)
    # A stray quotation mark would otherwise swallow the rows after it into one cell.
    for column in table.columns:
        for chunk in column.chunks:
            cells = chunk.dictionary.to_pandas().loc[lambda text: text.str.contains("\n", regex=False)]
            if len(run_on := cells[cells.str.count(re.escape(separator)) >= width - 1]):
                raise InputError(f"{path.name} has a quotation mark that is not closed, at {run_on.iloc[0][:60]!r}.")
    return table.rename_columns([*names, *[""] * width][:width]), separator


def _fields_explained(lines: list[str], separator: str) -> int:
    widths = Counter(map(len, csv.reader(lines, delimiter=separator)))
    return max((width - 1) * count * count for width, count in widths.items())


def _explain_ragged(name: str, row: Any, separator: str, skipped: int, rows: int, notes: list[str]) -> None:
    """Blank lines, comments and a closing remark are no loss. Any other row of the wrong length stops the import."""
    text = row.text.strip(f"{separator} \t\x1a")
    remark = (
        row.actual_columns <= 2 and row.number > rows - 3 and re.search(r"[^\W\d]{3,}.* |total", text, re.IGNORECASE)
    )
    if text.startswith("#") or remark:
        notes.append(f"{name}: a line that is not data was set aside: {text[:80]}")
    elif re.search(r"\w", text):
        raise InputError(
            f"Near line {row.number + skipped:,}, {name} has {row.actual_columns} fields where other rows have "
            f"{row.expected_columns}: {row.text[:80]!r}. Look for a stray separator or quotation mark."
        )
