"""Whose price moves, and is any group treated worse?"""

from ctcore.review.check import Check, Judgement
from ctcore.review.results import Results
from ctcore.review.topics.impact.presenting import movement
from ctcore.review.topics.rates import presenting as proposal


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


IMPACT = Check("impact", "Impact", _impact, "impact", revision=2)
