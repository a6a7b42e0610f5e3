"""A stored portfolio's rows and claims. Nothing else opens its files.

A small book has a file in each of the roles "data", "excluded" and, if it has amounts, "claims". A partitioned one has
those three for each partition, as "data 0", "data 1" and so on.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ctcore.parallel import visible, written_whole
from ctcore.portfolio.columns import ROW
from ctcore.portfolio.summary import Summary

PARTITION = 250_000  # rows
MOST_PARTITIONS_HELD = 4  # a book of no more rows than these hold is imported in memory, and stored as one file
MOST_DICTIONARY_LEVELS = 30_000
Columns = Sequence[str | None]  # None, for a role that no column has, and repeats are passed over


def most_rows_held() -> int:
    return MOST_PARTITIONS_HELD * PARTITION


def partitions_for(rows: int) -> int:
    """Return how many partitions a large book of so many rows has."""
    return max(math.ceil(rows / PARTITION), 1)


def role_of(kind: str, partition: int | None) -> str:
    """Return the role of a partition's file of some kind or, given None, a small book's."""
    return kind if partition is None else f"{kind} {partition}"


@dataclass(frozen=True)
class Partition:
    """Some of a stored portfolio's rows, as a worker can read them. Its files' hashes have been checked.

    In a partitioned book it holds whole policies, in the order of their rows, and every partition's categorical
    columns have the same categories. In any other book it is a run of rows, and may part a policy.
    """

    number: int
    rows: int
    first: int  # the rows in the partitions before it
    data: Path
    row_group: int | None = None  # of a small book's one file
    claims_file: Path | None = None

    def read(self, columns: Columns | None = None) -> pd.DataFrame:
        """Read some columns of its rows, or else all."""
        return self.table(columns).to_pandas()

    def table(self, columns: Columns | None = None) -> pa.Table:
        names = None if columns is None else _distinct(columns)
        with pyarrow.parquet.ParquetFile(visible(self.data)) as file:
            return file.read(names) if self.row_group is None else file.read_row_group(self.row_group, names)

    def claims(self) -> pd.DataFrame:
        """Read its policies' claims, numbered from 0 within it. Only a partitioned book with amounts has them."""
        assert self.claims_file
        return pd.read_parquet(visible(self.claims_file))


