"""Measures whose price moves, as it stands or once the new prices are rebased to the old ones' total."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from ctcore.analysis.chunks import Chunk
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.arrays import Floats
from ctcore.review.topics.impact.tables import ImpactTables

MOVES = (0.05, 0.10, 0.25)
STEPS = np.arange(-10, 11) * 0.05  # the middles of the histogram's bars
LEAST_SHARE = 0.002  # of exposure, for a segment to be listed


def measure_impact(holdout: ScoredHoldout) -> ImpactTables | None:
    """Measure the moves from the usual rival. A proposal's moves at renewal are measured under `rates`."""
    layout = holdout.layout
    if layout.is_proposal or not (baseline := layout.impact_baseline):
        return None
    moving = moving_rows(holdout.scored)
    totals = moving.totals().iloc[0]
    level, columns = totals["price"] / totals[baseline.id], ScoredHoldout(moving).columns
    by_chunk = moving.mapped(partial(_moves_in, columns=columns, old=baseline.id, layout=layout, level=level))
    return impact_tables(list(by_chunk), level)


def moving_rows(holdout: Scored) -> Scored:
    """Return the rows on which moves are measured: the holdout or, since it is the refit that ships, all."""
    return holdout.within("all") if holdout.layout.has_refit else holdout


def dislocation(rows: pd.DataFrame, old: "pd.Series", layout: Layout, *, rebase: bool = True) -> ImpactTables:
    """Measure the moves from the `old` rates to the `price` of some scored rows."""
    level = (rows["price"] @ rows["exposure"]) / (old @ rows["exposure"])
    return impact_tables([Moves.of(rows, old, layout, level if rebase else 1.0)], level, rebase=rebase)


@dataclass(frozen=True)
class Moves:
    """The moves of some rows, as sums of exposure that can be added to other rows'."""

    histogram: np.ndarray
    beyond: Floats  # (MOVES, up and down)
    segments: pd.DataFrame
    movers: pd.DataFrame

    @classmethod
    def of(cls, rows: pd.DataFrame, old: "pd.Series", layout: Layout, level: float) -> Self:
        """Measure the moves from the `old` rates to the rows' `price` over `level`."""
        exposure, new = rows["exposure"], rows["price"] / level
        # Rounded, so that a move held at a cap of 10% is not counted as over 10%.
        change = (new / old - 1).round(12)
        sums = pd.DataFrame({"share": exposure, "new": new * exposure, "old": old * exposure})
        sums = sums.assign(up=exposure * (change > 0.10), down=exposure * (change < -0.10))
        segments = pd.concat(
            pd.DataFrame({name: np.bincount(rows[f"band_{j}"], sums[name]) for name in sums})
            .reset_index(names="band")
            .assign(column=j)
            for j in layout.segments
        )
        movers = pd.DataFrame({"row": rows["row"], "old": old, "new": new, "change": change})
        movers = pd.concat([movers, rows[[f"band_{j}" for j in layout.in_role("factor")]]], axis=1)
        return cls(
            np.bincount((change / 0.05).round().clip(-10, 10).astype(int) + 10, exposure, len(STEPS)),
            np.array([[exposure[change > move].sum(), exposure[change < -move].sum()] for move in MOVES]),
            segments,
            _largest(movers),
        )


def _moves_in(chunk: Chunk, columns: list[str], old: str, layout: Layout, level: float) -> Moves:
    rows = chunk.rows(columns)
    return Moves.of(rows, rows[old], layout, level)


def _largest(movers: pd.DataFrame) -> pd.DataFrame:
    change = movers["change"]
    return pd.concat([movers[change > 0].nlargest(5, "change"), movers[change < 0].nsmallest(5, "change")])


def impact_tables(moves: list[Moves], level: float, *, rebase: bool = True) -> ImpactTables:
    """Put together the moves of all rows, whose new prices total `level` times the old."""
    histogram, beyond = (np.sum([getattr(each, name) for each in moves], axis=0) for name in ("histogram", "beyond"))
    exposure = histogram.sum()
    segments = pd.concat(each.segments for each in moves)
    segments = segments.groupby(["column", "band"], as_index=False).sum()[segments.columns]
    segments[["share", "up", "down"]] /= exposure
    segments = segments[segments["share"] >= LEAST_SHARE].assign(change=lambda s: s["new"] / s["old"] - 1)
    ranked = segments.drop(columns=["up", "down"]).sort_values("change", ascending=False, kind="stable")
    shares = [
        {"move": move, "up": up / exposure, "down": down / exposure, "level": level - 1}
        for move, (up, down) in zip(MOVES, beyond, strict=True)
    ]
    return ImpactTables(
        impact_shares=pd.DataFrame(shares).assign(rebased=int(rebase)),
        impact_histogram=pd.DataFrame({"middle": STEPS, "share": histogram / exposure}),
        impact_segments=pd.concat([ranked[ranked["change"] > 0].head(8), ranked[ranked["change"] < 0].tail(8)]),
        impact_movers=_largest(pd.concat([each.movers for each in moves], ignore_index=True)),
        impact_by_segment=segments.reset_index(drop=True),
    )
