"""Gives the row of a mid-term adjustment, which holds only its additional premium, the whole premium for its cover."""

import numpy as np
import pandas as pd

from ctcore.portfolio.build.cover.exclusions import CoveredRows
from ctcore.portfolio.mapping import PremiumBasis


def whole_premiums(values: np.ndarray, covered: CoveredRows, basis: PremiumBasis) -> tuple[np.ndarray, float]:
    """Return the premiums with each adjustment's carrying on the earlier row's, and how much is then written twice."""
    links, values = covered.overlaps.adjustments, np.nan_to_num(values)
    assert links is not None
    earlier, later = links["earlier"].to_numpy(), links["later"].to_numpy()
    share = 1.0 if basis == "annual" else _share_taken_over(covered, earlier, later, basis)
    whole, carried = values.copy(), np.zeros(len(links))
    # Each pass reaches one more of a term's adjustments.
    while not np.array_equal(further := whole[earlier] * share, carried):
        carried = further
        whole[later] = values[later] + carried
    if basis != "earned":
        return whole, float(carried.sum())
    # Earned premium is not cut with its row's cover, so it has to move.
    whole[earlier] -= carried
    return whole, 0.0


def _share_taken_over(covered: CoveredRows, earlier: np.ndarray, later: np.ndarray, basis: PremiumBasis) -> np.ndarray:
    """Return the share of the time that each earlier row's premium pays for which the later row covers."""
    start, stop = covered.written.start, covered.written.stop
    assert start is not None and stop is not None
    if basis == "earned" and covered.valued:
        stop = stop.clip(upper=covered.valued)
    first, last = start.to_numpy(), stop.to_numpy()
    shared = pd.Series(np.minimum(last[earlier], last[later]) - first[later])
    paid_for = pd.Series(last[earlier] - first[earlier])
    return np.asarray((shared / paid_for.where(paid_for > pd.Timedelta(0))).fillna(0).clip(0, 1), float)
