"""Sets stored figures beside the same figures worked out again."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ctcore.analysis.evidence import StoredTables
from ctcore.analysis.segments import SEGMENT

TOLERANCE = 1e-4  # relative; single-precision arithmetic differs a little between processors


@dataclass
class Recomputation:
    """A tally of the stored figures that were worked out again, and of those that differ."""

    figures: int = 0  # that were compared
    differences: list[str] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)

    def add(self, stored: StoredTables, again: StoredTables) -> None:
        """Compare each stored table. What only today's code works out was never signed, so it is no difference."""
        for name, table in stored.items():
            if name not in again:
                self.not_compared.append(f"table {name}")
            elif len(table) != len(again[name]):
                self.differences.append(f"{name}: {len(table):,} rows became {len(again[name]):,}")
            else:
                self._add_columns(name, _in_one_order(table), _in_one_order(again[name]))

    def _add_columns(self, name: str, stored: pd.DataFrame, again: pd.DataFrame) -> None:
        for column in stored.columns:
            if column not in again:
                self.not_compared.append(f"{column} of table {name}")
                continue
            before, now = stored[column], again[column]
            if before.dtype.kind in "fi" and now.dtype.kind in "fi":
                self.figures += len(before)
                # A figure near zero is judged on its column's scale.
                floor = TOLERANCE * np.nan_to_num(before.abs().mean()) / 10 + 1e-9
                if "gini" in column:  # two prices that all but tie can change places
                    floor = TOLERANCE
                same = np.allclose(before, now, rtol=TOLERANCE, atol=floor, equal_nan=True)
            else:
                same = before.equals(now)
            if not same:
                self.differences.append(f"{name}: {column} differs")


def _in_one_order(table: pd.DataFrame) -> pd.DataFrame:
    """Sort any segments by id, since rounding decides the order of those that tie."""
    return table.sort_values(SEGMENT, ignore_index=True) if set(SEGMENT) <= set(table.columns) else table
