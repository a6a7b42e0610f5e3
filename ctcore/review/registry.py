"""Lists the topics of a review, and runs their measurements, checks and sections."""

from collections.abc import Callable
from dataclasses import replace

from ctcore.analysis.evidence import ResultTables, StoredTables, stored_together
from ctcore.analysis.holdout import ScoredHoldout, measure_level_sizes, measure_one_ways, measure_overall
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.processes import release_memory
from ctcore.review.check import Check
from ctcore.review.results import Results
from ctcore.review.sections import Section, Verdict, says_something
from ctcore.review.topic import CommitteeQuestion, ModelUnderReview, Topic
from ctcore.review.topics.accuracy.topic import ACCURACY
from ctcore.review.topics.adequacy.topic import ADEQUACY
from ctcore.review.topics.credibility.topic import CREDIBILITY
from ctcore.review.topics.data.topic import DATA
from ctcore.review.topics.drivers.topic import DRIVERS
from ctcore.review.topics.groups.topic import GROUPS
from ctcore.review.topics.history.topic import OWN_HISTORY
from ctcore.review.topics.impact.topic import IMPACT_ON_PRICES
from ctcore.review.topics.lapses.topic import LAPSES
from ctcore.review.topics.rates.topic import RATES
from ctcore.review.topics.refit.topic import REFIT
from ctcore.review.topics.renewal_offers.topic import REAL_OFFERS
from ctcore.review.topics.retention.topic import RETENTION
from ctcore.review.topics.rivals.judging import AGAINST_EACH
from ctcore.review.topics.rivals.topic import AGAINST_RIVALS

TOPICS: list[Topic] = [
    DATA,
    RETENTION,
    ACCURACY,
    REFIT,
    AGAINST_RIVALS,
    CREDIBILITY,
    OWN_HISTORY,
    DRIVERS,
    RATES,
    LAPSES,
    IMPACT_ON_PRICES,
    REAL_OFFERS,
    GROUPS,
    ADEQUACY,
]

# These ask what is charged, so a response that sets no prices has none of them.
_ON_PRICES = [RATES, IMPACT_ON_PRICES, GROUPS, ADEQUACY]

# Verdicts are listed topic by topic, except that these lead: the other results mean little if they fail.
_LEADING_CHECKS = ["control_totals", "overall_ae", "by_peril", "leakage", *(check.id for check in AGAINST_EACH)]


def topics_for(layout: Layout) -> list[Topic]:
    """Return the topics that a review of this layout has."""
    return [topic for topic in TOPICS if layout.response.sets_prices or topic not in _ON_PRICES]


def measure_scores(scored: Scored) -> StoredTables:
    """Work out every result table that needs only a scored table."""
    holdout, shared = ScoredHoldout(scored.surveyed()), [measure_overall, measure_one_ways, measure_level_sizes]
    of_topics = [measure for topic in topics_for(scored.layout) for measure in topic.from_scores]
    measured: list[ResultTables | None] = []
    for measure in (*shared, *of_topics):
        if scored.layout.partitions:
            release_memory()
        measured.append(measure(holdout))
    return stored_together(measured)


def measure_with_gbm(model: ModelUnderReview) -> StoredTables:
    """Work out again the result tables that have figures for the GBM."""
    holdout = ScoredHoldout(model.scored.surveyed())
    measured: list[ResultTables | None] = [measure_overall(holdout), measure_one_ways(holdout)]
    for topic in (topic for topic in topics_for(holdout.layout) if topic.reads_gbm(holdout.layout)):
        measured += [measure(holdout) for measure in topic.from_scores]
        measured += [measure(model) for measure in topic.from_model]
    return stored_together(measured)


def measure_model(model: ModelUnderReview) -> StoredTables:
    """Work out every result table that needs the model too."""
    return stored_together(measure(model) for topic in topics_for(model.scored.layout) for measure in topic.from_model)


def checks() -> list[Check]:
    """Return every check, in the order in which verdicts are listed."""
    places = {name: place for place, name in enumerate(_LEADING_CHECKS)}
    every = [check for topic in TOPICS for check in topic.checks]
    return sorted(every, key=lambda check: places.get(check.id, len(places)))


def verdicts(results: Results) -> list[Verdict]:
    """Run every check that applies to a review."""
    asked = {check.id for topic in topics_for(results.layout) for check in topic.checks}
    return [check.verdict(results) for check in checks() if check.id in asked and check.is_part_of(results)]


def question_of(verdict: Verdict) -> CommitteeQuestion:
    """Return the question that a verdict answers. That of a check since retired goes by its section."""
    by_check = {check.id: topic.question for topic in TOPICS for check in topic.checks}
    by_section = {name: topic.question for topic in TOPICS for name in topic.sections}
    return by_check.get(verdict.id) or by_section.get(verdict.section, CommitteeQuestion.OTHER)


def section_writers() -> dict[str, Callable[[Results], Section]]:
    """Return the function that writes each section, by the section's id."""
    return {name: write for topic in TOPICS for name, write in topic.sections.items()}


def section(name: str, results: Results, verdicts: list[Verdict]) -> Section:
    """Write one section, with the verdicts and exhibits of the checks that belong to it."""
    if not any(name in topic.sections for topic in topics_for(results.layout)):
        return Section("", [])
    plain = section_writers()[name](results)
    blocks = list(plain.blocks)
    for check in checks():
        if check.section == name and check.exhibits and check.is_part_of(results) and check.is_measured(results):
            blocks += check.exhibits(results)
    return replace(
        plain,
        blocks=list(filter(says_something, blocks)),
        verdicts=[verdict for verdict in verdicts if verdict.section == name],
    )
