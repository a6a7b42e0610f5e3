"""Whose price moves, and is any group treated worse?"""

from ctcore.analysis.rivals import FITTED
from ctcore.analysis.segments import LEAST_EXPECTED
from ctcore.review import proposal
from ctcore.review.checks.check import Check, Judgement
from ctcore.review.outcomes import large_groups, movement
from ctcore.review.results import Results
from ctcore.wording import listed, with_interval


def _impact(results: Results) -> Judgement:
    """Only the rival in force can colour it: nobody pays a challenger's prices."""
    baseline = results.layout.impact_baseline
    if "proposal" in results.evidence and not results.layout.rivals_in("in force"):
        return (
            "not tested",
            f"The current prices were not given. Against the fitted model: {movement(results.evidence, '')[1]}",
        )
    if not baseline:
        return "not tested", "There is no other model to compare with."
    moved, finding = movement(results.evidence, baseline.phrase)
    if baseline.role != "in force":
        return "not tested", f"No incumbent was given. {finding}"
    limit = results.thresholds.dislocation
    if "proposal" in results.evidence and (change := proposal.new_business_change(results.evidence)) is not None:
        finding = f"{proposal.held_by_limits(results.evidence)} {finding}"
        if abs(change) > 0.10 or proposal.share_held(results.evidence) > limit:
            return "amber", f"{finding} The limits put off a larger move, so refer it up."
    if moved > limit:
        return "amber", f"{finding} That is above {limit:.0%}, so refer it up."
    return "green", finding


def _groups(results: Results) -> Judgement:
    if "groups" not in results.evidence:
        return "not tested", "The portfolio has no audit-only column, such as sex or tenure."
    limit, gaps, thin = results.thresholds.group_gap, [], []
    for j in results.layout.in_role("audit"):
        table = large_groups(results, j)
        wide = table[(table["gap"].abs() > limit) & (table["expected"] >= LEAST_EXPECTED * results.claim_size)]
        for _, row in wide[(wide["gap_low"] > 0) | (wide["gap_high"] < 0)].iterrows():
            gaps.append(f"{results.label(j, row['band'])} at {with_interval(row, 'gap', 'change')}")
        sure = table["gap_high"] - table["gap_low"] <= 4 * limit
        thin += [results.label(j, band) for band in table.loc[~sure, "band"]] if len(table) else [results.name(j)]
    if gaps:
        return "amber", f"Look into the A/E gap for {listed(gaps, 3)}."
    if thin:
        return "grey", (
            f"No clear gap, but there are too few claims to rule out one of {2 * limit:.0%} for {listed(thin)}."
        )
    return "green", f"No group has an A/E gap above {limit:.0%} whose interval excludes zero."


def _changes(results: Results) -> Judgement:
    changes = results.evidence["proposal_changes"]
    if results.evidence["rates"]["lower"].isna().all():
        return "not tested", "The fitted model has no intervals to set the changes against."
    if len(outside := changes[changes["outside"] > 0]):
        return "amber", (
            f"Against the evidence, since {'it leaves' if len(outside) == 1 else 'they leave'} a relativity outside "
            f"the model's 95% interval: {'; '.join(outside['change'].head(3))}"
            f"{f'; and {len(outside) - 3} more' if len(outside) > 3 else ''}."
        )
    return "green", "No change leaves a relativity outside the model's 95% interval."


IMPACT = Check("impact", "Impact", _impact, "impact", revision=2)
GROUP_OUTCOMES = Check("group_outcomes", "Group outcomes", _groups, "groups", revision=2)
CHANGES = Check(
    "changes", "Changes and the evidence", _changes, "proposal", applies=lambda layout: FITTED.id in layout.rivals
)
