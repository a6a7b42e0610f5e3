"""Detects leakage: a column that knows the claims better than chance allows.

Claims fall by chance even where the risk is known. Rows that average m claims leave a share of at least exp(-m)
claim-free, however their risks and exposures differ. So a column that picks out rows of which far fewer are claim-free
was written after the event.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from ctcore.arrays import Floats

MOST_ROWS = 200_000  # that are looked at
LIKELY = 0.5  # claims a row, for a group to be picked out
CHANCE = 1e-4
COMMON = 0.5  # of rows
FAR_FEWER = 0.6
_TAIL = np.array([0.001, 0.003, 0.01])
_CUTS = np.concatenate([_TAIL, np.arange(1, 40) / 40, 1 - _TAIL[::-1]])

Groups = NDArray[np.intp]


@dataclass(frozen=True)
class LikelyClaimants:
    """The rows that a column says are likely to have a claim."""

    rows: int
    claim_free: int
    least_claim_free: float  # that chance would leave, on average
    too_sure: bool


def groups_of(column: "pd.Series") -> Groups:
    """Return each row's group: levels as they are, and numbers in narrow bands. Missing values are a group."""
    if column.dtype.kind != "f" or column.isna().all():
        return np.asarray(pd.factorize(column)[0] + 1)
    cuts = np.unique(np.nanquantile(column, _CUTS, method="lower"))
    # A value that many rows share, such as zero, is a group apart from its neighbours.
    tied = column.isin([cut for cut in cuts if (column == cut).mean() > 0.02])
    return np.where(column.isna(), 0, 1 + 2 * np.searchsorted(cuts, column) + tied)


def from_other_half(groups: Groups, half: Groups, claims: Floats, volume: Floats, shrinkage: float) -> Floats:
    """Return each row's group's claims for a unit of volume, in the half (0 or 1) of the book that it is not in."""
    size, other = 2 * groups.max() + 2, 2 * groups + 1 - half
    claimed, seen = (np.bincount(2 * groups + half, values, size)[other] for values in (claims, volume))
    return np.asarray((claimed + shrinkage * claims.sum() / volume.sum()) / (seen + shrinkage))


def picked_out(groups: Groups, half: Groups, claims: Floats) -> LikelyClaimants:
    likely = from_other_half(groups, half, claims, np.ones(len(claims)), 2) > max(LIKELY, claims.mean())
    rows, free = int(likely.sum()), int((claims[likely] == 0).sum())
    if rows in (0, len(claims)):
        return LikelyClaimants(0, 0, 0.0, False)
    share = float(np.exp(-claims[likely].mean()))
    # Where claims are capped, or nearly every row has one, the other rows have as few claim-free.
    least = min(share, float(np.mean(claims[~likely] == 0)))
    too_sure = free < FAR_FEWER * least * rows and special.bdtr(free, rows, least) < CHANCE
    return LikelyClaimants(rows, free, share * rows, bool(too_sure))


def knows_the_claims(column: "pd.Series", claims: "pd.Series") -> bool:
    random = np.random.default_rng(0)
    rows = random.permutation(np.arange(0, len(claims), 1 + len(claims) // MOST_ROWS))
    counts = claims.iloc[rows].fillna(0).clip(lower=0).to_numpy(float)
    if counts.max(initial=0) <= 1 and counts.sum() > COMMON * len(counts):
        return False  # A flag may then stand for many claims, and a large risk is sure to have some.
    return bool(counts.any()) and picked_out(groups_of(column.iloc[rows]), np.arange(len(rows)) % 2, counts).too_sure
