"""Measures whose price moves, as it stands or once the new prices are rebased to the old ones' total."""

import numpy as np
import pandas as pd

from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.layout import Layout
from ctcore.review.topics.impact.tables import ImpactTables

MOVES = (0.05, 0.10, 0.25)
LEAST_SHARE = 0.002  # of exposure, for a segment to be listed


def measure_impact(holdout: ScoredHoldout) -> ImpactTables | None:
    """Measure the moves from the usual rival. A proposal's moves at renewal are measured under `rates`."""
    layout = holdout.layout
    if layout.is_proposal or not (baseline := layout.impact_baseline):
        return None
    rows = moving_rows(holdout)
    return dislocation(rows, rows[baseline.id], layout)


def moving_rows(holdout: ScoredHoldout) -> pd.DataFrame:
    """Return the rows on which moves are measured: the holdout or, since it is the refit that ships, all."""
    return (ScoredHoldout(holdout.scored.within("all")) if holdout.layout.has_refit else holdout).rows


def dislocation(rows: pd.DataFrame, old: "pd.Series", layout: Layout, *, rebase: bool = True) -> ImpactTables:
    """Measure the moves from the `old` rates to the `price` of some scored rows."""
    exposure = rows["exposure"]
    level = (rows["price"] @ exposure) / (old @ exposure)
    new = rows["price"] / level if rebase else rows["price"]
    # Rounded, so that a move held at a cap of 10% is not counted as over 10%.
    change, share = (new / old - 1).round(12), exposure / exposure.sum()
    steps = np.arange(-10, 11) * 0.05
    histogram = np.bincount((change / 0.05).round().clip(-10, 10).astype(int) + 10, share, len(steps))
    sums = pd.DataFrame({"share": share, "new": new * exposure, "old": old * exposure})
    sums = sums.assign(up=share * (change > 0.10), down=share * (change < -0.10))
    segments = pd.concat(
        pd.DataFrame({name: np.bincount(rows[f"band_{j}"], sums[name]) for name in sums})
        .reset_index(names="band")
        .assign(column=j)
        for j in layout.segments
    )
    segments = segments[segments["share"] >= LEAST_SHARE].assign(change=lambda s: s["new"] / s["old"] - 1)
    ranked = segments.drop(columns=["up", "down"]).sort_values("change", ascending=False, kind="stable")
    movers = pd.DataFrame({"row": rows["row"], "old": old, "new": new, "change": change})
    movers = movers.assign(**{f"band_{j}": rows[f"band_{j}"] for j in layout.in_role("factor")})
    shares = [
        {"move": move, "up": share[change > move].sum(), "down": share[change < -move].sum(), "level": level - 1}
        for move in MOVES
    ]
    return ImpactTables(
        impact_shares=pd.DataFrame(shares).assign(rebased=int(rebase)),
        impact_histogram=pd.DataFrame({"middle": steps, "share": histogram}),
        impact_segments=pd.concat([ranked[ranked["change"] > 0].head(8), ranked[ranked["change"] < 0].tail(8)]),
        impact_movers=pd.concat([movers[change > 0].nlargest(5, "change"), movers[change < 0].nsmallest(5, "change")]),
        impact_by_segment=segments.reset_index(drop=True),
    )
