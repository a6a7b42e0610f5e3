"""Finds the table in a file, and reads it without interpreting any text."""

import codecs
import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import fastexcel
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pyreadstat

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.mapping import ReadingOptions
from ctcore.portfolio.sources.raw_table import LostCells, RawTable, RawTables
from ctcore.portfolio.sources.sas import read_sas
from ctcore.portfolio.sources.tidying import HEAD_ROWS, column_title, header_position, tidy
from ctcore.portfolio.sources.workbooks import Sheet, read_sheet
from ctcore.wording import counted

MOST_BYTES = 4 * 2**30
MOST_UNPACKED_BYTES = 8 * 2**30
MOST_COLUMNS = 1000
MOST_ROWS = 100_000_000

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", ".parquet", ".sas7bdat", ".xpt", *WORKBOOKS)
ENCODINGS = {
    "cp1252": "Western European, as Excel saves in the UK",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1254": "Turkish",
    "cp1253": "Greek",
    "cp1251": "Cyrillic",
    "utf-8": "UTF-8 with some damaged characters",
}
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
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    _check_size(path.name, path.stat().st_size, MOST_BYTES, "")
    suffix, separator, chosen = path.suffix.lower(), None, None
    notes: list[str] = []
    try:
        refuse_other_kinds(path)
        if suffix == ".parquet":
            table = _parquet(path)
        elif suffix in WORKBOOKS:
            check_workbook_size(path)
            chosen = read_sheet(path, sheet, sheet_setting, notes)
            table = chosen.table
        elif suffix in (".sas7bdat", ".xpt"):
            table = read_sas(path, encoding, notes)
        else:
            table, separator = _delimited(path, encoding, notes)
        _check_shape(path.name, table.num_rows, table.num_columns)
        frame = tidy(path.name, table, notes)
    except (PermissionError, MemoryError):
        raise
    except DAMAGE as error:
        raise InputError(
            f"{path.name} could not be read. It may be damaged, cut short, locked with a password, or not the kind of "
            "file that its name says. Save or export it again."
        ) from error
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
    # Spark's timestamps would otherwise be read in nanoseconds, which cannot reach the year 9999.
    table = pyarrow.parquet.ParquetFile(path, coerce_int96_timestamp_unit="us").read()
    return table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])


def check_workbook_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_size(path.name, sum(m.file_size for m in archive.infolist()), MOST_UNPACKED_BYTES, " once unpacked")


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


def decoded(name: str, content: bytes, encoding: str | None, notes: list[str]) -> str:
    marked = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not content.strip() or (not marked and b"\0" in content[:10_000].partition(b"\n")[0]):
        raise InputError(f"{name} is empty, or is not text. The kinds of file read are {', '.join(SUFFIXES)}.")
    try:
        return content.decode("utf-16" if marked else "utf-8-sig")
    except UnicodeDecodeError as error:
        if marked:
            raise
        if not encoding and _only_signs_of_money(content):
            return content.decode("cp1252")
        if not encoding:
            raise _which_encoding(name, error.object, error.start) from error
    try:
        text = content.decode(encoding, "replace").removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"There is no encoding {encoding!r}. The usual ones are {', '.join(ENCODINGS)}.") from error
    if (first := text.find("\ufffd")) >= 0:
        count, line = counted(text.count("\ufffd"), "character"), text.count("\n", 0, first) + 1
        notes.append(f"{name}: {count} could not be read as {encoding}, first on line {line:,}. Each shows as \ufffd.")
    return text


def _only_signs_of_money(content: bytes) -> bool:
    """Return whether each byte beyond ASCII is a £ or € as Excel saves it: beside no letter."""
    if not content.translate(None, b"\xa3\x80").isascii():
        return False
    return not re.search(rb"[A-Za-z][\xa3\x80]|[\xa3\x80][A-Za-z\xa3\x80]", content)


def _which_encoding(name: str, content: bytes, place: int) -> AmbiguityError:
    """Ask which encoding is meant. The same bytes are good text in many, so only a person can tell."""
    field = rb'[^,;|"\t\r\n]{0,20}'
    before, after = (
        re.findall(field, content[max(0, place - 20) : place][::-1]),
        re.findall(field, content[place : place + 20]),
    )
    cell, line = before[0][::-1] + after[0], content.count(b"\n", 0, place) + 1
    readings = {encoding: cell.decode(encoding, "replace").strip() for encoding in ENCODINGS}
    return AmbiguityError(
        Question(
            "encoding",
            f"Line {line:,} of {name} is not UTF-8 text. It has {readings['cp1252']!r} if the file is Western European "
            f"(cp1252, as Excel saves in the UK), or {readings['cp1250']!r} if Central European (cp1250). If the "
            "rest of the file is UTF-8, that line is damaged. Which is it?",
            {encoding: f"{words}: {readings[encoding]}" for encoding, words in ENCODINGS.items()},
        )
    )


def _delimited(path: Path, encoding: str | None, notes: list[str]) -> tuple[pa.Table, str]:
    text = decoded(path.name, _unpacked(path), encoding, notes)
    if not text:
        raise InputError(f"{path.name} is empty.")
    lines = io.StringIO(text[:2_000_000], newline="").readlines()[: 2 * HEAD_ROWS]
    separator = max(",;\t|", key=lambda candidate: fields_explained(lines, candidate))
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


def fields_explained(lines: list[str], separator: str) -> int:
    widths = Counter(map(len, csv.reader(lines, delimiter=separator)))
    return max((width - 1) * count * count for width, count in widths.items())


def _explain_ragged(name: str, row: Any, separator: str, skipped: int, rows: int, notes: list[str]) -> None:
    """Refuse a row of the wrong length, unless it is a blank line, a comment or a closing remark."""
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
