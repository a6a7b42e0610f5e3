"""Measures A/E in bands of price, in segments, in the tails of each number, over time, and for each peril."""

import numpy as np
import pandas as pd
from scipy import sparse

from ctcore.analysis import performance, segments
from ctcore.analysis.evidence import stacked
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.rivals import FITTED
from ctcore.analysis.scored import Scored
from ctcore.analysis.segments import LEAST_EXPECTED, LEAST_ROWS
from ctcore.predictors.predictor import Composite
from ctcore.pricing.changes import EarnedChange, standing
from ctcore.pricing.proposed import ProposedRates
from ctcore.review.topic import ModelUnderReview
from ctcore.review.topics.accuracy.tables import (
    AllRowsTables,
    CalibrationTables,
    DecidedLevelTables,
    PerilTables,
    SearchTables,
    TailTables,
)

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
    in_force = layout.in_force.id if layout.in_force else None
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


def measure_all_rows(holdout: ScoredHoldout) -> AllRowsTables:
    layout, every_row, tables = holdout.layout, holdout.scored.as_tested().within("all"), []
    for j in layout.in_role("other"):
        if layout.bandings[j].kind != "levels":
            totals = every_row.by_segment(j)
            sums = totals[["band", "rows", "exposure", "claims", "scatter"]]
            tables.append(sums.assign(expected=totals[layout.estimate], column=j))
    time = layout.trend_column
    return AllRowsTables(stacked(tables), None if time is None else _covariance_by_band(every_row, time))


def _covariance_by_band(scored: Scored, j: int) -> pd.DataFrame:
    """Return `AllRowsTables.period_covariance`. Expected claims are first rebased to the actual ones."""
    estimate = scored.layout.estimate
    rows = scored.sampled().rows(["policy", f"band_{j} AS band", "claims", f"exposure * {estimate} AS expected"])
    residual = rows["claims"] - rows["expected"] * rows["claims"].sum() / rows["expected"].sum()
    by_policy = sparse.coo_array((residual, (pd.factorize(rows["policy"])[0], rows["band"]))).tocsr()
    pairs = (by_policy.T @ by_policy).tocoo()
    covariance = pairs.data * scored.totals()[estimate].item() / rows["expected"].sum()  # from a sample to the whole
    table = pd.DataFrame({"band": pairs.row, "other_band": pairs.col, "covariance": covariance})
    return table.sort_values(["band", "other_band"], ignore_index=True)


def decided_multiple(model: ModelUnderReview) -> float:
    """Return what an overall change multiplies the tested prices by. A premium's is not in its `price`, and gives 1."""
    proposed = model.tested.changes
    if not (proposed and proposed.pricing and standing(proposed.changes)[0]) or proposed.is_premium:
        return 1.0
    if _is_update(proposed):  # which has earned its level from new experience
        return proposed.pricing.scale
    totals = model.scored.totals().iloc[0]
    return float(totals["price"] / totals[FITTED.id])


def measure_decided_level(model: ModelUnderReview) -> DecidedLevelTables | None:
    """Score a proposal without its overall change, if it has one."""
    if (decided := decided_multiple(model)) == 1:
        return None
    holdout, layout, totals = ScoredHoldout(model.scored), model.scored.layout, model.scored.totals().iloc[0]
    rows = holdout.sample.rows(["policy", "claims", "exposure", *layout.models])
    rows["price"] /= decided
    whole = totals.mask(totals.index == "price", totals["price"] / decided) if holdout.is_sampled else None
    return DecidedLevelTables(performance.overall(rows, layout.models, layout.family, whole).assign(decided=decided))


def _is_update(proposed: ProposedRates) -> bool:
    return any(isinstance(change, EarnedChange) for change in proposed.changes)


def measure_perils(model: ModelUnderReview) -> PerilTables | None:
    """Score each part of the model that has any rows in the holdout."""
    scores = _of_the_fitted_parts(model)
    for part, scored in model.parts.items():
        layout, sample = scored.layout, scored.sampled()
        if len(rows := sample.rows(["policy", "claims", "exposure", *layout.models])):
            whole = None if sample is scored else scored.totals().iloc[0]
            scores.append(performance.overall(rows, layout.models, layout.family, whole).assign(part=part))
    return PerilTables(pd.concat(scores, ignore_index=True)) if scores else None


def _of_the_fitted_parts(model: ModelUnderReview) -> list[pd.DataFrame]:
    """Score the parts of the model under a proposal, so that a fault in one is still put to the committee."""
    proposed, fitted, response = model.tested.changes, model.tested.model, model.scored.layout.response
    if not (proposed and isinstance(fitted, Composite) and response.parts) or _is_update(proposed):
        return []
    holdout = model.scored.sampled().rows(["row", "policy"])
    prices = fitted.scores_by_part(model.tested_policies(holdout["row"]), response.parts)
    scores = []
    for part, (claims, exposure) in model.outcomes_by_part(holdout["row"]).items():
        rows = holdout.assign(claims=claims, exposure=exposure, price=prices[part]["price"].to_numpy())[exposure > 0]
        if len(rows):
            scores.append(performance.overall(rows, ["price"], response.in_part(part).family).assign(part=part))
    return scores
