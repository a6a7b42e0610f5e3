"""Where does the model stand on little evidence? P is always the weight on the prior."""

import numpy as np
import pandas as pd

from ctcore.analysis.scored import Scored
from ctcore.analysis.statistics import buhlmann_straub, rank_correlation
from ctcore.responses.family import Floats


def classical_z(totals: pd.DataFrame) -> Floats:
    return buhlmann_straub(*(totals[name].to_numpy(float) for name in ("rows", "exposure", "claims", "squares")))


def histogram(values: "pd.Series", exposure: "pd.Series", bins: int = 30) -> pd.DataFrame:
    """Shares of exposure. The outermost bars also hold the 0.1% beyond them."""
    low, high = values.quantile([0.001, 0.999])
    years, edges = np.histogram(values.clip(low, high), bins, (low, max(high, low + 1e-4)), weights=exposure)
    return pd.DataFrame({"middle": (edges[:-1] + edges[1:]) / 2, "share": years / exposure.sum()})


def by_volume(scored: Scored) -> tuple[pd.DataFrame, pd.DataFrame]:
    """P against the size of two-way segments, and a one-row summary of how P behaves.

    The segments cross the two categorical factors with most levels, which is where data runs thin.
    """
    bandings = scored.layout.bandings
    factors = scored.layout.in_role("factor")
    crossed = sorted(factors, key=lambda j: (bandings[j].kind != "levels", -len(bandings[j].labels)))[:2]
    cells = scored.totals(*crossed)
    cells = cells.assign(segments=1, z=classical_z(cells) * cells["exposure"])
    size = np.floor(np.log10(cells["exposure"].clip(lower=0.1))).astype(int)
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
