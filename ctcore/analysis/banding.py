"""Cuts a column into the segments by which results are shown."""

from itertools import pairwise
from typing import Literal, Self

import numpy as np
import pandas as pd
from natsort import natsorted
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.arrays import Floats

BANDS, SIZE_BANDS = 12, 6
OWN_BAND_UP_TO = 16  # distinct values
MISSING, NEW = "(missing)", "(new)"
_POLICY_EXPOSURE_CUTS = [1 / 12, 0.25, 0.5, 0.75, 0.995]
FULL_YEAR = len(_POLICY_EXPOSURE_CUTS)  # the band of a year's cover
LONG_COVER_CUTS = [1.01, 2.01, 3.01, 5.01]  # a few days over, for leap years and for end dates that are counted

Role = Literal["factor", "other", "audit"]


class Banding(BaseModel, frozen=True):
    """The bands of one column. The last two are for missing values, and for levels that it has not seen."""

    name: str
    kind: Literal["levels", "numbers", "quarters"]
    labels: list[str]
    cuts: list[float] = []
    role: Role = "other"
    is_size: bool = False  # `of_size` made it

    @classmethod
    def of(cls, column: "pd.Series", exposure: Floats, role: Role) -> Self:
        """Band a column: dates by quarter, text by level, and a number of many values by shares of exposure."""
        name = str(column.name)
        if column.dtype.kind == "M":
            labels = [f"{q.year} Q{q.quarter}" for q in sorted(column.dropna().dt.to_period("Q").unique())]
            return cls(name=name, kind="quarters", labels=[*labels, MISSING, NEW], role=role)
        if column.dtype.kind not in "fiu":
            labels = natsorted(map(str, column.dropna().unique()))
            return cls(name=name, kind="levels", labels=[*labels, MISSING, NEW], role=role)
        by_value = pd.Series(exposure).groupby(column.to_numpy()).sum()
        values, starts = by_value.index.to_numpy(float), np.arange(len(by_value))
        if len(by_value) > OWN_BAND_UP_TO:
            before = (by_value.cumsum() - by_value).to_numpy() / by_value.sum()
            # The outermost bands are thin, because a model is most often wrong in the tails.
            shares = [0, 0.02, *np.arange(1, BANDS - 2) / (BANDS - 2), 0.98]
            starts = np.unique(np.searchsorted(before, shares).clip(max=len(by_value) - 1))
        lows, highs = values[starts], values[np.append(starts[1:], len(values))[: len(starts)] - 1]
        digits = next(d for d in range(3, 18) if len({f"{low:.{d}g}" for low in lows}) == len(lows))

        def shown(value: float) -> str:
            is_whole = abs(value) >= 10 ** (digits - 1) and (value % 1 == 0 or digits == 3)
            return f"{value:.0f}" if is_whole else f"{value:.{digits}g}"

        labels = [
            shown(low) if low == high else f"{shown(low)} to {shown(high)}"
            for low, high in zip(lows, highs, strict=True)
        ]
        return cls(name=name, kind="numbers", labels=[*labels, MISSING, NEW], cuts=lows[1:].tolist(), role=role)

    @classmethod
    def of_policy_exposure(cls, *, has_long_covers: bool = False) -> Self:
        """Band how long each row was on cover, in years."""
        labels = ["Under 1 month", "1 to 3 months", "3 to 6 months", "6 to 9 months", "9 to 12 months"]
        cuts = _POLICY_EXPOSURE_CUTS
        if has_long_covers:
            labels += ["A full year", "1 to 2 years", "2 to 3 years", "3 to 5 years", "Over 5 years"]
            cuts = [*cuts, *LONG_COVER_CUTS]
        else:
            labels.append("A full year or more")
        return cls(name="Policy exposure", kind="numbers", labels=[*labels, MISSING, NEW], cuts=cuts)

    @classmethod
    def of_size(cls, exposure: "pd.Series", size: float, name: str) -> Self:
        """Band each row's exposure where that is not time, with labels in the file's own units."""
        ranks = exposure.quantile(np.arange(1, SIZE_BANDS) / SIZE_BANDS) * size
        edges = sorted({float(f"{edge:.2g}") for edge in ranks})
        shown = [f"{edge:,.0f}" if edge >= 10 else f"{edge:g}" for edge in edges]
        labels = [f"Under {shown[0]}", *(f"{low} to {high}" for low, high in pairwise(shown)), f"{shown[-1]} or more"]
        cuts = [edge / size for edge in edges]
        return cls(name=f"{name} on a row", kind="numbers", labels=[*labels, MISSING, NEW], cuts=cuts, is_size=True)

    @property
    def is_policy_exposure(self) -> bool:
        """Say whether it bands the rows' own exposure. A user's column of the same name is not mistaken for that."""
        return self.is_size or (self.role == "other" and self.cuts[:FULL_YEAR] == _POLICY_EXPOSURE_CUTS)

    @property
    def has_long_covers(self) -> bool:
        """Say whether it bands the rows' length of cover beyond a year."""
        return self.is_policy_exposure and self.cuts[FULL_YEAR:] == LONG_COVER_CUTS

    @property
    def missing_band(self) -> int:
        return len(self.labels) - 2

    @property
    def new_band(self) -> int:
        return len(self.labels) - 1

    def codes(self, column: "pd.Series") -> NDArray[np.int32]:
        """Return each value's band, as a place in `labels`."""
        if self.kind == "numbers":
            codes = np.searchsorted(self.cuts, column.to_numpy(float), side="right")
        else:
            place, values = pd.factorize(column.dt.to_period("Q") if self.kind == "quarters" else column)
            names = [f"{v.year} Q{v.quarter}" if self.kind == "quarters" else str(v) for v in values]
            known = pd.Index(self.labels[:-2], dtype="str").get_indexer(pd.Index(names, dtype="str"))
            codes = np.append(np.where(known < 0, self.new_band, known), 0)[place]
        return np.where(column.isna(), self.missing_band, codes).astype(np.int32)
