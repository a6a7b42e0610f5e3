"""Development by the chain ladder, in months counted back from the day that the files were drawn.

Quarters would be too coarse: the losses of the newest policies fall late in the last one, and are less developed.
"""

from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.costing.basis import Floats, Steps, days
from ctcore.portfolio.cover import DAYS_A_YEAR

MONTH = DAYS_A_YEAR / 12
MOST_MONTHS = 120
LEAST_CLAIMS = 50  # for a peril to have a pattern of its own


def to_ultimate(increments: Floats) -> Floats:
    """A factor for each origin of a square of (origin, delay), latest origin first. Links are volume-weighted.

    Nothing is added beyond the oldest origin's age.
    """
    totals = increments.cumsum(1)
    seen = np.tri(len(totals), k=-1)[:, :-1]  # the origins that have gone on from each delay to the next
    before, after = (totals[:, :-1] * seen).sum(0), (totals[:, 1:] * seen).sum(0)
    links = np.divide(after, before, out=np.ones(len(before)), where=(before > 0) & (after > 0))
    return np.append(links[::-1].cumprod()[::-1], 1.0)


@dataclass(frozen=True)
class Triangles:
    """Each movement's place in its peril's triangles of counts and of capped amounts."""

    claim: NDArray[np.intp]
    cell: NDArray[np.intp]
    counts: Floats
    amounts: Floats
    shape: tuple[int, int, int]  # perils, origins, delays

    @classmethod
    def of(cls, movements: pd.DataFrame, peril_of_claim: NDArray[np.intp], cap: float, as_at: float) -> Self:
        """`movements` has `claim` as a place in `peril_of_claim`."""
        movements = movements.sort_values(["claim", "booked"], kind="stable")
        claim, by_claim = movements["claim"].to_numpy(), movements.groupby("claim")
        origin, booked = (
            ((as_at - days(dates)).clip(min=0) // MONTH).astype(np.intp)
            for dates in (by_claim["lost"].transform("min"), movements["booked"])
        )
        size = min(int(origin.max()) + 1, MOST_MONTHS)
        delay, origin = (origin - booked).clip(0, size - 1), origin.clip(max=size - 1)
        capped = by_claim["amount"].cumsum().clip(0, cap)
        change = capped - capped.groupby(claim).shift(fill_value=0)
        counts = by_claim["count"].transform("sum") * (by_claim.cumcount() == 0)
        cell = (peril_of_claim[claim] * size + origin) * size + delay
        return cls(claim, cell, counts.to_numpy(float), change.to_numpy(), (int(peril_of_claim.max()) + 1, size, size))

    def patterns(self, weights: Floats) -> list[tuple[Steps, Steps]]:
        """For each peril, of counts and of amounts. `weights` is for each claim."""
        cells = int(np.prod(self.shape))
        squares = [
            np.bincount(self.cell, values * weights[self.claim], cells).reshape(self.shape)
            for values in (self.counts, self.amounts)
        ]
        claims = np.bincount(self.cell, self.counts, cells).reshape(self.shape).sum((1, 2))
        edges = list(MONTH * np.arange(1, self.shape[1]))

        def pattern(square: np.ndarray, k: int) -> Steps:
            factors = to_ultimate(square[k] if claims[k] >= LEAST_CLAIMS else square.sum(0))
            return Steps.model_construct(edges=edges, factors=factors.tolist())

        return [(pattern(squares[0], k), pattern(squares[1], k)) for k in range(self.shape[0])]


def by_age(factors: dict[int, float], as_at: float) -> Steps:
    """Factors by year of loss, as they stand on one day. Later extracts then get the same factors at the same ages."""
    years = range(max(factors), min(factors) - 1, -1)
    # Half a day on, so that a loss on 1 January falls inside its year.
    starts = [as_at - days(date(year, 1, 1)) + 0.5 for year in (years[0] + 1, *years)]
    if starts[0] < 1:  # no later year can hold a loss
        return Steps(edges=starts[1:], factors=[*(factors.get(year, 1.0) for year in years), 1.0])
    return Steps(edges=starts, factors=[1.0, *(factors.get(year, 1.0) for year in years), 1.0])
