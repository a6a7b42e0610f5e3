"""Measures outcomes by audit-only group, and how well the rating factors stand in for the group."""

import numpy as np
import pandas as pd

from ctcore.analysis.evidence import stacked
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.layout import Layout
from ctcore.families import Z95, Family
from ctcore.review.topics.groups.tables import GroupTables

MOST_GROUPS = 6
MOST_ROWS = 60_000
LEAST_ROWS = 30


def measure_groups(holdout: ScoredHoldout) -> GroupTables | None:
    layout, rows = holdout.layout, holdout.rows
    if not (audited := layout.in_role("audit")):
        return None
    groups = []
    for j in audited:
        policies = holdout.scored.policies(j)
        groups.append(gaps(holdout.scored.by_segment(j), policies, holdout.dispersion, layout.family).assign(column=j))
    return GroupTables(stacked(groups), stacked([proxy_strength(rows, layout, j) for j in audited]))


def gaps(totals: pd.DataFrame, policies: "pd.Series", dispersion: float, family: Family) -> pd.DataFrame:
    """Add each group's A/E relative to everyone else's, less 1. Half a claim on each side steadies small counts."""
    half = family.claim_size(dispersion) / 2
    claims, others = totals["claims"] + half, totals["claims"].sum() - totals["claims"] + half
    ratio = (claims / totals["price"]) / (others / (totals["price"].sum() - totals["price"]).replace(0, np.nan))
    reach = np.exp(Z95 * np.sqrt(family.dispersion_within(totals, dispersion) / claims + dispersion / others))
    return totals.assign(
        policies=totals["band"].map(policies), gap=ratio - 1, gap_low=ratio / reach - 1, gap_high=ratio * reach - 1
    )


def proxy_strength(rows: pd.DataFrame, layout: Layout, j: int) -> pd.DataFrame:
    """Measure how well each factor, then all together, tell the groups of column `j` apart on rows not learned from.

    The measure is the area under the ROC curve, averaged over groups: 0.5 is chance, and 1 gives the group away.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score

    factors = layout.in_role("factor")
    rows = rows[rows[f"band_{j}"] < layout.bandings[j].missing_band]
    rows = rows.sample(min(len(rows), MOST_ROWS), random_state=0)
    counts, third = rows[f"band_{j}"].value_counts(), pd.factorize(rows["policy"])[0] % 3
    areas, weights = [], []
    groups = counts.index[: MOST_GROUPS if len(counts) > 2 else 1]  # of two, each is told as well as the other
    for group in groups if factors else ():
        member = rows[f"band_{j}"] == group
        sizes = [side[third == part].sum() for side in (member, ~member) for part in range(3)]
        if min(sizes) < LEAST_ROWS / 3:
            continue
        # One third learns each band's share of the group, the next learns to combine them, and the last is the test.
        shares = pd.DataFrame(
            {k: rows[f"band_{k}"].map(member[third == 0].groupby(rows[f"band_{k}"]).mean()) for k in factors}
        )
        features = shares.fillna(member.mean()).to_numpy()
        combined = HistGradientBoostingClassifier(max_iter=40, max_depth=3, early_stopping=False, random_state=0)
        together = combined.fit(features[third == 1], member[third == 1]).predict_proba(features[third == 2])[:, 1]
        areas.append([roc_auc_score(member[third == 2], score) for score in (*features[third == 2].T, together)])
        weights.append(member.sum())
    if not areas:
        return pd.DataFrame(columns=["column", "factor", "auc"])
    return pd.DataFrame({"column": j, "factor": [*factors, -1], "auc": np.average(areas, axis=0, weights=weights)})
