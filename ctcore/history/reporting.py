"""How soon claims become known, so that a recent period is expected to show only its share of them."""

from itertools import pairwise

import numpy as np

from ctcore.arrays import Floats

# In years since the loss. Stored models hold a share for each, so they never change.
AGES = (0.0, 0.02, 0.08, 0.17, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0)
# The years after its end at which what is expected of a period is brought up to date. Each falls just short of a
# renewal date, since years differ in length.
LAGS = (0.0, 0.075, 0.24, 0.49, 0.74, 0.99, 1.49, 1.99, 2.99, 4.99)
POINTS = 12  # in a period's cover, at which a loss is supposed


def reporting_pattern(lost: Floats, booked: Floats, amounts: Floats, as_at: float) -> list[float]:
    """Return the share of claims that is known at each of `AGES`, by the chain ladder on their movements."""
    shares = [1.0]
    for younger, older in reversed(list(pairwise(AGES))):
        is_old_enough = lost + older < as_at
        before, after = (amounts[is_old_enough & (booked - lost <= age)].sum() for age in (younger, older))
        shares.append(shares[-1] * (max(float(before / after), 0.0) if after > 0 else 1.0))
    return shares[::-1]


def share_known(pattern: list[float], start: Floats, stop: Floats, when: Floats) -> Floats:
    """Return the share of each period's claims that is known at some time after it has ended."""
    points = (np.arange(POINTS) + 0.5) / POINTS
    return np.asarray(sum(np.interp(when - start - point * (stop - start), AGES, pattern) for point in points) / POINTS)
