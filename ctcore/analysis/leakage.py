"""How well each factor, and each column of predictions, tells the claims of policies that it was not measured on."""

import numpy as np
import pandas as pd

from ctcore.analysis import statistics
from ctcore.analysis.scored import Scored
from ctcore.families import Z95
from ctcore.portfolio.suggest.leakage import Groups, from_other_half, groups_of, picked_out

MOST_ROWS = 1_000_000
COLUMNS = ["source", "column", "claims", "gini", "gini_low", "gini_high", "picked", "claim_free", "by_chance"]
COLUMNS.append("too_sure")


def leakage(scored: Scored) -> pd.DataFrame:
    """A row for each source: "factor", with its banding as `column`, or the id of a model.

    All rows count, except for the model's own price: it is meant to know the claims that it learned from.
    """
    layout, found = scored.layout, []
    sources = [
        ("factor", j, f"value_{j}" if j in layout.numbers else f"band_{j}", "all") for j in layout.in_role("factor")
    ]
    sources += [(rival.id, -1, rival.id, "all") for rival in layout.rivals_in("in force")]
    sources.append(("price", -1, "price", "holdout"))
    for source, j, name, sample in sources if layout.response.count_column else ():
        columns = ["policy", f'"{layout.response.count_column}" AS claims', "exposure", name]
        rows = (scored.within("all") if sample == "all" else scored).rows(columns)
        # Whole policies go to one half or the other, or a persistently bad risk would seem to be foreseen.
        draw = pd.util.hash_array(rows["policy"].to_numpy())
        kept = draw // 2 % (1 + len(rows) // MOST_ROWS) == 0
        if rows["claims"][kept].any():
            measures = _measures(rows[kept], name, (draw[kept] % 2).astype(np.intp))
            found.append({"source": source, "column": j} | measures)
    return pd.DataFrame(found, columns=COLUMNS)


def _measures(rows: pd.DataFrame, name: str, half: Groups) -> dict[str, float]:
    claims, exposure = rows["claims"].to_numpy(float), rows["exposure"].to_numpy()
    groups = groups_of(rows[name])
    # Each group's rate is steadied by the exposure that one claim takes.
    rate = from_other_half(groups, half, claims, exposure, exposure.sum() / claims.sum())
    gini, influence = statistics.gini(claims, exposure, rate)
    reach = Z95 * statistics.standard_error(influence, pd.factorize(rows["policy"])[0])
    picked = picked_out(groups, half, claims)
    return {
        "claims": claims.sum(),
        "gini": gini,
        "gini_low": gini - reach,
        "gini_high": gini + reach,
        "picked": picked.rows,
        "claim_free": picked.claim_free,
        "by_chance": picked.least_claim_free,
        "too_sure": int(picked.too_sure),
    }
