"""Measures how far out each segment's price could be, and how thin its evidence is beside that of like cover.

P for cost follows the mix of perils: a policy that is covered only for rare, large claims has a high P however many
like it there are. So each policy's P is set beside the mean for those that are covered for the same perils.

An interval is right on average over segments. But the thin ones are often the extremes, where credibility leaves a
price short of the truth. So the doubt also counts the share P of the price's distance from that of like cover.
"""

import numpy as np
import pandas as pd

from ctcore.analysis.evidence import stacked
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.families import Z95
from ctcore.review.topics.credibility.tables import DoubtTables

POOLED = -1  # the band of the levels that too few policies hold


def measure_doubts(holdout: ScoredHoldout) -> DoubtTables | None:
    scored, layout = holdout.scored.within("all"), holdout.layout
    if not scored.variances:
        return None
    rate, rules = layout.estimate, _cover_rules(layout)
    at_stake = "renewing" if "renewing" in scored.columns else f"exposure / {layout.years or 1}"
    sums = {"rows": "count(*)", "exposure": "sum(exposure)", "price": f"sum(exposure * {rate})"}
    sums |= {"prior_weight": "sum(exposure * prior_weight)", "at_stake": f"sum({at_stake})"}
    sums["expected"] = f"sum({at_stake} * {rate})"
    sums["start"] = f"sum(exposure * {layout.tariff or 1})"  # in proportion to the prior
    cover = " || ".join(f"({rule})::VARCHAR" for rule in rules) or "''"

    tables = []
    for j in layout.in_role("factor"):
        cells = scored.sums(sums, f"band_{j} AS band", f"{cover} AS cover")
        by_cover = cells.groupby("cover")[["prior_weight", "exposure", "price", "start"]].transform("sum")
        cells["like_weight"] = cells["exposure"] * by_cover["prior_weight"] / by_cover["exposure"]
        cells["like_price"] = cells["start"] * by_cover["price"] / by_cover["start"]
        table = cells.drop(columns=["cover", "start"]).groupby("band").sum().assign(levels=1)
        table["price_error"] = scored.totals(j, errors=True).set_index(f"band_{j}")["price_error"]
        table = _with_small_levels_pooled(table, scored, j)
        means = ["price", "prior_weight", "like_weight", "like_price"]
        table[means] = table[means].div(table["exposure"], axis=0)
        shortfall = table["prior_weight"] * np.log(table["price"] / table.pop("like_price"))
        # Other factors, which are well known, can explain much of that distance.
        error = table.pop("price_error")
        table["doubt"] = np.expm1(Z95 * np.hypot(error, shortfall.abs().clip(upper=error)))
        tables.append(table.reset_index(names="band").assign(column=j))
    return DoubtTables(stacked(tables))


def _cover_rules(layout: Layout) -> list[str]:
    """Return, for each peril that some policies lack, the condition on a scored row that it is one of them."""
    rules, places = [], {layout.bandings[j].name: j for j in layout.in_role("factor")}
    for rule in (peril.not_covered for peril in (layout.basis.perils if layout.basis else ())):
        if rule and (j := places.get(rule.factor)) is not None:
            bands = np.flatnonzero(rule.holds(pd.DataFrame({rule.factor: layout.bandings[j].labels})))
            rules += [f"band_{j} IN ({', '.join(map(str, bands))})"] if len(bands) else []
    return rules


def _with_small_levels_pooled(table: pd.DataFrame, scored: Scored, j: int) -> pd.DataFrame:
    if not (small := scored.small_bands(j)):
        return table
    pooled = table.loc[small].sum().to_frame(POOLED).T
    pooled["price_error"] = scored.within("all", {j: small}).totals(errors=True)["price_error"].iloc[0]
    return pd.concat([table.drop(index=small), pooled])
