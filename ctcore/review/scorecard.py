"""Every section of evidence in the committee's order, and their verdicts in one list."""

from collections import Counter

from ctcore.review import credibility, data, drivers, outcomes, performance
from ctcore.review.case import Case
from ctcore.review.paper import Paper
from ctcore.review.sections import STATUS_WORDS, Section, Verdict
from ctcore.wording import listed


def checked_sections(case: Case, paper: Paper) -> list[Section]:
    return [
        data.reconciliation(case.portfolio, case.thresholds),
        performance.accuracy(case),
        performance.challengers(case),
        performance.where_to_look(case),
        credibility.weights(case, []),
        credibility.prior_and_individual(case, []),
        drivers.register(case, paper.register_entries),
        outcomes.impact(case),
        outcomes.group_outcomes(case),
    ]


def verdicts(case: Case, paper: Paper) -> list[Verdict]:
    return [verdict for section in checked_sections(case, paper) for verdict in section.verdicts]


def headline(found: list[Verdict]) -> str:
    counts = Counter(verdict.status for verdict in found)
    tally = listed((f"{counts[status]} {status}" for status in STATUS_WORDS if counts[status]), 5)
    return (
        f"Of {len(found)} checks: {tally}. Grey means that the data cannot tell; neither it nor an untested check is "
        "a pass."
    )


def scorecard(case: Case, checked: list[Section]) -> Section:
    found = [verdict for section in checked for verdict in section.verdicts]
    return Section(
        "Scorecard", [headline(found)], sorted(found, key=lambda v: list(STATUS_WORDS).index(v.status)), case.basis
    )
