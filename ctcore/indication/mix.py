"""What rows' factors imply whatever their dates, so that a change in the mix of business is not taken for a trend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ctcore.arrays import Floats
from ctcore.models.fit import ManualOptions, TrainingData
from ctcore.models.manual.cells import at_most, thinned
from ctcore.models.manual.factors import encode, unseen_rows
from ctcore.models.manual.fitting import fit_manual
from ctcore.models.manual.manual import Manual

Factors = tuple[Sequence[str], Sequence[str]]  # categorical, and continuous
PERIOD = "_period"
LEAST_ROWS, MOST_ROWS = 100, 60_000  # from which the mix of business is measured


@dataclass(frozen=True)
class Mix:
    """Relativities by factors that are net of time. With no manual, every one is 1."""

    manual: Manual | None  # whose first factor is the period

    def relativities(self, rows: pd.DataFrame) -> Floats:
        if not self.manual:
            return np.ones(len(rows))
        factors = self.manual.factors
        codes = encode(factors, rows[[factor.name for factor in factors[1:]]].assign(**{PERIOD: 0}))
        codes[:, 0] = unseen_rows(factors)[0]
        return np.asarray(np.exp(self.manual.log_relativity(codes)))


@threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]
def fit_mix(
    rows: pd.DataFrame, totals: Floats, volume: Floats, period: np.ndarray, factors: Factors, *, amounts: bool = False
) -> Mix:
    """Fit a manual in which the period is one more factor. `amounts` says that totals are money, not counts."""
    (categorical, continuous), used = factors, np.flatnonzero(volume > 0)
    if amounts:
        used = at_most(used, MOST_ROWS)
    else:
        used = at_most(used, round(len(used) * MOST_ROWS / max(int(np.count_nonzero(totals)), 1)))
        kept, chance = thinned(totals[used], volume[used], MOST_ROWS)
        used, volume = used[kept], volume.copy()
        volume[used] /= chance
    if len(used) < LEAST_ROWS or not totals[used].any() or not (categorical or continuous):
        return Mix(None)
    names = [*categorical, *continuous]
    data = TrainingData(
        frame=rows[names].iloc[used].assign(**{PERIOD: period[used]}),
        totals=totals[used],
        exposure=volume[used],
        volume=volume[used],
        categorical=[PERIOD, *categorical],
        continuous=continuous,
        smooth=(),
        policy=None,
        prior=totals[used].sum() / volume[used].sum(),
        options=ManualOptions(interactions="none", amounts=amounts),
        seed=0,
        given={},
    )
    return Mix(fit_manual(data, lambda: None).manual)
