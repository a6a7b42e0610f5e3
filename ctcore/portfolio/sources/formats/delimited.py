"""Text with a separator between its fields: its encoding, its header and its rows."""

import codecs
import csv
import gzip
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.sources.formats import SUFFIXES
from ctcore.portfolio.sources.tidying import HEAD_ROWS, header_position
from ctcore.wording import counted

ENCODINGS = {
    "cp1252": "Western European, as Excel saves in the UK",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1254": "Turkish",
    "cp1253": "Greek",
    "cp1251": "Cyrillic",
    "utf-8": "UTF-8 with some damaged characters",
}
BLOCK = 2**22  # bytes
_HEAD = 2_000_000  # characters, among which the header is sought


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Open a file of text, or the one that a zip or gzip file holds."""
    if path.suffix.lower() != ".zip":
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(IO[bytes], file)
        return
    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.infolist() if not m.is_dir() and not Path(m.filename).name.startswith(".")]
        if len(members) != 1 or members[0].flag_bits & 1:
            raise InputError(f"{path.name} must hold exactly one CSV or TSV file, with no password.")
        with archive.open(members[0]) as member:
            yield member


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Yield a file from its start. Each block ends with a line, or at least with a whole character of UTF-8."""
    file.seek(0)
    while block := file.read(BLOCK) + file.readline(BLOCK):
        for _ in range(BLOCK // 1000):
            if block[-1] < 0x80 or not (more := file.read(1)):
                break
            block += more
        yield block


def decoded(name: str, content: bytes, encoding: str | None, notes: list[str]) -> str:
    """Return a small file's text whole."""
    return "".join(decoded_blocks(name, io.BytesIO(content), encoding, notes))


def decoded_blocks(name: str, file: IO[bytes], encoding: str | None, notes: list[str]) -> Iterator[str]:
    """Yield a file's text. `encoding` is only for a file that is not UTF-8 throughout."""
    codec, errors = _codec(name, file, encoding)
    lines, first, unread = 1, 0, 0
    for number, text in enumerate(codecs.iterdecode(blocks(file), codec, errors)):
        if errors == "replace":
            if not unread and (place := text.find("\ufffd")) >= 0:
                first = lines + text.count("\n", 0, place)
            lines, unread = lines + text.count("\n"), unread + text.count("\ufffd")
        yield text if number or errors == "strict" else text.removeprefix("\ufeff")
    if unread:
        count = counted(unread, "character")
        notes.append(f"{name}: {count} could not be read as {codec}, first on line {first:,}. Each shows as \ufffd.")


def _codec(name: str, file: IO[bytes], encoding: str | None) -> tuple[str, str]:
    """Return the encoding in which to read a file, and what to do with bytes that it cannot read."""
    start = next(blocks(file), b"")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16", "strict"
    if not start.strip() or b"\0" in start[:10_000].partition(b"\n")[0]:
        raise InputError(f"{name} is empty, or is not text. The kinds of file read are {', '.join(SUFFIXES)}.")
    lines = 0
    for block in blocks(file):
        try:
            if not block.isascii():
                block.decode()
        except UnicodeDecodeError as error:
            if encoding:
                break
            if all(map(_only_signs_of_money, blocks(file))):
                return "cp1252", "strict"
            raise _which_encoding(name, block, error.start, lines) from error
        lines += block.count(b"\n")
    else:
        return "utf-8-sig", "strict"
    try:
        start[:1].decode(encoding, "replace")
    except LookupError as error:
        raise InputError(f"There is no encoding {encoding!r}. The usual ones are {', '.join(ENCODINGS)}.") from error
    return encoding, "replace"


def _only_signs_of_money(content: bytes) -> bool:
    """Return whether each byte beyond ASCII is a £ or € as Excel saves it: beside no letter."""
    if not content.translate(None, b"\xa3\x80").isascii():
        return False
    return not re.search(rb"[A-Za-z][\xa3\x80]|[\xa3\x80][A-Za-z\xa3\x80]", content)


def _which_encoding(name: str, content: bytes, place: int, lines_before: int) -> AmbiguityError:
    """Ask which encoding is meant. The same bytes are good text in many, so only a person can tell."""
    field = rb'[^,;|"\t\r\n]{0,20}'
    before = re.findall(field, content[max(0, place - 20) : place][::-1])[0][::-1]
    cell = before + re.findall(field, content[place : place + 20])[0]
    line = lines_before + content.count(b"\n", 0, place) + 1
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


@dataclass(frozen=True)
class Header:
    """What the first lines of a file show."""

    separator: str
    names: list[str]  # one for each field of a row
    lines: int  # before the first row
    size: int  # of those lines, in bytes

    @classmethod
    def of(cls, name: str, text: pa.NativeFile, notes: list[str]) -> "Header":
        """Find the header of some UTF-8 text."""
        if not (head := text.read_at(min(4 * _HEAD, text.size()), 0).decode(errors="ignore")[:_HEAD]):
            raise InputError(f"{name} is empty.")
        lines = io.StringIO(head, newline="").readlines()[: 2 * HEAD_ROWS]
        separator = max(",;\t|", key=lambda candidate: fields_explained(lines, candidate))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
        header = header_position(name, list(rows), notes)
        names, skipped = rows[header], ends[header]

        # Some programs end every row but the header with a separator, or the other way about.
        widths = Counter(len(row) for row in rows[header + 1 :] if any(row))
        width = widths.most_common(1)[0][0] if widths else 0
        if not width:
            raise InputError(f"{name} has no rows of data.")
        if any(names[width:]) or any(any(row[len(names) :]) for row in rows[header + 1 :] if len(row) == width):
            raise InputError(f"The header of {name} has {len(names)} fields, but its rows have {width}.")
        return cls(separator, [*names, *[""] * width][:width], skipped, len("".join(lines[:skipped]).encode()))

    def batches(self, name: str, text: pa.NativeFile, notes: list[str]) -> Iterator[pa.Table]:
        """Yield the rows under it, with every field as text."""
        ragged: list[Any] = []

        def set_aside(row: Any) -> str:
            ragged.append(row)
            return "skip" if len(ragged) < 100_000 else "error"

        columns, rows, run_on = [str(place) for place in range(len(self.names))], 0, None
        text.seek(self.size)
        with pyarrow.csv.open_csv(
            text,
            pyarrow.csv.ReadOptions(column_names=columns, use_threads=False, block_size=BLOCK),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True, invalid_row_handler=set_aside),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.dictionary(pa.int32(), pa.string()))),
        ) as reader:
            for batch in reader:
                rows, run_on = rows + batch.num_rows, run_on or self._run_on(batch)
                yield pa.Table.from_batches([batch]).rename_columns(self.names)
        for row in ragged:
            _explain_ragged(name, row, self.separator, self.lines, rows + len(ragged), notes)
        if run_on:
            raise InputError(f"{name} has a quotation mark that is not closed, at {run_on[:60]!r}.")

    def _run_on(self, batch: pa.RecordBatch) -> str | None:
        """Return any cell into which a stray quotation mark has swallowed the rows after it."""
        for column in batch.columns:
            for cell in column.dictionary.filter(pc.match_substring(column.dictionary, "\n")).to_pylist():
                if cell.count(self.separator) >= len(self.names) - 1:
                    return str(cell)
        return None


def fields_explained(lines: list[str], separator: str) -> int:
    """Score a separator by how many lines it parts into the same number of fields, and by that number."""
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
