"""Round numbers for the edges of bands."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Decimal
from itertools import count

import numpy as np

from ctcore.arrays import Floats

# An edge may move past this share of the book's policies, and past this share of those in the band beside it.
OF_THE_BOOK, OF_A_BAND = 0.004, 0.45


def roundest(low: float, high: float) -> float:
    """Return the roundest number that is above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    top, first = Decimal(repr(high)), Decimal(repr(max(abs(low), abs(high)))).adjusted()
    steps = (Decimal(digit).scaleb(power) for power in count(first, -1) for digit in (5, 1))
    multiples = (float((top / step).to_integral_value(ROUND_FLOOR) * step) for step in steps)
    return next(multiple for multiple in multiples if multiple > low)


def roundness(edges: Floats) -> Floats:
    """Return how round each edge is, from 1 for 10 or 500, through 0.2 for 25, towards 0."""
    digits = np.array(
        [float("".join(map(str, Decimal(repr(e)).normalize().as_tuple().digits))) for e in edges.tolist()]
    )
    return np.asarray(np.where(digits % 5 == 0, 5, 1) / np.where(digits == 0, 5, digits))


def rounded(cuts: Sequence[float], ordered: Floats, fixed: Sequence[float] = ()) -> Floats:
    """Move each cut to a round number nearby, and add the `fixed` edges, which take the place of any cut beside them.

    `ordered` is each policy's value, lowest first. A cut with no policy on one side is left out.
    """
    places = np.setdiff1d(np.searchsorted(ordered, cuts), [0, len(ordered)])
    sizes = np.diff([0, *places, len(ordered)])
    leeway = np.minimum(OF_A_BAND * sizes, OF_THE_BOOK * len(ordered)).astype(int)
    lows, highs = ordered[places - 1 - leeway[:-1]].tolist(), ordered[places + leeway[1:]].tolist()
    edges = [
        roundest(low, high)
        for low, high in zip(lows, highs, strict=True)
        if not any(low < edge <= high for edge in fixed)
    ]
    return np.unique([*edges, *fixed]).astype(float)
