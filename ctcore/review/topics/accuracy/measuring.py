"""Measures A/E in bands of price, in segments, in the tails of each number, and for each peril."""

import numpy as np
import pandas as pd

from ctcore.analysis import performance, segments
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.segments import LEAST_EXPECTED, LEAST_ROWS
from ctcore.review.topic import ModelUnderReview
from ctcore.review.topics.accuracy.tables import CalibrationTables, PerilTables, SearchTables, TailTables

DEPTHS = (0.0003, 0.001, 0.003, 0.01, 0.03)  # shares of exposure
WIDEST = 0.1  # ties can make a tail wider than its depth; beyond this it is no tail
COLUMNS = ["column", "side", "value", "rows", "exposure", "claims", "expected", "ae", "ae_low", "ae_high", "p"]


def measure_calibration(holdout: ScoredHoldout) -> CalibrationTables:
    return CalibrationTables(performance.calibration(holdout.rows))


def search_segments(holdout: ScoredHoldout) -> SearchTables:
    """Find the segments that are mispriced, and those that are priced boldly on few claims."""
    layout, rows, dispersion = holdout.layout, holdout.rows, holdout.dispersion
    searched = segments.search(rows, layout)
    if holdout.is_sampled:
        searched = segments.summed_in_full(searched, holdout.scored, holdout.columns)
    prior = layout.prior or float(np.average(rows["price"], weights=rows["exposure"]))
    in_force = next((rival.id for rival in layout.rivals_in("in force")), None)
    return SearchTables(
        errors=segments.errors(searched, holdout.overall["ae"].iloc[0], dispersion, layout.family),
        departures=segments.departures(searched, prior, layout.family.claim_size(dispersion), in_force),
    )


def measure_tails(holdout: ScoredHoldout) -> TailTables:
    """Test each tail that has enough claims. All rows count, since the holdout has too few there.

    The prices are the tested fit's, since a refit has learned from all of these claims.
    """
    family, dispersion, every_row = holdout.layout.family, holdout.dispersion, holdout.scored.as_tested().within("all")
    whole, tails = every_row.totals().iloc[0], []
    for j in holdout.layout.numbers:
        values = every_row.by_value(j).set_index("value")
        for side in (-1, 1):
            running = values.iloc[::-side].cumsum()
            ends = np.unique(np.searchsorted(running["exposure"] / whole["exposure"], DEPTHS))
            tails.append(running.iloc[ends[ends < len(running)]].reset_index().assign(column=j, side=side))
    if not tails or not whole["claims"]:
        return TailTables(pd.DataFrame(columns=COLUMNS))
    table = pd.concat(tails, ignore_index=True)
    table["expected"] = table["price"] * whole["claims"] / whole["price"]
    enough = table[["claims", "expected"]].max(axis=1) >= LEAST_EXPECTED * family.claim_size(dispersion)
    table = table[enough & (table["rows"] >= LEAST_ROWS) & (table["exposure"] <= WIDEST * whole["exposure"])]
    claims, expected = table["claims"].to_numpy(), table["expected"].to_numpy()
    low, high = family.interval_within(table, dispersion)
    p = (len(table) * family.p_within(table, dispersion)).clip(max=1)
    return TailTables(table.assign(ae=claims / expected, ae_low=low / expected, ae_high=high / expected, p=p)[COLUMNS])


def measure_perils(model: ModelUnderReview) -> PerilTables | None:
    """Score each part of the model that has any rows in the holdout."""
    scores = []
    for part, scored in model.parts.items():
        layout, sample = scored.layout, scored.sampled()
        if len(rows := sample.rows(["policy", "claims", "exposure", *layout.models])):
            whole = None if sample is scored else scored.totals().iloc[0]
            scores.append(performance.overall(rows, layout.models, layout.family, whole).assign(part=part))
    return PerilTables(pd.concat(scores, ignore_index=True)) if scores else None
