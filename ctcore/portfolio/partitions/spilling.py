"""Copies a large file to scratch as tidy chunks of rows, in order, and surveys its columns on the way."""

import shutil
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, TypeVar
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ctcore.errors import InputError
from ctcore.parallel import mapped, visible, written_whole
from ctcore.portfolio.columns import ROW
from ctcore.portfolio.partitions import surveying
from ctcore.portfolio.sources import reading
from ctcore.portfolio.sources.formats import delimited
from ctcore.portfolio.sources.formats.parquet import ParquetTable, RowGroup
from ctcore.portfolio.sources.raw_table import ColumnSurvey, RawTable
from ctcore.portfolio.sources.tidying import column_title, is_titled, tidy, totals_note

T = TypeVar("T")
CHUNK = 250_000  # rows
PACKED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


@dataclass(frozen=True)
class SpiltChunk:
    """A run of a file's rows, on scratch."""

    path: Path
    first: int  # the rows before it
    rows: int

    def read(self, columns: list[str]) -> pd.DataFrame:
        """Read some columns, indexed by the rows' numbers in the file."""
        with pa.OSFile(str(visible(self.path))) as file:
            places = [pa.ipc.open_file(file).schema.get_field_index(name) for name in columns]
            options = pa.ipc.IpcReadOptions(included_fields=places, use_threads=False)
            frame = pa.ipc.open_file(file, options=options).read_all().select(columns).to_pandas(use_threads=False)
        return frame.set_axis(pd.RangeIndex(self.first + 1, self.first + self.rows + 1))


@dataclass(frozen=True)
class SpiltTable:
    """A file's table, on scratch."""

    outline: RawTable  # all that is known of it but its rows, with a survey of each column
    chunks: list[SpiltChunk]

    @property
    def rows(self) -> int:
        return sum(chunk.rows for chunk in self.chunks)

    @property
    def columns(self) -> list[str]:
        return list(self.outline.surveys)

    def encoded(self, frame: pd.DataFrame) -> pa.Table:
        """Return some rows without dictionaries, so that they can be cut into small pieces and joined to others."""
        columns = {ROW: pa.array(frame.index.to_numpy(np.int64))}
        for name, survey in self.outline.surveys.items():
            column = frame[name]
            if not survey.is_text:
                columns[name] = pa.array(column.to_numpy())
            elif survey.is_complete:
                codes = np.append(survey.levels.index.get_indexer(column.cat.categories), -1).astype(np.int16)
                columns[name] = pa.array(codes[column.cat.codes])
            else:
                columns[name] = pa.array(column).cast(pa.large_string())
        return pa.table(columns)

    def decoded(self, rows: pa.Table) -> RawTable:
        """Return some `encoded` rows as a table, whose text columns start with the levels of the whole file."""
        columns = {}
        for name, survey in self.outline.surveys.items():
            if not survey.is_text:
                columns[name] = rows[name].to_numpy()
            elif survey.is_complete:
                columns[name] = pd.Categorical.from_codes(rows[name].to_numpy(), survey.levels.index, validate=False)
            else:
                shapes = pa.array(survey.levels.index.to_numpy(object), pa.large_string())
                coded = pa.concat_arrays([shapes, *rows[name].chunks]).dictionary_encode()
                codes = coded.indices.fill_null(-1).to_numpy()[len(shapes) :]
                columns[name] = pd.Categorical.from_codes(
                    codes, pd.Index(coded.dictionary, dtype="str"), validate=False
                )
        return replace(self.outline, frame=pd.DataFrame(columns, rows[ROW].to_numpy()), own_levels=set())

    def tables(self) -> Iterator[RawTable]:
        """Yield the rows in order, a chunk at a time."""
        return (self.decoded(self.encoded(chunk.read(self.columns))) for chunk in self.chunks)


@dataclass
class _SpiltRun:
    """What one task has spilt. Its rows are numbered from 1."""

    chunks: list[SpiltChunk]
    surveys: dict[str, ColumnSurvey]
    notes: list[str]
    totals: int = 0  # rows of them that were set aside
    separator: str | None = None
    untitled: frozenset[str] = frozenset()
    mixed: frozenset[str] = frozenset()  # the columns that are numbers in one chunk, and too long for that in another

    def extend(self, later: "_SpiltRun") -> None:
        before = sum(chunk.rows for chunk in self.chunks)
        self.chunks += [replace(chunk, first=chunk.first + before) for chunk in later.chunks if chunk.rows]
        self.mixed |= later.mixed
        for name, survey in later.surveys.items():
            if name not in self.surveys:
                self.surveys[name] = survey
            elif survey.is_text != self.surveys[name].is_text:
                self.mixed |= {name}
            else:
                self.surveys[name] = surveying.merged(self.surveys[name], survey, before)
        self.notes, self.totals = self.notes + later.notes, self.totals + later.totals
        self.separator, self.untitled = later.separator, later.untitled


def spill_file(path: Path, encoding: str | None, folder: Path, executor: Executor | None = None) -> SpiltTable:
    """Spill a file of text or of Parquet, or a folder of Parquet. Each worker reads its own share."""
    with reading.readable(path):
        if reading.is_parquet(path):
            run = _spill_parquet(path.absolute(), folder, executor)
        else:
            (run,) = mapped(partial(_spill_text, encoding, folder), [path.absolute()], executor)
    if not run.chunks:
        raise InputError(f"{path.name} has no rows of data.")
    surveys = {name: survey for name, survey in run.surveys.items() if survey.filled or name not in run.untitled}
    notes = [*run.notes, *totals_note(path.name, run.totals)]
    return SpiltTable(RawTable(path.name, pd.DataFrame(), notes, run.separator, surveys=surveys), run.chunks)


