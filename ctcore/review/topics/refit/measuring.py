"""Measures how far the refit moved from the tested fit, beside how far the holdout's claims should move it.

An estimate that is revised by new data moves with the variance that it loses. If the holdout is a share h of a
segment's evidence, that is at most h times the variance that the tested fit stated. New claims can also show that a
segment deserved more credibility than it had, so it is always allowed the move of its own raw experience. For a model
that states no errors, that is the only measure.
"""

import numpy as np
import pandas as pd
from scipy import special

from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.scored import Scored
from ctcore.analysis.segments import LEAST_EXPECTED
from ctcore.review.topics.refit.tables import WHOLE_BOOK, RefitTables

MOST_ROWS = 200_000  # over which single policies' moves are summed up


def measure_refit(holdout: ScoredHoldout) -> RefitTables | None:
    if not holdout.scored.tested:
        return None
    refit, dispersion = holdout.scored.within("all"), holdout.dispersion
    whole = _moves(refit, dispersion).assign(column=WHOLE_BOOK, band=0)
    overall = whole.iloc[0]
    by_factor = [
        _moves(refit, dispersion, j, least_share=overall["share"]).assign(column=j)
        for j in holdout.layout.in_role("factor")
    ]
    segments = pd.concat(by_factor).dropna()
    segments["move"] = (1 + segments["move"]) / (1 + overall["move"]) - 1
    # The whole book has half the chance of a false alarm, and the segments share the other half.
    moves = pd.concat([whole.assign(tests=2), segments.assign(tests=2 * len(segments))], ignore_index=True)
    chance = 2 * special.ndtr(-np.abs(np.log1p(moves["move"])) / moves["error"])
    moves["p"] = (moves.pop("tests") * chance).clip(upper=1)
    return RefitTables(moves, _policy_moves(refit))


def _moves(refit: Scored, dispersion: float, *by: int, least_share: float = 0.0) -> pd.DataFrame:
    """Return the move of each band of one column, or of the whole book, with the error that chance gives it.

    A thin segment borrows from the rest of the book, so its share of new evidence is at least `least_share`.
    """
    layout, tested = refit.layout, refit.as_tested()

    def totals(scored: Scored, *, errors: bool) -> pd.DataFrame:
        table = scored.totals(*by, errors=errors)
        return table.set_axis(table[f"band_{by[0]}"] if by else table.index).rename_axis("band")

    before, after = totals(tested, errors=True), totals(refit, errors=False)
    expected = before[layout.estimate]
    share = totals(tested.within("holdout"), errors=False)[layout.estimate].reindex(before.index).fillna(0) / expected
    within, learned = layout.family.dispersion_within(before, dispersion), expected * (1 - share)
    least = LEAST_EXPECTED * layout.family.claim_size(dispersion) if by else 0
    variance = np.maximum(within / learned.where(learned >= least), before.get("price_error", 0) ** 2)
    table = {
        "exposure": before["exposure"],
        "share": share,
        "move": after[layout.estimate] / expected - 1,
        "error": np.sqrt(variance * share.clip(lower=least_share)),
    }
    return pd.DataFrame(table).reset_index()


def _policy_moves(refit: Scored) -> pd.DataFrame:
    refit = refit.sampled(MOST_ROWS)
    layout, step = refit.layout, 1 + int(refit.totals()["rows"].iloc[0]) // MOST_ROWS
    ends = ["lower", "upper"] if layout.terms else []
    rows = refit.as_tested().rows(["row", "exposure", f"{layout.estimate} AS before", *ends], one_in=step)
    rows = rows.merge(refit.rows(["row", f"{layout.estimate} AS after"], one_in=step), on="row").query("before > 0")
    sizes, exposure = (rows["after"] / rows["before"] - 1).abs().to_numpy(), rows["exposure"].to_numpy()
    median, most = np.quantile(sizes, [0.5, 0.95], weights=exposure, method="inverted_cdf")
    outside = np.average(~rows["after"].between(rows["lower"], rows["upper"]), weights=exposure) if ends else np.nan
    return pd.DataFrame([{"median": median, "most": most, "outside": outside}])
