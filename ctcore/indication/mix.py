"""What rows' factors imply whatever their dates, so that a change in the mix of business is not taken for a trend."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ctcore.arrays import Floats
from ctcore.models.fit import ManualOptions, TrainingData
from ctcore.models.manual.cells import at_most, thinned
from ctcore.models.manual.factors import encode, unseen_rows
from ctcore.models.manual.fitting import fit_manual

Factors = tuple[Sequence[str], Sequence[str]]  # categorical, and continuous
PERIOD = "_period"
LEAST_ROWS, MOST_ROWS = 100, 60_000  # from which the mix of business is measured


@threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]
def mix_relativities(
    rows: pd.DataFrame,
    totals: Floats,
    volume: Floats,
    period: np.ndarray,
    factors: Factors,
    wanted: pd.DataFrame | None = None,
    *,
    amounts: bool = False,
) -> Floats:
    """Return the relativities of the `wanted` rows, or else of `rows`, net of time.

    They come from a manual in which the period is one more factor.

    `amounts` says that totals are money, not counts.
    """
    categorical, continuous = factors
    used, wanted = np.flatnonzero(volume > 0), rows if wanted is None else wanted
    if amounts:
        used = at_most(used, MOST_ROWS)
    else:
        used = at_most(used, round(len(used) * MOST_ROWS / max(int(np.count_nonzero(totals)), 1)))
        kept, chance = thinned(totals[used], volume[used], MOST_ROWS)
        used, volume = used[kept], volume.copy()
        volume[used] /= chance
    if len(used) < LEAST_ROWS or not totals[used].any() or not (categorical or continuous):
        return np.ones(len(wanted))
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
    manual = fit_manual(data, lambda: None).manual
    codes = encode(manual.factors, wanted[names].assign(**{PERIOD: period[used][0]}))
    codes[:, 0] = unseen_rows(manual.factors)[0]
    return np.asarray(np.exp(manual.log_relativity(codes)))
