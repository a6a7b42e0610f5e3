"""Sets stored figures beside the same figures worked out again."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ctcore.analysis.evidence import Evidence

TOLERANCE = 1e-4  # relative; single-precision arithmetic differs a little between processors


@dataclass
class Comparison:
    figures: int = 0  # that were compared
    differences: list[str] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)

    def add(self, stored: Evidence, again: Evidence) -> None:
        """What only today's code works out was never signed, so it is no difference."""
        for name, table in stored.items():
            if name not in again:
                self.not_compared.append(f"table {name}")
            elif len(table) != len(again[name]):
                self.differences.append(f"{name}: {len(table):,} rows became {len(again[name]):,}")
            else:
                self._add_columns(name, table, again[name])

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
                same = np.allclose(before, now, rtol=TOLERANCE, atol=floor, equal_nan=True)
            else:
                same = before.equals(now)
            if not same:
                self.differences.append(f"{name}: {column} differs")
