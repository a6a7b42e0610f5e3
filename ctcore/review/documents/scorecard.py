"""What a member reads first: the decision, the money and the evidence, and then the verdicts."""

from collections import Counter

from ctcore.responses.words import Words
from ctcore.review import registry
from ctcore.review.documents import support
from ctcore.review.results import Results
from ctcore.review.sections import STATUS_WORDS, Block, Chart, Section, Verdict, says_something
from ctcore.review.topic import CommitteeQuestion
from ctcore.review.topics.accuracy import presenting as accuracy
from ctcore.review.topics.adequacy import presenting as adequacy
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.tables import AdequacyTables
from ctcore.review.topics.impact import presenting as impact
from ctcore.review.topics.impact.tables import ImpactTables
from ctcore.review.topics.rates import presenting as proposal
from ctcore.review.topics.retention import presenting as retention
from ctcore.wording import listed, rounded_money

LEAST_MOVE = 0.01  # from reported to expected cost, for its steps to be worth a chart


def opening(results: Results, verdicts: list[Verdict]) -> list[Block]:
    """Return what Home and the Scorecard open with. The decision sought is first."""
    return [
        f"Decision sought: {decision_sought(results)}",
        *money(results),
        " ".join(support.sentences(results, verdicts)),
        *charts(results),
    ]


def by_question(verdicts: list[Verdict], words: Words | None = None) -> list[tuple[str, list[Verdict]]]:
    """Group verdicts under the committee's questions. A question with no check is left out."""
    groups: dict[CommitteeQuestion, list[Verdict]] = {question: [] for question in CommitteeQuestion}
    for verdict in verdicts:
        groups[registry.question_of(verdict)].append(verdict)
    titles = {question: question.value for question in CommitteeQuestion}
    if words:
        titles[CommitteeQuestion.EVIDENCE] = words.reworded(CommitteeQuestion.EVIDENCE.value)
    return [(titles[question], answers) for question, answers in groups.items() if answers]


def decision_sought(results: Results) -> str:
    return results.paper.fields.get("decision_sought") or "The preparer has yet to write it."


def answer(results: Results) -> list[str]:
    """Say what a proposal does, and what change is indicated."""
    return [*proposal.headline(results), *adequacy.headline(results), *retention.headline(results)]


def money(results: Results) -> list[str]:
    """Give the `answer`, or say what is at stake where no rate change is worked out."""
    sentences, words = answer(results), results.words
    if results.has(AdequacyTables) and not (indication := Indication(results)).has_premium:
        sentences[-1] += (
            " In all, claims should cost "
            f"{rounded_money(indication.cost(indication.whole), words.currency)}{indication.a_year} on "
            f"{words.exposure(indication.whole['renewing'])}."
        )
    sentences += adequacy.provisos(results)
    if not sentences:
        sentences.append(f"This review is of {words.name} alone, so it indicates no premium and no rate change.")
    in_force = results.layout.in_force
    if in_force and (moves := results.find(ImpactTables)):
        sentences.append(impact.movement(moves, in_force.phrase))
    return sentences


def way_to_the_answer(results: Results) -> list[Chart]:
    """Return the waterfall from reported to expected cost, unless there is none or its steps only cancel out."""
    if not results.has(AdequacyTables):
        return []
    indication = Indication(results)
    steps = indication.steps()
    if not indication.has_premium and abs(steps[-1].reached - steps[0].reached) <= LEAST_MOVE * steps[0].reached:
        return []
    return _first_chart(adequacy.indicated_change(results))


def charts(results: Results) -> list[Chart]:
    """Pick the chart of the way to the answer in money, if there is one, and that of how well the model predicts."""
    return [*retention.charts(results), *way_to_the_answer(results), *_first_chart(accuracy.accuracy(results))]


def _first_chart(section: Section) -> list[Chart]:
    return [block for block in section.blocks if isinstance(block, Chart) and says_something(block)][:1]


def headline(verdicts: list[Verdict]) -> str:
    """Count the verdicts of each colour, in a sentence."""
    counts = Counter(verdict.status for verdict in verdicts)
    tally = listed((f"{counts[status]} {status}" for status in STATUS_WORDS if counts[status]), 5)
    return (
        f"Of {len(verdicts)} checks: {tally}. Grey means that the data cannot tell; neither it nor an untested check "
        "is a pass."
    )


def gravest_first(verdicts: list[Verdict]) -> list[Verdict]:
    return sorted(verdicts, key=lambda verdict: list(STATUS_WORDS).index(verdict.status))


def scorecard(verdicts: list[Verdict], caption: str) -> Section:
    """Write the section of all the verdicts, gravest first."""
    return Section("Scorecard", [headline(verdicts)], gravest_first(verdicts), caption)
