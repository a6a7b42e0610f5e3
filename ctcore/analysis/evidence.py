"""Result tables: the typed form in which topics hand them over, and the JSON in which they are stored.

A table or column keeps its name only while it keeps its method, because `recompute` compares stored figures by name.
"""

import json
import math
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

StoredTables = dict[str, pd.DataFrame]  # by name, as a record's `evidence` file holds them


@dataclass(frozen=True)
class ResultTables:
    """The base of a topic's result: some tables that are worked out together.

    A subclass is a frozen dataclass with a data frame in each field. A field's name is its table's stored name, so no
    two results may share one. A table that is not always there, or that earlier releases lacked, defaults to None.
    An interval is 95%, in the columns `<name>_low` and `<name>_high`. Indexes are not stored.
    """

    @classmethod
    def from_stored(cls, stored: StoredTables) -> Self | None:
        """Pick this result out of the stored tables, or return None if it was not measured."""
        if any(field.default is MISSING and field.name not in stored for field in fields(cls)):
            return None
        return cls(**{field.name: stored[field.name] for field in fields(cls) if field.name in stored})

    def to_stored(self) -> StoredTables:
        """Return the tables that it has, by name."""
        return {field.name: table for field in fields(self) if (table := getattr(self, field.name)) is not None}


def stored_together(measured: Iterable[ResultTables | None]) -> StoredTables:
    """Return all the tables of some results, by name. A later table replaces an earlier one of the same name."""
    return {name: table for result in measured if result for name, table in result.to_stored().items()}


def of_part(part: str, tables: StoredTables) -> StoredTables:
    """Rename a part's tables, so that they can be stored beside the whole's."""
    return {f"{part}/{name}" if part else name: table for name, table in tables.items()}


def in_part(part: str, tables: StoredTables) -> StoredTables:
    """Pick out one part's tables, under the names that they had before `of_part`."""
    return {name.rpartition("/")[2]: table for name, table in tables.items() if name.rpartition("/")[0] == part}


def to_json(stored: StoredTables) -> bytes:
    """Write tables to ten significant figures: beyond that, a parallel sum depends on its order."""

    def plain(value: object) -> object:
        return (float(f"{value:.10g}") if math.isfinite(value) else None) if isinstance(value, float) else value

    tables = {name: {c: list(map(plain, table[c].tolist())) for c in table.columns} for name, table in stored.items()}
    return json.dumps(tables).encode()


def from_json(content: bytes) -> StoredTables:
    """Read what `to_json` wrote."""
    return {
        name: pd.DataFrame({column: [np.nan if v is None else v for v in values] for column, values in table.items()})
        for name, table in json.loads(content).items()
    }


def rounded_as_stored(tables: StoredTables) -> StoredTables:
    """Return tables as they would read back from a file."""
    return from_json(to_json(tables))


def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Join tables that each have a `column` of their own into one, which has that column even if it is empty."""
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=["column"])
