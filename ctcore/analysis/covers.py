"""What a scored table of cost holds by peril and by channel, from which a premium is built up."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ctcore.analysis.layout import Layout
from ctcore.arrays import Floats
from ctcore.indication.basis import Basis
from ctcore.indication.build_up import MOST_CHANNELS, BuildUp, shared_out

ONE_COVER = [""]  # the covers of a model that has no cost for each peril


def covers_in(layout: Layout, columns: list[str]) -> list[str]:
    """Name the covers whose costs a scored table with these columns has."""
    return [peril.name for peril in layout.basis.perils] if layout.basis and "cost_0" in columns else ONE_COVER


def channel_columns(layout: Layout) -> dict[str, int]:
    """Return the `j` of each column that could give a policy's channel, by its name."""
    columns = {}
    for j in layout.segments:
        banding = layout.bandings[j]
        is_codes = banding.role == "other" and all(label.isdigit() for label in banding.labels[:-2])
        if (banding.kind == "levels" or is_codes) and 0 < len(banding.labels[:-2]) <= MOST_CHANNELS:
            columns[banding.name] = j
    return columns


def channel_levels(layout: Layout) -> dict[str, list[str]]:
    """Return the levels of each of the `channel_columns`."""
    return {name: layout.bandings[j].labels[:-2] for name, j in channel_columns(layout).items()}


def cover_sums(layout: Layout, columns: list[str]) -> dict[str, str]:
    """Return the expressions for each cover's sums over the renewing policies, and for those that set its level."""
    sums: dict[str, str] = {}
    covers = covers_in(layout, columns)
    for k in range(len(covers)):
        cost = layout.estimate if covers == ONE_COVER else f"cost_{k}"
        sums |= {f"cost_{k}": f"sum(renewing * {cost})", f"years_{k}": f"sum(renewing * ({cost} > 0)::INTEGER)"}
        if covers != ONE_COVER and f"current_{k}" in columns:
            sums[f"current_{k}"] = f"sum(renewing * current_{k})"
        if covers != ONE_COVER and f"claims_{k}" in columns:
            sums |= {f"claims_{k}": f"sum(claims_{k})", f"modelled_{k}": f"sum(exposure * {cost})"}
    return sums


def cover_levels(basis: Basis, level: float, totals: "pd.Series", count: int) -> Floats:
    """Return what takes each cover's modelled cost to its indicated one. Together they give the whole's `level`.

    `totals` are the `cover_sums` of the whole book.
    """
    if count == 1:
        return np.array([level])
    renewing = np.array([totals[f"cost_{k}"] for k in range(count)])
    levels = np.full(count, level)
    for k in np.flatnonzero(renewing > 0).tolist():
        restated = totals[f"claims_{k}"] / totals[f"modelled_{k}"] if f"claims_{k}" in totals else level
        levels[k] = basis.level(k, restated, renewing[k])
    return np.asarray(levels * level * renewing.sum() / (levels @ renewing))


@dataclass(frozen=True)
class ChannelTotals:
    """A year's business, by channel and cover, beside a build-up. Shapes are as in `indication.build_up`."""

    build_up: BuildUp
    covers: list[str]
    cost: Floats  # as indicated
    years: Floats
    commission: Floats
    current: Floats  # NaN for a cover with no premium of its own

    @classmethod
    def of(cls, build_up: BuildUp, covers: list[str], sums: pd.DataFrame, levels: Floats) -> Self:
        """Lay out `cover_sums` that have a row for each channel, with its `commission` and its years `renewing`."""
        cost, years, current = (
            sums.reindex(columns=[f"{name}_{k}" for k in range(len(covers))]).to_numpy(float)
            for name in ("cost", "years", "current")
        )
        years = np.column_stack([years, sums["renewing"]])
        return cls(build_up, covers, cost * levels, years, sums["commission"].to_numpy(float), current)

    @property
    def indicated(self) -> Floats:
        return self.build_up.premiums(self.covers, self.cost, self.years, self.commission)

    def uses(self, premiums: "pd.Series | None" = None, *, is_current: bool = False) -> pd.DataFrame:
        """Return where each cover's part of some premiums goes. By default they are the indicated ones."""
        split = self.indicated
        if premiums is not None:
            split = shared_out(premiums.to_numpy(float), split, self.current if is_current else None)
        return self.build_up.uses(self.covers, self.cost, self.years, self.commission, split)


def combined_ratio(uses: "pd.Series", multiples: tuple[float, float]) -> dict[str, float]:
    """Return all that a premium pays for but profit, over it. Its range is for these `multiples` of the cost."""
    premium, of_claims = uses.sum(), uses["claims"] + uses["reinsurance"]
    ratios = (float(1 - (uses["profit"] - of_claims * (multiple - 1)) / premium) for multiple in (1, *multiples))
    return dict(zip(("combined_ratio", "combined_ratio_low", "combined_ratio_high"), ratios, strict=True))
