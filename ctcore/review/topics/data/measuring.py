"""Measures how well each factor, and each column of predictions, foresees claims that it was not measured on."""

import numpy as np
import pandas as pd

from ctcore.analysis import statistics
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.families import Z95
from ctcore.portfolio.columns import PRICE_CHANGE, PRICE_GAP
from ctcore.portfolio.suggest import leakage
from ctcore.review.topics.data.tables import LeakageTables

MOST_ROWS = 1_000_000
COLUMNS = [
    "source",
    "column",
    "claims",
    "gini",
    "gini_low",
    "gini_high",
    "picked",
    "claim_free",
    "by_chance",
    "too_sure",
]


def measure_leakage(holdout: ScoredHoldout) -> LeakageTables:
    """Test each source on all rows, except the model's own price: that is meant to know the claims it learned from."""
    layout, every_row = holdout.layout, holdout.scored.within("all")
    if not (count_column := layout.response.count_column):
        return LeakageTables(pd.DataFrame([], columns=COLUMNS))
    sources = [
        ("factor", j, f"value_{j}" if j in layout.numbers else f"band_{j}", every_row) for j in layout.in_role("factor")
    ]
    sources += [(rival.id, -1, rival.id, every_row) for rival in layout.rivals_in("in force")]
    # A risk's history is meant to foretell its claims, and cannot hold its own period's.
    sources.append(("price", -1, "(price / history)::FLOAT" if layout.history else "price", holdout.scored))
    if offers := layout.units.exposure.is_offer:
        # Among quotes, the price alone can rank sales better than any factor ranks claims.
        by_price = {j for j in layout.numbers if layout.bandings[j].name in (PRICE_CHANGE, PRICE_GAP)}
        sources = [source for source in sources if source[0] == "factor" and source[1] not in by_price]
    tested = []
    for source, j, name, scored in sources:
        rows = scored.rows(["policy", f'"{count_column}" AS claims', "exposure", f"{name} AS source"])
        # Whole policies go to one half or the other, or a persistently bad risk would seem to be foreseen.
        draw = pd.util.hash_array(rows["policy"].to_numpy())
        kept = draw // 2 % (1 + len(rows) // MOST_ROWS) == 0
        if rows["claims"][kept].any():
            measures = _measures(rows[kept], "source", (draw[kept] % 2).astype(np.intp))
            # That bound is for counts. A chance can be near 1, and the import has looked for one that is.
            measures |= {"too_sure": 0} if offers else {}
            tested.append({"source": source, "column": j} | measures)
    return LeakageTables(pd.DataFrame(tested, columns=COLUMNS))


def _measures(rows: pd.DataFrame, name: str, half: leakage.Groups) -> dict[str, float]:
    claims, exposure = rows["claims"].to_numpy(float), rows["exposure"].to_numpy()
    groups = leakage.groups_of(rows[name])
    # Each group's rate is steadied by the exposure that one claim takes.
    rate = leakage.from_other_half(groups, half, claims, exposure, exposure.sum() / claims.sum())
    gini, influence = statistics.gini(claims, exposure, rate)
    reach = Z95 * statistics.standard_error(influence, pd.factorize(rows["policy"])[0])
    picked = leakage.picked_out(groups, half, claims)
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
