"""Runs SQL on one chunk of a scored table: all of a small one, or a few partitions of a large one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

BATCH = 2_000_000  # values that are read at a time
_SCRAMBLER = 0xD6E8FEB86659FD93


@dataclass(frozen=True)
class Chunk:
    """Some whole policies' scored rows, as far as they meet a condition. It is small enough to send to a cluster."""

    source: tuple[Path, ...] | pd.DataFrame
    condition: str

    def query(self, select: str, tail: str = "", joined: pd.DataFrame | None = None) -> pd.DataFrame:
        """Run a query. `tail` follows its condition, and `joined` is matched on any bands or `row` that it has."""
        with self._relation(select, tail, joined) as relation:
            return relation.df()

    def rows(self, columns: Sequence[str]) -> pd.DataFrame:
        return self.query(", ".join(columns))

    def batches(self, columns: Sequence[str]) -> Iterator[dict[str, np.ndarray]]:
        """Read some columns or expressions of every row, in order, holding few rows at a time."""
        with self._relation(", ".join(columns)) as relation:
            for batch in relation.to_arrow_reader(max(BATCH // len(columns), 1)):
                yield {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.schema.names}

    @property
    def columns(self) -> list[str]:
        with self._relation("*") as relation:
            return list(relation.columns)

    @contextmanager
    def _relation(self, select: str, tail: str = "", joined: pd.DataFrame | None = None) -> Iterator[Any]:
        with _engine().cursor() as database:
            table = self.source
            is_frame = isinstance(table, pd.DataFrame)
            database.register("scored", table if is_frame else database.read_parquet(list(map(str, table))))
            source = "scored"
            if joined is not None:
                database.register("joined", joined)
                source += " NATURAL JOIN joined" if joined.columns.str.match("band_|row$").any() else ", joined"
            yield database.sql(f"SELECT {select} FROM {source} WHERE {self.condition} {tail}")


def draw() -> str:
    """Return an expression that scrambles each row's number, so that every sample of rows is the same for good.

    Stored figures rest on these samples. It is written out because DuckDB's hash(), which it equals in version 2.0, may
    change with any release.
    """
    bits = '"row"::UBIGINT'
    for _ in range(2):
        bits = f"((xor({bits}, {bits} >> 32)::UHUGEINT * {_SCRAMBLER}::UHUGEINT) & {2**64 - 1}::UHUGEINT)::UBIGINT"
    return f"xor({bits}, {bits} >> 32)"


@cache
def _engine() -> duckdb.DuckDBPyConnection:
    """Start DuckDB once, since that takes longer than most queries. Each cursor's tables are its own."""
    settings = {"autoinstall_known_extensions": False, "enable_external_file_cache": False}
    return duckdb.connect(config={**settings, "temp_directory": ""})