def spill_table(table: RawTable, folder: Path) -> SpiltTable:
    """Spill a table that had to be read whole."""
    run = _SpiltRun([], {}, [])
    for start in range(0, len(table.frame), CHUNK):
        rows = table.frame.iloc[start : start + CHUNK]
        run.extend(_written(rows if start == 0 else _without_unused_levels(rows), folder))
    return SpiltTable(replace(table, frame=pd.DataFrame(), surveys=run.surveys), run.chunks)


def _without_unused_levels(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.apply(lambda column: column.cat.remove_unused_categories() if column.dtype == "category" else column)


def _spill_parquet(path: Path, folder: Path, executor: Executor | None, as_text: Collection[str] = ()) -> _SpiltRun:
    run = _SpiltRun([], {}, [])
    table = ParquetTable.at(path, run.notes)
    reading.check_shape(path.name, table.rows, len(table.schema))
    shares = list(_in_runs((group, group.rows) for group in table.groups))
    for later in mapped(partial(_spill_groups, path.name, table.schema, as_text, folder), shares, executor):
        run.extend(later)
    return _spill_parquet(path, folder, executor, run.mixed) if run.mixed and not as_text else run


def _spill_groups(
    name: str, schema: pa.Schema, as_text: Collection[str], folder: Path, share: tuple[list[RowGroup], bool, bool]
) -> _SpiltRun:
    groups, is_first, is_last = share
    batches = (_with_text(batch, as_text) for group in groups for batch in group.batches(schema, CHUNK))
    return _spill(name, batches, folder, is_first, is_last)


def _with_text(table: pa.Table, titles: Collection[str]) -> pa.Table:
    for place, written in enumerate(table.column_names):
        if column_title(written, place) in titles:
            digits = pc.replace_substring_regex(table.column(place).cast(pa.string()), r"\.0*$", "")
            table = table.set_column(place, written, digits)
    return table


def _spill_text(encoding: str | None, folder: Path, path: Path) -> _SpiltRun:
    notes: list[str] = []
    plain, utf8 = (visible(folder) / uuid4().hex for _ in range(2))
    with ExitStack() as stack:
        stack.callback(plain.unlink, missing_ok=True)
        stack.callback(utf8.unlink, missing_ok=True)
        file = stack.enter_context(delimited.unpacked(visible(path)))
        if path.suffix.lower() in (".gz", ".zip"):  # once, since settling the encoding reads it all
            _unpack(path.name, file, plain)
            file = stack.enter_context(plain.open("rb"))
        with utf8.open("wb") as copy:
            copy.writelines(block.encode() for block in delimited.decoded_blocks(path.name, file, encoding, notes))
        text = stack.enter_context(pa.OSFile(str(utf8)))
        header = delimited.Header.of(path.name, text, notes)
        reading.check_shape(path.name, 0, len(header.names))
        run = _spill(path.name, header.batches(path.name, text, notes), folder, True, True)
    return replace(run, notes=notes + run.notes, separator=header.separator)


def _unpack(name: str, packed: IO[bytes], target: Path) -> None:
    room = shutil.disk_usage(target.parent).free // 3  # for the text, its copy in UTF-8, and the chunks
    with target.open("wb") as file:
        while block := packed.read(delimited.BLOCK):
            if (room := room - file.write(block)) < 0:
                raise InputError(f"There is not room on the workspace's disk to unpack {name}.")


def _spill(name: str, batches: Iterable[pa.Table], folder: Path, starts_file: bool, ends_file: bool) -> _SpiltRun:
    run, rows = _SpiltRun([], {}, []), 0
    for tables, is_first, is_last in _in_runs((table, len(table)) for table in batches):
        table, notes = pa.concat_tables(tables), list[str]()
        reading.check_shape(name, rows := rows + len(table), 0)
        frame, totals = tidy(name, table, notes, is_first=starts_file and is_first, is_last=ends_file and is_last)
        untitled = frozenset(column_title("", k) for k, title in enumerate(table.column_names) if not is_titled(title))
        run.extend(replace(_written(frame, folder), notes=notes, totals=totals, untitled=untitled))
    return run


def _written(frame: pd.DataFrame, folder: Path) -> _SpiltRun:
    frame, path = frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), visible(folder) / f"chunk {uuid4().hex}"
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1).combine_chunks()
    with written_whole(path) as draft, pa.ipc.new_file(str(draft), table.schema, options=PACKED) as writer:
        writer.write_table(table)
    return _SpiltRun(
        [SpiltChunk(path, 0, len(frame))], {name: surveying.survey(column) for name, column in frame.items()}, []
    )


def _in_runs(sized: Iterable[tuple[T, int]]) -> Iterator[tuple[list[T], bool, bool]]:
    """Yield runs of about a chunk's rows, each with whether it is the first and the last. No run is very short."""
    full: list[T] = []
    run: list[T] = []
    rows, is_first = 0, True
    for item, size in sized:
        run.append(item)
        rows += size
        if full and rows >= CHUNK / 4:
            yield full, is_first, False
            full, is_first = [], False
        if rows >= CHUNK:
            full, run, rows = run, [], 0
    if full or run:
        yield full + run, is_first, True
