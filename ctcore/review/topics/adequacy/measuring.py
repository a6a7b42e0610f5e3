"""Sums cost, step by step, and premium, over all rows."""

import numpy as np
import pandas as pd

from ctcore.analysis import covers
from ctcore.analysis.evidence import stacked
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.indication.build_up import BuildUp
from ctcore.responses.parts import Part
from ctcore.review.topics.adequacy.tables import AdequacyTables, BuildUpTables

_COST = ["count", "incurred", "capped", "loaded", "developed", "ultimate", "claims", "exposure"]


def _sums(scored: Scored) -> dict[str, str]:
    """Return the expression for each column of `AdequacyTables`."""
    present = scored.columns
    sums = {name: f'sum("{name}")' for name in _COST}
    sums |= {"scatter": "sum((claims - exposure * price) ** 2)", "renewing": "sum(renewing)", "rows": "count(*)"}
    for name in (name for name in ("price", "charged", "current", "fitted", "proposed", "add_ons") if name in present):
        sums |= {name: f'sum(exposure * "{name}")', f"renewing_{name}": f'sum(renewing * "{name}")'}
    if "earned" in present:  # `exposure` lacks any periods that were left out
        sums["earned"] = "sum(earned)"
        if "charged" in present:
            sums["earned_charged"] = "sum(earned * charged)"
    return sums


def is_cost(layout: Layout) -> bool:
    """Say whether a review is of cost, for all perils or for one, and not of a frequency or a severity."""
    return layout.basis is not None and Part.named(layout.part).measure == "cost"


def measure_adequacy(holdout: ScoredHoldout) -> AdequacyTables | None:
    if not is_cost(holdout.layout):
        return None
    every_row, sums = holdout.scored.within("all"), _sums(holdout.scored)
    by_segment = [
        every_row.sums(sums, f"band_{j}").rename(columns={f"band_{j}": "band"}).assign(column=j)
        for j in holdout.layout.in_role("factor")
    ]
    return AdequacyTables(every_row.sums(sums, "year"), stacked(by_segment))


def measure_build_up(scored: Scored, build_up: BuildUp) -> BuildUpTables:
    """Sum the whole's scored table for a build-up, or refuse one that does not fit it."""
    layout, present, every_row = scored.layout, scored.columns, scored.within("all")
    names = covers.covers_in(layout, present)
    build_up = build_up.spelt_as(names, covers.channel_levels(layout))
    channel = covers.channel_columns(layout).get(build_up.channel_column or "")
    sums = covers.cover_sums(layout, present) | {"renewing": "sum(renewing)"}
    sums |= {name: f'sum(renewing * "{name}")' for name in ("current", "proposed") if name in present}

    def by_channel(*by: str) -> pd.DataFrame:
        if channel is None:
            return every_row.sums(sums, *by).assign(commission=build_up.commissions[-1])
        table = every_row.sums(sums, *by, f"band_{channel} AS channel")
        levels = pd.Series(layout.bandings[channel].labels).iloc[table["channel"]]
        return table.assign(commission=build_up.commission_of(levels))

    def built_up(by: str, name: str) -> pd.DataFrame:
        table = by_channel(f"{by} AS {name}")
        totals = covers.ChannelTotals.of(build_up, names, table, np.ones(len(names)))
        on_cost, for_expenses = build_up.multipliers(names, totals.commission)
        parts = {"cost": totals.cost, "for_cost": totals.cost * on_cost, "for_expense": totals.years * for_expenses}
        columns = {f"{part}_{k}": column for part, values in parts.items() for k, column in enumerate(values.T)}
        return pd.DataFrame(columns).groupby(table[name]).sum().reset_index()

    by_segment = [built_up(f"band_{j}", "band").assign(column=j) for j in layout.in_role("factor")]
    return BuildUpTables(by_channel(), built_up('"year"', "year"), stacked(by_segment))
