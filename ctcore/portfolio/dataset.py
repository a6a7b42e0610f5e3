"""A stored portfolio's rows and claims. Nothing else opens its files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from ctcore.portfolio.columns import ROW
from ctcore.portfolio.summary import Summary

PARTITION = 250_000  # rows
MOST_DICTIONARY_LEVELS = 30_000
Columns = Sequence[str | None]  # None, for a role that no column has, and repeats are passed over


@dataclass(frozen=True)
class Dataset:
    """The way to read a stored portfolio.

    Parameters
    ----------
    summary
        What was recorded of it on import.
    locate
        Gives the path of the file in a role ("data", "claims" or "excluded"), having checked the file's hash.
    """

    summary: Summary
    locate: Callable[[str], Path]

    def scan(self, columns: Columns, **equal: object) -> pd.DataFrame:
        """Read some columns of every row, or of the rows in which the columns named in `equal` have those values."""
        filters = [(name, "==", value) for name, value in equal.items()]
        return pd.read_parquet(self.locate("data"), columns=_distinct(columns), filters=filters or None)

    def whole(self) -> pd.DataFrame:
        """Read every column of every row."""
        return pd.read_parquet(self.locate("data"))

    def column(self, name: str) -> "pd.Series":
        return self.scan([name])[name]

    def take(self, numbers: Iterable[int], columns: Columns) -> pd.DataFrame:
        """Read a sample of rows, given by their numbers in the user's file. They come in that order, so indexed."""
        wanted = pd.Index(numbers, name=ROW)
        span = [(ROW, ">=", int(wanted.min())), (ROW, "<=", int(wanted.max()))] if len(wanted) else [(ROW, "<", 0)]
        rows = pd.read_parquet(self.locate("data"), columns=_distinct([*columns, ROW]), filters=span)
        return rows.set_index(ROW).loc[wanted]

    def partitions(self, columns: Columns) -> Iterator[pd.DataFrame]:
        """Read every row, in order, holding one partition at a time."""
        with pyarrow.parquet.ParquetFile(self.locate("data")) as file:
            for group in range(file.num_row_groups):
                yield file.read_row_group(group, _distinct(columns)).to_pandas()

    def sums(self, column: str, by: str) -> "pd.Series":
        """Add up a column for each value of another, holding one partition at a time. Missing values are left out."""
        parts = [rows.groupby(by, observed=True)[column].sum() for rows in self.partitions([by, column])]
        return pd.concat(parts).groupby(level=0, observed=True).sum()

    def claims(self) -> pd.DataFrame:
        """Read the table of claims, as `portfolio.money` describes it. Only a portfolio with amounts has one."""
        return pd.read_parquet(self.locate("claims"))

    def excluded(self) -> pd.DataFrame:
        """Read the rows that were left out on import, each with its reason."""
        return pd.read_parquet(self.locate("excluded"))


def write_files(
    folder: Path, rows: pd.DataFrame, excluded: pd.DataFrame, claims: pd.DataFrame | None
) -> dict[str, Path]:
    """Write a portfolio as a `Dataset` reads it, and return its files by role."""
    files = {"data": folder / "data", "excluded": folder / "excluded"}
    for role, frame in (("data", rows), ("excluded", excluded)):
        # As plain text: a dictionary of a million policy numbers would be written again with every partition.
        wide = [
            name
            for name, column in frame.items()
            if column.dtype == "category" and len(column.cat.categories) > MOST_DICTIONARY_LEVELS
        ]
        frame.astype(dict.fromkeys(wide, "str")).to_parquet(files[role], index=False, row_group_size=PARTITION)
    if claims is not None:
        files["claims"] = folder / "claims"
        claims.to_parquet(files["claims"], index=False)
    return files


def _distinct(columns: Columns) -> list[str]:
    return list(dict.fromkeys(filter(None, columns)))
