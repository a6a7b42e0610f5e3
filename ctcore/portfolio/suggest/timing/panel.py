"""Reads a column against the same policy's other rows, which show whether it looks back or forward."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.portfolio.suggest.leakage import knows_the_claims
from ctcore.portfolio.summary import TimingSign

FEW_ROWS, FEW_LEVELS = 10, 12
AGREEMENT = 0.95
_WINDOWS = (1, 2, 3, 4, 5)  # periods over which claims may be added up


@dataclass(frozen=True)
class Panel:
    """A book's rows in the order of policy and time. Every method takes values in the book's own order."""

    order: NDArray[np.intp]
    policy: NDArray[np.intp]  # in that order, as are the rest
    could_renew: NDArray[np.bool_]  # the files run on for another period after the row's

    @classmethod
    def of(cls, policy: NDArray[np.intp], time: Floats) -> "Panel | None":
        """Return the panel, or None if few policies have a row for more than one period."""
        order = np.lexsort((time, policy))
        policy, time = policy[order], time[order]
        steps = np.diff(time)[np.diff(policy) == 0]
        if (steps > 0).sum() < max(2 * FEW_ROWS, 0.9 * len(steps)):
            return None
        return cls(order, policy, time <= time.max() - np.median(steps))

    def sign_from_claims(self, values: Floats, claims: Floats) -> TimingSign | None:
        """Return whether a column equals the policy's earlier `claims`, or takes in the same period's or later ones."""
        ours, theirs = (pd.Series(np.nan_to_num(each)[self.order]) for each in (values, claims))
        by_policy = theirs.groupby(self.policy)
        so_far = by_policy.cumsum()
        before = (so_far - theirs).where(by_policy.cumcount() > 0)
        added = ours.groupby(self.policy).diff()

        def latest(totals: "pd.Series") -> list["pd.Series"]:
            # The first rows' windows reach back beyond the files.
            whole = (totals.fillna(0).groupby(self.policy).shift(periods) for periods in _WINDOWS)
            return [totals, *(totals - earlier for earlier in whole)]

        last = by_policy.shift()
        earlier = _best_agreement(ours, [*latest(before), by_policy.shift(2)], added, last)
        wholes = [*latest(so_far), by_policy.shift(-1), by_policy.transform("sum")]
        later = _best_agreement(ours, wholes, added, theirs.where(added.notna()))
        if max(earlier, later) < AGREEMENT:
            return None
        return "earlier-claims" if earlier > later else "later-claims"

    def moves_with_claims(self, values: Floats, claims: Floats) -> bool:
        """Return whether a column's change since the last row tells this row's claims, as a closing bonus does."""
        change = pd.Series(values[self.order]).groupby(self.policy).diff()
        known = change.notna()
        if change.nunique() < 2:
            return False
        return knows_the_claims(change[known], pd.Series(claims[self.order])[known])

    def tells_renewal(self, column: "pd.Series") -> bool:
        """Return whether some value is found only on a policy's last row, though the files run on."""
        is_last = np.append(np.diff(self.policy) != 0, True)[self.could_renew]
        codes = pd.factorize(column, use_na_sentinel=False)[0][self.order][self.could_renew]
        if not len(codes) or codes.max() >= FEW_LEVELS or is_last.mean() > 0.7:
            return False
        rows, last = np.bincount(codes), np.bincount(codes, is_last)
        # A product that was withdrawn has few of the leavers.
        is_leaving = last > 0.97 * rows
        return bool(last[is_leaving].sum() >= max(2 * FEW_ROWS, 0.3 * last.sum()))


def _best_agreement(ours: "pd.Series", sums: list["pd.Series"], added: "pd.Series", step: "pd.Series") -> float:
    """Return how nearly a column is one of some `sums` of claims, or rises from row to row by a `step` of them.

    It may be cut off at its largest value, or only be nil on the same rows, as a flag, an average or a cost is.
    """
    shares = [_agreement(added, step), *(_agreement(ours, each.clip(upper=ours.max())) for each in sums)]
    if (ours == 0).mean() > 0.3:
        shares += [_agreement(ours.mask(ours > 0, 1.0), each.mask(each > 0, 1.0)) for each in sums]
    return max(shares)


def _agreement(ours: "pd.Series", theirs: "pd.Series") -> float:
    """Return the share of rows on which two columns are the same, among those where both are known, and not nil."""
    telling = ours.notna() & theirs.notna() & ((ours != 0) | (theirs != 0))
    if telling.sum() < FEW_ROWS:
        return 0.0
    return float(np.isclose(ours[telling], theirs[telling], rtol=0.005).mean())
