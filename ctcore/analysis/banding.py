"""Cuts a column into the segments by which results are shown."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from natsort import natsorted
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.arrays import Floats

BANDS = 12
OWN_BAND_UP_TO = 16  # distinct values
MISSING, NEW = "(missing)", "(new)"
EXPOSURE_BANDS = "Policy exposure"

Role = Literal["factor", "other", "audit"]


class Banding(BaseModel, frozen=True):
    """The last two labels are for missing values and for levels that were not there when it was made."""

    name: str
    kind: Literal["levels", "numbers", "quarters"]
    labels: list[str]
    cuts: list[float] = []
    role: Role = "other"

    @classmethod
    def of(cls, column: "pd.Series", exposure: Floats, role: Role) -> Self:
        name = str(column.name)
        if column.dtype.kind == "M":
            labels = [f"{q.year} Q{q.quarter}" for q in sorted(column.dropna().dt.to_period("Q").unique())]
            return cls(name=name, kind="quarters", labels=[*labels, MISSING, NEW], role=role)
        if column.dtype.kind not in "fiu":
            return cls(
                name=name,
                kind="levels",
                labels=[*natsorted(map(str, column.dropna().unique())), MISSING, NEW],
                role=role,
            )
        years = pd.Series(exposure).groupby(column.to_numpy()).sum()
        values, starts = years.index.to_numpy(float), np.arange(len(years))
        if len(years) > OWN_BAND_UP_TO:
            before = (years.cumsum() - years).to_numpy() / years.sum()
            # The outermost bands are thin, because a model is most often wrong in the tails.
            shares = [0, 0.02, *np.arange(1, BANDS - 2) / (BANDS - 2), 0.98]
            starts = np.unique(np.searchsorted(before, shares).clip(max=len(years) - 1))
        lows, highs = values[starts], values[np.append(starts[1:], len(values))[: len(starts)] - 1]
        digits = next(d for d in range(3, 18) if len({f"{low:.{d}g}" for low in lows}) == len(lows))

        def shown(value: float) -> str:
            return (
                f"{value:.0f}"
                if abs(value) >= 10 ** (digits - 1) and (value % 1 == 0 or digits == 3)
                else f"{value:.{digits}g}"
            )

        labels = [
            shown(low) if low == high else f"{shown(low)} to {shown(high)}"
            for low, high in zip(lows, highs, strict=True)
        ]
        return cls(name=name, kind="numbers", labels=[*labels, MISSING, NEW], cuts=lows[1:].tolist(), role=role)

    @classmethod
    def of_policy_exposure(cls, name: str) -> Self:
        labels = [
            "Under 1 month",
            "1 to 3 months",
            "3 to 6 months",
            "6 to 9 months",
            "9 to 12 months",
            "A full year or more",
        ]
        return cls(name=name, kind="numbers", labels=[*labels, MISSING, NEW], cuts=[1 / 12, 0.25, 0.5, 0.75, 0.995])

    def codes(self, column: "pd.Series") -> NDArray[np.int32]:
        if self.kind == "numbers":
            codes = np.searchsorted(self.cuts, column.to_numpy(float), side="right")
        else:
            place, values = pd.factorize(column.dt.to_period("Q") if self.kind == "quarters" else column)
            names = [f"{v.year} Q{v.quarter}" if self.kind == "quarters" else str(v) for v in values]
            known = pd.Index(self.labels[:-2], dtype="str").get_indexer(pd.Index(names, dtype="str"))
            codes = np.append(np.where(known < 0, len(self.labels) - 1, known), 0)[place]
        return np.where(column.isna(), len(self.labels) - 2, codes).astype(np.int32)
