"""Sums cost, step by step, and premium, over all rows."""

from ctcore.analysis.evidence import stacked
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.responses.parts import Part
from ctcore.review.topics.adequacy.tables import AdequacyTables

_COST = ["count", "incurred", "capped", "loaded", "developed", "ultimate", "claims", "exposure"]


def _sums(scored: Scored) -> dict[str, str]:
    """Return the expression for each column of `AdequacyTables`."""
    present = scored.columns
    sums = {name: f'sum("{name}")' for name in _COST}
    sums |= {"scatter": "sum((claims - exposure * price) ** 2)", "renewing": "sum(renewing)", "rows": "count(*)"}
    for name in (name for name in ("price", "charged", "current", "fitted", "proposed") if name in present):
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
