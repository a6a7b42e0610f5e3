"""How much of each row's experience is left once the gaps in the claims are left out."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.portfolio import periods
from ctcore.portfolio.columns import EXPOSURE
from ctcore.portfolio.options.gap import Gap
from ctcore.portfolio.partitions import pooling


def observed_shares(
    frame: pd.DataFrame, claims: pd.DataFrame, perils: list[str], gaps: Sequence[Gap], as_at: date
) -> Floats:
    """Return the share of each row's expected claims that falls outside the gaps."""
    first, stop = periods.spans(frame, periods.days(as_at) + 1)
    place, exposure = frame.index.get_indexer(claims["row"]), frame[EXPOSURE].to_numpy()
    dated = periods.fall_on_cover(periods.days(claims["lost"]), first[place], stop[place])
    shares, rates = [], []
    for k, name in enumerate(perils):
        left_out = [(periods.days(gap.first), periods.days(gap.last) + 1) for gap in gaps if gap.is_for([name])]
        shares.append(periods.share_outside(first, stop, left_out, by_middle=not dated))
        tally = claims.loc[claims["peril"] == k, "count"].sum(), shares[-1] @ exposure
        count, observed = pooling.total(f"observed of {name}", tally)
        rates.append(count / max(observed, 1e-9))
    return np.asarray(np.average(shares, axis=0, weights=rates))
