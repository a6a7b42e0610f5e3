"""Every check, in the order of the committee's questions."""

from ctcore.review.checks import accuracy, credibility, data, directions, leakage, money, outcomes, rivals, tails
from ctcore.review.checks.check import Check
from ctcore.review.results import Results
from ctcore.review.sections import Verdict

CHECKS: list[Check] = [
    data.CONTROL_TOTALS,
    accuracy.OVERALL_AE,
    money.BY_PERIL,
    leakage.LEAKAGE,
    *rivals.AGAINST_EACH,
    accuracy.SEGMENT_AE,
    tails.TAILS,
    credibility.UNCERTAINTY,
    credibility.MEMBERS_AGREE,
    directions.DIRECTIONS,
    outcomes.CHANGES,
    outcomes.IMPACT,
    outcomes.GROUP_OUTCOMES,
    money.LARGE_LOSSES,
    money.JUDGEMENTS,
    money.RATE_ADEQUACY,
]


def verdicts(results: Results) -> list[Verdict]:
    return [check.verdict(results) for check in CHECKS if check.applies(results.layout)]
