"""Measures how P, the weight on the prior, is spread, and sets it beside the classical credibility Z."""

import numpy as np
import pandas as pd

from ctcore.analysis.evidence import stacked
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.scored import Scored
from ctcore.analysis.statistics import buhlmann_straub, rank_correlation
from ctcore.arrays import Floats
from ctcore.review.topics.credibility.tables import WeightTables


def measure_weights(holdout: ScoredHoldout) -> WeightTables | None:
    """Measure P. It reflects the learning data's volumes, so it is set beside those if the portfolio has any."""
    scored, layout = holdout.scored, holdout.layout
    if not layout.has_weights:
        return None
    learning, every_row = scored.within("learning"), scored.within("all")
    if layout.has_refit:
        learning = every_row
    elif learning.totals().empty:
        learning = scored
    rows, factors = holdout.sample.rows(["exposure", "price", "prior_weight"]), layout.in_role("factor")
    weights = every_row.sampled().rows(["exposure", "prior_weight"]) if layout.has_refit else rows
    low, high = np.quantile(rows["price"], [0.05, 0.95], weights=rows["exposure"], method="inverted_cdf")
    volumes, behaviour = by_volume(learning)
    # A level that is new in the holdout is the thinnest of all, and the learning data alone would leave it out.
    on_all_rows = [every_row.by_segment(j, errors=j in factors).assign(column=j) for j in layout.segments]
    by_segment = [learning.by_segment(j).assign(column=j) for j in layout.segments]
    return WeightTables(
        weight_histogram=histogram(weights["prior_weight"], weights["exposure"]),
        price_histogram=histogram(rows["price"], rows["exposure"]),
        weight_by_volume=volumes,
        weight_behaviour=behaviour.assign(sample=learning.sample),
        weight_by_segment=stacked([table.assign(z=classical_z(table) * table["exposure"]) for table in by_segment]),
        weight_range_by_volume=range_by_volume(learning),
        weight_on_all_rows=stacked(on_all_rows),
        price_range=pd.DataFrame({"low": [low], "high": [high]}),
    )


def classical_z(totals: pd.DataFrame) -> Floats:
    """Return each segment's Bühlmann-Straub credibility."""
    return buhlmann_straub(*(totals[name].to_numpy(float) for name in ("rows", "exposure", "claims", "squares")))


def histogram(values: "pd.Series", exposure: "pd.Series", bins: int = 30) -> pd.DataFrame:
    """Return the share of exposure in each bar. The outermost bars also hold the 0.1% beyond them."""
    low, high = values.quantile([0.001, 0.999])
    years, edges = np.histogram(values.clip(low, high), bins, (low, max(high, low + 1e-4)), weights=exposure)
    return pd.DataFrame({"middle": (edges[:-1] + edges[1:]) / 2, "share": years / exposure.sum()})


def by_volume(scored: Scored) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return P against the size of two-way segments, and a one-row summary of how P behaves."""
    bandings, crossed = scored.layout.bandings, _crossed(scored)
    cells = scored.totals(*crossed)
    cells = cells.assign(segments=1, z=classical_z(cells) * cells["exposure"])
    size = _power(cells["exposure"])
    table = (
        cells.groupby(size.rename("power"))[["segments", "exposure", "claims", "prior_weight", "z"]]
        .sum(min_count=1)
        .reset_index()
    )
    table[["prior_weight", "z"]] = table[["prior_weight", "z"]].div(table["exposure"], axis=0)
    summary = {
        "crossed": " x ".join(bandings[j].name for j in crossed),
        "segments": len(cells),
        "with_volume": rank_correlation(cells["prior_weight"] / cells["exposure"], cells["exposure"]),
        "mean": cells["prior_weight"].sum() / cells["exposure"].sum(),
    }
    return table, pd.DataFrame([summary])


def range_by_segment(scored: Scored, j: int) -> pd.DataFrame:
    """Return, for each band, the `low` and `high` between which P lies for nine-tenths of its exposure."""
    return _ranges(_exposure_by_weight(scored, [j]), f"band_{j}")


def range_by_volume(scored: Scored) -> pd.DataFrame:
    """Return the range of P, as `range_by_segment` does, for each size of segment in `by_volume`."""
    crossed = _crossed(scored)
    cells = _exposure_by_weight(scored, crossed)
    size = _power(cells.groupby([f"band_{j}" for j in crossed])["exposure"].transform("sum"))
    return _ranges(cells.assign(power=size), "power").reset_index()


def _crossed(scored: Scored) -> list[int]:
    """Pick the two categorical factors with most levels, which is where data runs thin."""
    bandings = scored.layout.bandings
    return sorted(
        scored.layout.in_role("factor"), key=lambda j: (bandings[j].kind != "levels", -len(bandings[j].labels))
    )[:2]


def _power(exposure: "pd.Series") -> "pd.Series":
    return pd.Series(np.floor(np.log10(exposure.clip(lower=0.1))), exposure.index).astype(int)


def _exposure_by_weight(scored: Scored, by: list[int]) -> pd.DataFrame:
    bands = (f"band_{int(j)}" for j in by)
    return scored.sums({"exposure": "sum(exposure)"}, *bands, "round(prior_weight::DOUBLE, 3) AS weight")


def _ranges(cells: pd.DataFrame, by: str) -> pd.DataFrame:
    cells = cells.sort_values("weight", kind="stable")
    exposure = cells.groupby(by)["exposure"]
    reached = exposure.cumsum() / exposure.transform("sum")
    ends = {"low": 0.05, "high": 0.95}
    return pd.DataFrame({end: cells[reached >= share].groupby(by)["weight"].first() for end, share in ends.items()})
