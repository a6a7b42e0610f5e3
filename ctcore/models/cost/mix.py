"""What rows' factors imply whatever their dates, so that a change in the mix of business is not taken for a trend."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ctcore.models.buhlmann.manual_rate import fit_manual
from ctcore.models.fit import Learning, Options
from ctcore.models.inputs import Floats
from ctcore.models.tables.cells import at_most
from ctcore.models.tables.factors import encode, unseen_rows

PERIOD = "_period"
LEAST_ROWS = 100


@threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]
def relativities_but_for_time(
    rows: pd.DataFrame,
    totals: Floats,
    volume: Floats,
    period: np.ndarray,
    factors: tuple[Sequence[str], Sequence[str]],
    most_rows: int,
    *,
    amounts: bool,
) -> Floats:
    """From a manual in which the period is one more factor. `amounts` says that totals are money, not counts."""
    categorical, continuous = factors
    used = at_most(np.flatnonzero(volume > 0), most_rows)
    if len(used) < LEAST_ROWS or not totals[used].any() or not (categorical or continuous):
        return np.ones(len(rows))
    frame = rows[[*categorical, *continuous]].assign(**{PERIOD: period})
    learning = Learning(
        frame=frame.iloc[used],
        claims=totals[used],
        exposure=volume[used],
        volume=volume[used],
        categorical=[PERIOD, *categorical],
        continuous=continuous,
        smooth=(),
        policy=None,
        prior=totals[used].sum() / volume[used].sum(),
        options=Options(interactions="none", amounts=amounts),
        seed=0,
        given={},
    )
    manual = fit_manual(learning, lambda: None).manual
    codes = encode(manual.factors, frame)
    codes[:, 0] = unseen_rows(manual.factors)[0]
    return np.asarray(np.exp(manual.log_relativity(codes)))
