"""Measures how well each factor, and each column of predictions, foresees claims that it was not measured on."""

import numpy as np
import pandas as pd

from ctcore.analysis import statistics
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.scored import Scored
from ctcore.families import Z95, Policies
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
    sources = {f"value_{j}" if j in layout.numbers else f"band_{j}": ("factor", j) for j in layout.in_role("factor")}
    sources |= {rival.id: (rival.id, -1) for rival in layout.rivals_in("in force")}
    # A risk's history is meant to foretell its claims, and cannot hold its own period's.
    own_price = {"(price / history)::FLOAT" if layout.history else "price": ("price", -1)}
    if is_offer := layout.units.exposure.is_offer:
        # Among quotes, the price alone can rank sales better than any factor ranks claims.
        by_price = {j for j in layout.numbers if layout.bandings[j].name in (PRICE_CHANGE, PRICE_GAP)}
        sources = {name: (kind, j) for name, (kind, j) in sources.items() if j >= 0 and j not in by_price}
        own_price = {}
    tested = []
    for scored, named in ((every_row, sources), (holdout.scored, own_price)):
        rows = _sample(scored, count_column, list(named))
        if rows["claims"].any():
            policy = pd.factorize(rows["policy"])[0]
            for k, (source, j) in enumerate(named.values()):
                tested.append({"source": source, "column": j} | _measures(rows, f"source_{k}", policy))
    table = pd.DataFrame(tested, columns=COLUMNS)
    # That bound is for counts. A chance can be near 1, and the import has looked for one that is.
    return LeakageTables(table.assign(too_sure=0) if is_offer else table)


def _sample(scored: Scored, count_column: str, sources: list[str]) -> pd.DataFrame:
    """Read a sample of whole policies, each in one `half`, or a persistently bad risk would seem to be foreseen."""
    scored = scored.sampled(MOST_ROWS)
    step, kept = 1 + int(scored.totals()["rows"].sum()) // MOST_ROWS, []
    columns = ["policy", f'"{count_column}" AS claims', "exposure"]
    columns += [f"{name} AS source_{k}" for k, name in enumerate(sources)]
    for batch in (batch for chunk in scored.chunks for batch in chunk.batches(columns)):
        draw = pd.util.hash_array(batch["policy"])
        kept.append(pd.DataFrame(batch | {"half": (draw % 2).astype(np.intp)})[draw // 2 % step == 0])
    return pd.concat(kept, ignore_index=True) if kept else pd.DataFrame({"claims": []})


def _measures(rows: pd.DataFrame, name: str, policy: Policies) -> dict[str, float]:
    claims, exposure, half = rows["claims"].to_numpy(float), rows["exposure"].to_numpy(), rows["half"].to_numpy()
    groups = leakage.groups_of(rows[name])
    # Each group's rate is steadied by the exposure that one claim takes.
    rate = leakage.from_other_half(groups, half, claims, exposure, exposure.sum() / claims.sum())
    gini, influence = statistics.gini(claims, exposure, rate)
    reach = Z95 * statistics.standard_error(influence, policy)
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
