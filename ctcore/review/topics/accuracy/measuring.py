"""A/E at the ends of each number's range. All rows count, since the holdout has too few there."""

import numpy as np
import pandas as pd

from ctcore.analysis.scored import Scored
from ctcore.analysis.segments import LEAST_EXPECTED, LEAST_ROWS

DEPTHS = (0.0003, 0.001, 0.003, 0.01, 0.03)  # shares of exposure
WIDEST = 0.1  # ties can make a tail wider than its depth; beyond this it is no tail
COLUMNS = ["column", "side", "value", "rows", "exposure", "claims", "expected", "ae", "ae_low", "ae_high", "p"]


def tails(scored: Scored, dispersion: float) -> pd.DataFrame:
    """A row for each tail that has enough claims to test: the values up to `value` (side -1), or from it (side 1).

    Expected claims are rebased to the actual total. `p` is Bonferroni's, for the number of tails tested.
    """
    family, found = scored.layout.family, []
    whole = scored.within("all").totals().iloc[0]
    for j in scored.layout.numbers:
        values = scored.within("all").by_value(j).set_index("value")
        for side in (-1, 1):
            running = values.iloc[::-side].cumsum()
            ends = np.unique(np.searchsorted(running["exposure"] / whole["exposure"], DEPTHS))
            found.append(running.iloc[ends[ends < len(running)]].reset_index().assign(column=j, side=side))
    if not found or not whole["claims"]:
        return pd.DataFrame(columns=COLUMNS)
    table = pd.concat(found, ignore_index=True)
    table["expected"] = table["price"] * whole["claims"] / whole["price"]
    enough = table[["claims", "expected"]].max(axis=1) >= LEAST_EXPECTED * family.claim_size(dispersion)
    table = table[enough & (table["rows"] >= LEAST_ROWS) & (table["exposure"] <= WIDEST * whole["exposure"])]
    claims, expected = table["claims"].to_numpy(), table["expected"].to_numpy()
    own = np.asarray(family.dispersion_within(table, dispersion))
    low, high = family.interval(claims, own)
    p = (len(table) * family.two_sided_p(claims, expected, own)).clip(max=1)
    return table.assign(ae=claims / expected, ae_low=low / expected, ae_high=high / expected, p=p)[COLUMNS]
