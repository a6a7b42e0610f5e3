"""The sections of evidence that pages and documents share, each known by an id."""

from collections.abc import Callable
from dataclasses import replace

from ctcore.review import (
    adequacy,
    credibility,
    cross_checks,
    data,
    drivers,
    judgements,
    large_losses,
    moves,
    outcomes,
    performance,
    perils,
    proposal,
    rate_tables,
)
from ctcore.review.checks.registry import CHECKS
from ctcore.review.results import Results
from ctcore.review.sections import Section, Verdict, says_something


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
    "challengers": performance.challengers,
    "segments": performance.where_to_look,
    "weights": credibility.weights,
    "thinnest": credibility.thinnest,
    "estimates": credibility.prior_and_individual,
    "leading_factor": credibility.leading_factor,
    "importance": drivers.importance,
    "impact": lambda results: outcomes.impact(_by_printed_columns(results)),
    "groups": outcomes.group_outcomes,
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
