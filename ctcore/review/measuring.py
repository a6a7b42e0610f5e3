"""Works out the result tables that need only a scored table."""

from typing import get_args

import numpy as np
import pandas as pd

from ctcore.analysis import performance, segments
from ctcore.analysis.evidence import Evidence, holdout_rows
from ctcore.analysis.scored import Sample, Scored
from ctcore.review.topics.credibility import measuring as credibility
from ctcore.review.topics.groups import measuring as groups
from ctcore.review.topics.impact import measuring as impact


def from_predictions(scored: Scored) -> Evidence:
    """What can be said of any model, given only its predictions."""
    layout, rows = scored.layout, holdout_rows(scored)
    overall = performance.overall(rows, layout.models, layout.family)
    ae, dispersion = overall.loc[0, ["ae", "dispersion"]]
    searched = segments.search(rows, layout)
    rivals = [rival.id for rival in layout.rivals_in("in force", "challenger")]
    evidence = {
        "overall": overall,
        "calibration": performance.calibration(rows),
        "lorenz": performance.lorenz_curves(rows, ["price", *rivals]),
        "double_lift": performance.double_lift(rows, rivals),
        "one_way": _stacked([scored.by_segment(j, errors=True).assign(column=j) for j in layout.segments]),
        "level_sizes": _level_sizes(scored),
        "errors": segments.errors(searched, ae, dispersion, layout.family),
        "departures": segments.departures(
            searched,
            layout.prior or float(np.average(rows["price"], weights=rows["exposure"])),
            layout.family.claim_size(dispersion),
            next((rival.id for rival in layout.rivals_in("in force")), None),
        ),
    }
    if baseline := layout.impact_baseline:
        evidence |= impact.dislocation(rows, rows[baseline.id], layout)
    if audited := layout.in_role("audit"):
        evidence["groups"] = _stacked(
            [
                groups.gaps(
                    scored.by_segment(j), rows.groupby(f"band_{j}")["policy"].nunique(), dispersion, layout.family
                ).assign(column=j)
                for j in audited
            ]
        )
        evidence["proxies"] = _stacked([groups.proxy_strength(rows, layout, j) for j in audited])
    return evidence


def _level_sizes(scored: Scored) -> pd.DataFrame:
    """The policies that hold each level, in each sample."""
    tables = [
        pd.DataFrame({sample: scored.within(sample).policies(j) for sample in get_args(Sample)})
        .fillna(0)
        .sort_index()
        .reset_index()
        .assign(column=j)
        for j in scored.layout.segments
        if scored.layout.bandings[j].kind == "levels"
    ]
    return _stacked(tables)


def from_credibility(scored: Scored) -> Evidence:
    """P is set beside the learning data's volumes where the portfolio holds them, since P reflects those."""
    learning = scored.within("learning")
    basis = learning if len(learning.totals()) else scored
    rows = scored.rows(["exposure", "price", "prior_weight"])
    every, factors = scored.within("all"), scored.layout.in_role("factor")
    by_volume, behaviour = credibility.by_volume(basis)
    by_segment = [basis.by_segment(j).assign(column=j) for j in scored.layout.segments]
    return {
        "weight_histogram": credibility.histogram(rows["prior_weight"], rows["exposure"]),
        "price_histogram": credibility.histogram(rows["price"], rows["exposure"]),
        "weight_by_volume": by_volume,
        "weight_range_by_volume": credibility.range_by_volume(basis),
        "weight_behaviour": behaviour.assign(sample=basis.sample),
        "weight_by_segment": _stacked(
            [table.assign(z=credibility.classical_z(table) * table["exposure"]) for table in by_segment]
        ),
        # A level that is new in the holdout is the thinnest of all, and the learning data alone would leave it out.
        "weight_on_all_rows": _stacked(
            [every.by_segment(j, errors=j in factors).assign(column=j) for j in scored.layout.segments]
        ),
    }


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=["column"])
