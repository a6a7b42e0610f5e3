"""Gives the row of a mid-term adjustment, which holds only its additional premium, the whole premium for its cover."""

import numpy as np
import pandas as pd

from ctcore.portfolio.build.cover.exclusions import CoveredRows
from ctcore.portfolio.mapping import PremiumBasis


def whole_premiums(values: np.ndarray, covered: CoveredRows, basis: PremiumBasis) -> tuple[np.ndarray, float]:
    """Return the premiums with each adjustment's carrying on the earlier row's, and how much is then written twice."""
    written_twice = 0.0
    if (links := covered.continuations) is not None:
        values, carried = _carry_on(values, links, covered, basis)
        # The earlier row's cover has been cut already, so nothing later will cut its premium.
        if basis != "annual":
            values[links["earlier"]] -= carried
    if (links := covered.overlaps.adjustments) is not None:
        values, carried = _carry_on(values, links, covered, basis)
        # Earned premium is not cut with its row's cover, so it has to move.
        if basis == "earned":
            values[links["earlier"]] -= carried
        else:
            written_twice = float(carried.sum())
    return values, written_twice


def _carry_on(
    values: np.ndarray, links: pd.DataFrame, covered: CoveredRows, basis: PremiumBasis
) -> tuple[np.ndarray, np.ndarray]:
    """Return the premiums with what each later row takes over from its earlier one added, and those sums."""
    earlier, later, values = links["earlier"].to_numpy(), links["later"].to_numpy(), np.nan_to_num(values)
    share = 1.0 if basis == "annual" else _share_taken_over(links, covered, basis)
    whole, carried = values.copy(), np.zeros(len(links))
    # Each pass reaches one more of a term's adjustments.
    while not np.array_equal(further := whole[earlier] * share, carried):
        carried = further
        whole[later] = values[later] + carried
    return whole, carried


def _share_taken_over(links: pd.DataFrame, covered: CoveredRows, basis: PremiumBasis) -> np.ndarray:
    """Return the share of the time that each earlier row's premium pays for which the later row covers."""
    assert covered.written.start is not None and covered.written.stop is not None
    earlier, later = links["earlier"].to_numpy(), links["later"].to_numpy()
    start, paid_until = covered.written.start.to_numpy(), covered.written.stop.to_numpy(copy=True)
    if "term_end" in links:
        paid_until[earlier] = paid_until[later] = links["term_end"].to_numpy()
    if basis == "earned" and covered.valued:
        paid_until = np.minimum(paid_until, covered.valued.to_datetime64())
    shared = pd.Series(np.minimum(paid_until[earlier], paid_until[later]) - start[later])
    paid_for = pd.Series(paid_until[earlier] - start[earlier])
    return np.asarray((shared / paid_for.where(paid_for > pd.Timedelta(0))).fillna(0).clip(0, 1), float)