@dataclass(frozen=True)
class Dataset:
    """The way to read a stored portfolio. Rows always come in the order of its `parts`.

    Parameters
    ----------
    summary
        What was recorded of it on import.
    locate
        Gives the path of the file in a role, having checked the file's hash.
    """

    summary: Summary
    locate: Callable[[str], Path]

    def parts(self) -> list[Partition]:
        """List its partitions or, for a small book, the row groups of its file."""
        if not self.summary.is_partitioned:
            shape = pyarrow.parquet.read_metadata(path := self.locate("data"))
            sizes = [shape.row_group(group).num_rows for group in range(shape.num_row_groups)]
            return [Partition(k, rows, sum(sizes[:k]), path, row_group=k) for k, rows in enumerate(sizes)]
        sizes, data = self.summary.partition_rows, self._files("data")
        claims = self._files("claims") if self.summary.money.perils else None
        return [
            Partition(k, rows, end - rows, data[k], claims_file=claims[k] if claims else None)
            for k, (rows, end) in enumerate(zip(sizes, accumulate(sizes), strict=True))
        ]

    def scan(self, columns: Columns, **equal: object) -> pd.DataFrame:
        """Read some columns of every row, or of the rows in which the columns named in `equal` have those values."""
        filters = [(name, "==", value) for name, value in equal.items()]
        return self._read(_distinct(columns), filters or None)

    def whole(self) -> pd.DataFrame:
        """Read every column of every row."""
        return self._read(None, None)

    def column(self, name: str) -> "pd.Series":
        return self.scan([name])[name]

    def take(self, numbers: Iterable[int], columns: Columns) -> pd.DataFrame:
        """Read a sample of rows, given by their numbers in the user's file. They come in that order, so indexed."""
        wanted, names = pd.Index(numbers, name=ROW), _distinct([*columns, ROW])
        in_order, tables = np.unique(wanted.to_numpy(np.int64)), []
        parts = self.parts()
        for part in filter(lambda part: part.rows, parts):
            rows = part.table([ROW])[ROW].to_numpy()  # in order, within a part
            nearest = np.searchsorted(rows, in_order).clip(max=len(rows) - 1)
            places = nearest[rows[nearest] == in_order]
            if len(places):
                tables.append(part.table(names).take(places))
        table = _joined(tables) if tables else parts[0].table(names).slice(0, 0)
        return table.to_pandas().set_index(ROW).loc[wanted]

    def partitions(self, columns: Columns) -> Iterator[pd.DataFrame]:
        """Read every row, holding one partition at a time."""
        return (part.read(columns) for part in self.parts())

    def sums(self, column: str, by: str) -> "pd.Series":
        """Add up a column for each value of another, holding one partition at a time. Missing values are left out."""
        parts = [rows.groupby(by, observed=True)[column].sum() for rows in self.partitions([by, column])]
        return pd.concat(parts).groupby(level=0, observed=True).sum()

    def claims(self) -> pd.DataFrame:
        """Read the table of claims, as `portfolio.money` describes it. Only a portfolio with amounts has one."""
        return joined_claims([pd.read_parquet(path) for path in self._files("claims")])

    def excluded(self) -> pd.DataFrame:
        """Read the rows that were left out on import, each with its reason."""
        tables = [pd.read_parquet(path) for path in self._files("excluded")]
        if not self.summary.is_partitioned or not any(map(len, tables)):
            return tables[0]
        rows = pd.concat([table for table in tables if len(table)], ignore_index=True)
        reasons = pd.Index([step.reason for step in self.summary.reconciliation.excluded])
        return rows.iloc[np.lexsort((rows[ROW], reasons.get_indexer(rows["_reason"])))].reset_index(drop=True)

    def _files(self, kind: str) -> list[Path]:
        numbers = range(len(self.summary.partition_rows)) if self.summary.is_partitioned else [None]
        return [self.locate(role_of(kind, number)) for number in numbers]

    def _read(self, columns: list[str] | None, filters: list[tuple[str, str, object]] | None) -> pd.DataFrame:
        tables = [pyarrow.parquet.read_table(path, columns=columns, filters=filters) for path in self._files("data")]
        return _joined(tables).to_pandas()


def joined_claims(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Put some partitions' tables of claims together, numbering each one's claims on from the last's."""
    before = 0
    for table in tables:
        table["claim"] += before
        before = int(table["claim"].max()) + 1 if len(table) else before
    return pd.concat(tables, ignore_index=True)


def write_files(
    folder: Path,
    rows: pd.DataFrame,
    excluded: pd.DataFrame,
    claims: pd.DataFrame | None,
    partition: int | None = None,
) -> dict[str, Path]:
    """Write a small portfolio, or one partition of a large one, as a `Dataset` reads it. Return the files by role."""
    files = {}
    for kind, frame in (("data", rows), ("excluded", excluded), ("claims", claims)):
        if frame is not None:
            files[role_of(kind, partition)] = write_rows(folder, kind, frame, partition)
    return files


def as_text(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Return a frame with some categorical columns as plain text, without making a Python string of each value."""
    frame = frame.copy(deep=False)
    for name in names:
        levels, codes = frame[name].cat.categories.astype("str"), frame[name].cat.codes.to_numpy(np.int64)
        frame[name] = levels.array.take(codes, allow_fill=True)
    return frame


def write_rows(folder: Path, kind: str, frame: pd.DataFrame, partition: int | None) -> Path:
    """Write one file of a portfolio, named for its role, and return it."""
    # As plain text: a dictionary of a million policy numbers would be written again with every row group.
    wide = [
        name
        for name, column in frame.items()
        if column.dtype == "category" and len(column.cat.categories) > MOST_DICTIONARY_LEVELS
    ]
    path, group = folder / role_of(kind, partition), PARTITION if partition is None else max(len(frame), 1)
    with written_whole(path) as draft:
        as_text(frame, wide).to_parquet(draft, index=False, row_group_size=group)
    return path


def _joined(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="permissive")


def _distinct(columns: Columns) -> list[str]:
    return list(dict.fromkeys(filter(None, columns)))
