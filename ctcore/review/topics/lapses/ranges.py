"""Puts 95% ranges on the figures after lapses."""

import numpy as np
import pandas as pd

from ctcore.review.results import Results
from ctcore.review.topics.adequacy.indication import Indication

MEASURES = ("policies", "retention", "premium", "claims", "loss_ratio", "profit")
_DOUBTS = ("sensitivity", "retention", "cost")  # with which the names of cases start


def measures(sums: pd.DataFrame, offered: float) -> pd.DataFrame:
    """Add the `MEASURES` that are not sums. `offered` is the number of policies that are offered renewal."""
    return sums.assign(
        retention=sums["policies"] / offered,
        loss_ratio=sums["claims"] / sums["premium"],
        profit=sums["premium"] - sums["claims"] - sums["reinsurance"] - sums["expenses"],
    )


def estimates(results: Results, outcomes: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Return the `MEASURES` from a table of `lapse_outcomes`, with a range for each figure after lapses.

    The keys are "today_all_renew", "proposed_all_renew", "today", "proposed" and "difference". Each doubt is taken
    over its range, for today's rates and the proposal together, and the doubts add in quadrature.
    """
    cost_range, cases = Indication(results).cost_range, {}
    for rates in ("today", "proposed"):
        sums = outcomes[outcomes["rates"] == rates].set_index("case").drop(columns="rates").astype(float)
        for case, multiple in zip(("cost low", "cost high"), cost_range, strict=True):
            sums.loc[case] = sums.loc["expected"]
            sums.loc[case, ["claims", "reinsurance"]] *= multiple
        cases[rates] = measures(sums, float(sums["policies"]["all renew"]))[list(MEASURES)]
    unchanged = {f"{rates}_all_renew": _as_figures(table.loc["all renew"]) for rates, table in cases.items()}
    cases["difference"] = cases["proposed"] - cases["today"]
    return unchanged | {name: _with_ranges(table) for name, table in cases.items()}


def _with_ranges(cases: pd.DataFrame) -> dict[str, float]:
    expected = cases.loc["expected"]
    by_doubt = (cases[cases.index.str.startswith(doubt)] for doubt in _DOUBTS)
    moves = [tried - expected for tried in by_doubt if len(tried)]
    below = np.sqrt(sum(move.min().clip(upper=0) ** 2 for move in moves))
    above = np.sqrt(sum(move.max().clip(lower=0) ** 2 for move in moves))
    return _as_figures(
        pd.concat([expected, (expected - below).add_suffix("_low"), (expected + above).add_suffix("_high")])
    )


def _as_figures(row: "pd.Series | pd.DataFrame") -> dict[str, float]:
    return dict(zip(map(str, row.index), row.to_numpy(float).tolist(), strict=True))
