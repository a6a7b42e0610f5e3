"""Judges whether so many prices move that the committee should take note."""

from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
from ctcore.review.topics.impact.presenting import movement
from ctcore.review.topics.impact.tables import ImpactTables
from ctcore.review.topics.rates.presenting import held_by_limits
from ctcore.review.topics.rates.tables import ProposalTables


def _impact(results: Results) -> Ruling:
    """Judge the moves from the rival in force alone, since nobody pays a challenger's prices."""
    baseline, proposed = results.layout.impact_baseline, results.find(ProposalTables)
    if proposed and not proposed.summary["has_current"]:
        return "not tested", f"The current prices were not given. {movement(proposed)}"
    if proposed:
        tables: ImpactTables = proposed
        finding = movement(proposed)
    elif baseline:
        tables = results.tables(ImpactTables)
        finding = movement(tables, baseline.phrase)
        if baseline.role != "in force":
            return "not tested", f"No incumbent was given. {finding}"
    else:
        return "not tested", "There is no other model to compare with."
    limit = results.thresholds.dislocation
    if proposed and (change := proposed.new_business_change) is not None:
        finding = f"{held_by_limits(proposed)} {finding}"
        if abs(change) > 0.10 or proposed.share_at_a_limit > limit:
            return "amber", f"{finding} The limits put off a larger move."
    if tables.share_moved > limit:
        return "amber", f"{finding} That is more than the threshold of {limit:.0%}."
    return "green", finding


IMPACT = Check("impact", "Impact", _impact, "impact", revision=2)
