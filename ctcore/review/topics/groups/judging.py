"""Judges whether any audit-only group is charged more for its claims than others are."""

from ctcore.analysis.segments import LEAST_EXPECTED
from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
from ctcore.review.topics.groups.presenting import large_groups
from ctcore.review.topics.groups.tables import GroupTables
from ctcore.wording import listed, with_interval


def _groups(results: Results) -> Ruling:
    if not results.has(GroupTables):
        return "not tested", "The portfolio has no audit-only column, such as sex or tenure."
    limit, gaps, thin = results.thresholds.group_gap, [], []
    for j in results.layout.in_role("audit"):
        table = large_groups(results, j)
        wide = table[(table["gap"].abs() > limit) & (table["expected"] >= LEAST_EXPECTED * results.claim_size)]
        for _, row in wide[(wide["gap_low"] > 0) | (wide["gap_high"] < 0)].iterrows():
            gaps.append(f"{results.label(j, row['band'])} at {with_interval(row, 'gap', 'change')}")
        is_narrow = table["gap_high"] - table["gap_low"] <= 4 * limit
        thin += [results.label(j, band) for band in table.loc[~is_narrow, "band"]] if len(table) else [results.name(j)]
    if gaps:
        return "amber", f"Look into the A/E gap for {listed(gaps, 3)}."
    if thin:
        return "grey", (
            f"No clear gap, but there are too few claims to rule out one of {2 * limit:.0%} for {listed(thin)}."
        )
    return "green", f"No group has an A/E gap above {limit:.0%} whose interval excludes zero."


GROUP_OUTCOMES = Check("group_outcomes", "Group outcomes", _groups, "groups", revision=2, needs_holdout=True)
