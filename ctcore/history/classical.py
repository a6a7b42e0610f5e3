"""The classical view of credibility: each risk's own experience, its Z, its prior and its credibility premium."""

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.history.context import PastExperience, RiskRows
from ctcore.history.periods import NO_RISK
from ctcore.history.rule import HistoryRule


def by_risk(rule: HistoryRule, rows: RiskRows, past: PastExperience, lower: Floats, upper: Floats) -> pd.DataFrame:
    """Price each risk's next period, if it is then as it was in its latest year.

    The largest comes first and, of those of one size, that which history moves most.
    `lower` and `upper` are the ends of the interval of each row's rate by its factors. The table is indexed by risk,
    and has one `row` of it, its `rows` and `exposure`, the rule's inputs, and four rates: `own_experience`, `prior`,
    and `premium` = `credibility` x the first + (1 - `credibility`) x the second, from `lower` to `upper`.
    """
    exposure = rows["exposure"]
    table = rows.table.assign(
        prior=rows[f"expected_{rows.measures[-1]}"], lower=lower * exposure, upper=upper * exposure
    )
    table = table[(table["risk"] != NO_RISK) & (exposure > 0) & table["start"].notna()]
    grouped = table.groupby("risk")
    risks = grouped.agg(row=("row", "last"), rows=("row", "size"), exposure=("exposure", "sum"))
    is_recent = table["start"] > grouped["start"].transform("max") - 0.99
    recent = table[is_recent].groupby("risk")[["exposure", "prior", "lower", "upper"]].sum()
    prior, least, most = ((recent[name] / recent["exposure"]).to_numpy() for name in ("prior", "lower", "upper"))

    keys = risks.index.to_numpy(np.uint64)
    inputs = past.inputs(rule, keys, past.next_start(keys)).set_axis(risks.index)
    estimate = rule.estimate(inputs)
    least, most = estimate.interval(prior, least, most)
    risks = risks.join(inputs).assign(
        own_experience=prior * estimate.own_experience,
        credibility=estimate.credibility,
        prior=prior,
        premium=prior * estimate.multiplier,
        lower=least,
        upper=most,
    )
    order = pd.DataFrame({"size": risks["exposure"].round(6), "move": np.abs(np.log(estimate.multiplier)).round(9)})
    return risks.loc[order.assign(row=-risks["row"]).sort_values(["size", "move", "row"], ascending=False).index]
