"""Is the premium enough? Sums of cost, step by step, and of premium, over all rows."""

import pandas as pd

from ctcore.analysis.scored import Scored

_COST = ["count", "incurred", "capped", "loaded", "developed", "ultimate", "claims", "exposure"]


def _sums(scored: Scored) -> dict[str, str]:
    """Those that start `renewing_` are for a year of the policies written most lately."""
    present = scored.columns
    sums = {name: f'sum("{name}")' for name in _COST}
    sums |= {"scatter": "sum((claims - exposure * price) ** 2)", "renewing": "sum(renewing)", "rows": "count(*)"}
    for name in (name for name in ("price", "charged", "current", "fitted", "proposed") if name in present):
        sums |= {name: f'sum(exposure * "{name}")', f"renewing_{name}": f'sum(renewing * "{name}")'}
    if "earned" in present:  # `exposure` lacks any periods that were left out
        sums |= {"earned": "sum(earned)"} | (
            {"earned_charged": "sum(earned * charged)"} if "charged" in present else {}
        )
    return sums


def adequacy(scored: Scored) -> dict[str, pd.DataFrame]:
    every, sums = scored.within("all"), _sums(scored)
    by_segment = [
        every.sums(sums, f"band_{j}").rename(columns={f"band_{j}": "band"}).assign(column=j)
        for j in scored.layout.in_role("factor")
    ]
    return {
        "rate_adequacy": every.sums(sums, "year"),
        "adequacy_by_segment": pd.concat(by_segment or [pd.DataFrame(columns=["column"])], ignore_index=True),
    }
