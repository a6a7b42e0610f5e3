"""Every check, in the order of the committee's questions."""

from collections.abc import Callable
from dataclasses import replace

from ctcore.review.check import Check
from ctcore.review.results import Results
from ctcore.review.sections import Section, Verdict, says_something
from ctcore.review.topics.accuracy import perils
from ctcore.review.topics.accuracy import presenting as performance
from ctcore.review.topics.accuracy.judging import BY_PERIL, OVERALL_AE, SEGMENT_AE, TAILS
from ctcore.review.topics.adequacy import cross_checks, judgements, large_losses
from ctcore.review.topics.adequacy import presenting as adequacy
from ctcore.review.topics.adequacy.judging import JUDGEMENTS, LARGE_LOSSES, RATE_ADEQUACY
from ctcore.review.topics.credibility import presenting as credibility
from ctcore.review.topics.credibility.judging import MEMBERS_AGREE, UNCERTAINTY
from ctcore.review.topics.data import presenting as data
from ctcore.review.topics.data.judging import CONTROL_TOTALS, LEAKAGE
from ctcore.review.topics.drivers import moves
from ctcore.review.topics.drivers import presenting as drivers
from ctcore.review.topics.drivers.judging import DIRECTIONS
from ctcore.review.topics.groups.judging import GROUP_OUTCOMES
from ctcore.review.topics.groups.presenting import group_outcomes
from ctcore.review.topics.impact import presenting as outcomes
from ctcore.review.topics.impact.judging import IMPACT
from ctcore.review.topics.rates import presenting as proposal
from ctcore.review.topics.rates import rate_tables
from ctcore.review.topics.rates.judging import CHANGES
from ctcore.review.topics.rivals.judging import AGAINST_EACH
from ctcore.review.topics.rivals.presenting import challengers

CHECKS: list[Check] = [
    CONTROL_TOTALS,
    OVERALL_AE,
    BY_PERIL,
    LEAKAGE,
    *AGAINST_EACH,
    SEGMENT_AE,
    TAILS,
    UNCERTAINTY,
    MEMBERS_AGREE,
    DIRECTIONS,
    CHANGES,
    IMPACT,
    GROUP_OUTCOMES,
    LARGE_LOSSES,
    JUDGEMENTS,
    RATE_ADEQUACY,
]


def verdicts(results: Results) -> list[Verdict]:
    return [check.verdict(results) for check in CHECKS if check.applies(results.layout)]


def _by_printed_columns(results: Results) -> Results:
    """Moves by bands of a premium, or of another column that is no factor, say nothing of who pays more."""
    if "impact_segments" not in results.evidence:
        return results
    moves = results.evidence["impact_segments"]
    kept = moves[moves["column"].map(results.is_printed).astype(bool)]
    return replace(results, evidence=results.evidence | {"impact_segments": kept})


TOPICS: dict[str, Callable[[Results], Section]] = {
    "data": lambda results: data.reconciliation(results.portfolio),
    "register": drivers.register,
    "moves": lambda results: moves.from_the_tariff(results.with_pooled_tables()),
    "proposal": lambda results: proposal.what_it_does(results, results.evidence),
    "rates": lambda results: rate_tables.every_factor(results, results.evidence),
    "adequacy": adequacy.indicated_change,
    "adequacy_by_factor": adequacy.by_factor,
    "large_losses": large_losses.large_losses,
    "judgements": judgements.development_and_trend,
    "cross_checks": cross_checks.cross_checks,
    "perils": perils.by_peril,
    "peril_relativities": perils.relativities,
    "accuracy": performance.accuracy,
    "challengers": challengers,
    "segments": performance.where_to_look,
    "weights": credibility.weights,
    "thinnest": credibility.thinnest,
    "estimates": credibility.prior_and_individual,
    "leading_factor": credibility.leading_factor,
    "importance": drivers.importance,
    "impact": lambda results: outcomes.impact(_by_printed_columns(results)),
    "groups": group_outcomes,
    "one_ways": performance.one_ways,
    "weights_by_factor": credibility.weights_by_factor,
    "relativities": drivers.relativities,
}


def section(topic: str, results: Results, verdicts: list[Verdict]) -> Section:
    """With the verdicts and exhibits of the checks that belong to it."""
    plain = TOPICS[topic](results)
    blocks = list(plain.blocks)
    for check in CHECKS:
        if check.topic == topic and check.exhibits and check.applies(results.layout) and check.is_measured(results):
            blocks += check.exhibits(results)
    return replace(
        plain,
        blocks=list(filter(says_something, blocks)),
        verdicts=[verdict for verdict in verdicts if verdict.topic == topic],
    )
