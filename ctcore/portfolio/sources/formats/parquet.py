"""A Parquet file, or a folder of them that is one table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet
from natsort import natsorted

from ctcore.errors import InputError
from ctcore.parallel import visible
from ctcore.wording import counted, listed

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_VERSIONED = {"_delta_log": "a Delta table", ".hoodie": "a Hudi table", "metadata/*.metadata.json": "an Iceberg table"}


@dataclass(frozen=True)
class RowGroup:
    """Some rows of one file, with the columns that the names of its folders give them."""

    path: Path
    number: int
    rows: int
    bytes: int  # once unpacked
    constants: dict[str, str | None]

    def batches(self, schema: pa.Schema, most_rows: int) -> Iterator[pa.Table]:
        with _opened(visible(self.path)) as file:
            for batch in file.iter_batches(most_rows, [self.number]):
                yield self._as_in(schema, pa.Table.from_batches([batch]))

    def _as_in(self, schema: pa.Schema, table: pa.Table) -> pa.Table:
        table = table.drop_columns([name for name in table.column_names if _is_an_index(name)])
        for name, value in self.constants.items():
            table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))
        if table.schema.equals(schema):
            return table
        return pa.Table.from_arrays([_widened(table[field.name], field.type) for field in schema], schema=schema)


@dataclass(frozen=True)
class ParquetTable:
    """The columns of a table, in types that hold every file's, and where its rows are."""

    schema: pa.Schema
    groups: list[RowGroup]

    @classmethod
    def at(cls, path: Path, notes: list[str]) -> "ParquetTable":
        """Read the footers of a file or a folder, and refuse a file whose columns are not the others'."""
        files = files_in(path, notes)
        schema, groups = None, []
        for file in files:
            name = file.relative_to(path).as_posix() if path.is_dir() else path.name
            try:
                with _opened(file) as opened:
                    shape = opened.metadata
                    fields = [each for each in opened.schema_arrow if not _is_an_index(each.name)]
            except pa.ArrowException as error:
                if file == path:
                    raise
                raise InputError(
                    f"{name}, in {path.name}, is damaged or cut short. Copy or export it again."
                ) from error
            constants = _constants(name, [field.name for field in fields])
            theirs = pa.schema([*fields, *(pa.field(column, pa.string()) for column in constants)])
            first = files[0].relative_to(path).as_posix()
            schema = theirs if schema is None else _holding_both(schema, theirs, f"{name}, in {path.name},", first)
            sizes = (shape.row_group(number) for number in range(shape.num_row_groups))
            groups += [
                RowGroup(file, k, size.num_rows, size.total_byte_size, constants) for k, size in enumerate(sizes)
            ]
        return cls(schema, [group for group in groups if group.rows])

    @property
    def rows(self) -> int:
        return sum(group.rows for group in self.groups)

    def read(self) -> pa.Table:
        tables = [table for group in self.groups for table in group.batches(self.schema, group.rows)]
        return pa.concat_tables(tables) if tables else self.schema.empty_table()


def files_in(path: Path, notes: list[str]) -> list[Path]:
    """List, in order, the Parquet files under a folder, without the markers and checksums that writers leave."""
    if not path.is_dir():
        return [path]
    for pattern, kind in _VERSIONED.items():
        if any(path.glob(pattern)):
            raise InputError(
                f"{path.name} is {kind}, whose files may hold rows that were since changed or deleted. Export it as "
                "plain Parquet."
            )
    files, others = list[Path](), list[Path]()
    for file in natsorted(path.rglob("*"), key=Path.as_posix):
        is_hidden = any(part.startswith(("_", ".")) and "=" not in part for part in file.relative_to(path).parts)
        if file.is_dir() and file.is_symlink() and not is_hidden:
            raise InputError(f"{file.name}, in {path.name}, is a link to a folder. Move or copy its files in.")
        if file.is_dir() or is_hidden or file.suffix == ".crc":
            continue
        with file.open("rb") as opened:
            is_parquet = opened.read(4) == b"PAR1" or file.suffix.lower() == ".parquet"
        (files if is_parquet else others).append(file)
    if not files:
        raise InputError(f"The folder {path.name} holds no Parquet files. Any other kind of file is given by itself.")
    if others:
        names = listed([file.name for file in others])
        notes.append(f"{path.name}: set aside {counted(len(others), 'file')} of another kind than Parquet: {names}.")
    return files


def _opened(path: Path) -> pyarrow.parquet.ParquetFile:
    # Spark's timestamps would otherwise be read in nanoseconds, which cannot reach the year 9999.
    return pyarrow.parquet.ParquetFile(path, coerce_int96_timestamp_unit="us", buffer_size=2**20, pre_buffer=False)


def _is_an_index(name: str) -> bool:
    return name.startswith("__index_level_")


def _constants(name: str, columns: list[str]) -> dict[str, str | None]:
    """Return the values in the folders of a path such as year=2024/part-0.parquet, unless the file has the column."""
    named = {unquote(column): unquote(value) for column, value in re.findall(r"([^/=]+)=([^/]*)/", name)}
    return {column: None if value == _NO_VALUE else value for column, value in named.items() if column not in columns}


def _holding_both(ours: pa.Schema, theirs: pa.Schema, file: str, first: str) -> pa.Schema:
    if ours.equals(theirs):
        return ours
    lacking, further = ([name for name in a.names if name not in b.names] for a, b in ((ours, theirs), (theirs, ours)))
    if lacking or further:
        differences = [f"lacks {listed(lacking)}"] * bool(lacking) + [f"also has {listed(further)}"] * bool(further)
        raise InputError(
            f"{file} does not have the columns of {first}: it {' and '.join(differences)}. Every file needs the same."
        )
    fields = []
    for name in ours.names:
        kinds = [_plain(schema.field(name).type) for schema in (ours, theirs)]
        if any(map(pa.types.is_timestamp, kinds)):
            kinds = [pa.timestamp("us") if pa.types.is_date(kind) else kind for kind in kinds]
        try:
            both = pa.unify_schemas([pa.schema({name: kind}) for kind in kinds], promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(
                f"{file} holds column {name!r} as {kinds[1]}, and the files before it as {kinds[0]}. Export them alike."
            ) from error
        fields.append(both.field(name))
    return pa.schema(fields)


def _plain(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _widened(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if pa.types.is_float64(kind) and (pa.types.is_float32(values.type) or pa.types.is_decimal(values.type)):
        values = values.cast(pa.string())  # by way of its digits, or 1.2 would become 1.2000000476837158
    return values.cast(kind)
