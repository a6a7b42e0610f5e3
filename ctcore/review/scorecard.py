"""What a member reads first: the decision, the money and the evidence, and then the verdicts."""

from collections import Counter

from ctcore.review import adequacy, outcomes, performance, proposal, support
from ctcore.review.indication import Indication
from ctcore.review.results import Results
from ctcore.review.sections import STATUS_WORDS, Block, Chart, Section, Verdict
from ctcore.wording import listed, rounded_money

_RIVALS, _OTHER = "Does it beat what we run?", "Other checks"
# Each of the committee's questions, with the ids of its checks and then the topics of any others.
QUESTIONS = {
    "Is the data right?": ("control_totals", "leakage", "data"),
    "Is the model right on data it has not seen?": (
        "overall_ae",
        "by_peril",
        "segment_ae",
        "tails",
        "accuracy",
        "segments",
        "perils",
    ),
    _RIVALS: ("challengers",),
    "Where does it stand on little evidence, and why this price?": (
        "uncertainty",
        "members_agree",
        "directions",
        "weights",
        "estimates",
        "importance",
        "register",
    ),
    "Whose price moves, and is any group treated worse?": ("impact", "group_outcomes", "groups"),
    "What should we charge, and what does it do to the loss ratio?": (
        "rate_adequacy",
        "changes",
        "large_losses",
        "judgements",
        "adequacy",
        "proposal",
    ),
}


def opening(results: Results, verdicts: list[Verdict]) -> list[Block]:
    return [
        f"Decision sought: {decision_sought(results)}",
        *money(results),
        " ".join(support.sentences(results, verdicts)),
        *charts(results),
    ]


def by_question(verdicts: list[Verdict]) -> list[tuple[str, list[Verdict]]]:
    """Questions with no check are left out."""
    places = {name: question for question, names in QUESTIONS.items() for name in names}
    found: dict[str, list[Verdict]] = {question: [] for question in (*QUESTIONS, _OTHER)}
    for verdict in verdicts:
        by_topic = _RIVALS if verdict.id.startswith("against_") else places.get(verdict.topic, _OTHER)
        found[places.get(verdict.id, by_topic)].append(verdict)
    return [(question, answers) for question, answers in found.items() if answers]


def decision_sought(results: Results) -> str:
    return results.paper.fields.get("decision_sought") or "The preparer has yet to write it."


def answer(results: Results) -> list[str]:
    """The money, before the checks."""
    return [*proposal.headline(results, results.evidence), *adequacy.headline(results)]


def money(results: Results) -> list[str]:
    """As `answer`, but it also says what is at stake where no rate change is worked out."""
    said, response = answer(results), results.response
    if "rate_adequacy" in results.evidence and not (found := Indication(results)).has_premium:
        said[-1] += (
            " In all, claims should cost "
            f"{rounded_money(found.cost(found.whole), response.words.currency)}{found.a_year} on "
            f"{response.words.exposure(found.whole['renewing'])}."
        )
    said += adequacy.provisos(results)
    if not said:
        said.append(f"This review is of {response.words.name} alone, so it indicates no premium and no rate change.")
    in_force = results.layout.rivals_in("in force")
    if "impact_shares" in results.evidence and in_force:
        said.append(outcomes.movement(results.evidence, in_force[0].phrase)[1])
    return said


def charts(results: Results) -> list[Chart]:
    """The way to the answer in money, if there is one, and how well the model predicts."""
    sections = adequacy.indicated_change(results), performance.accuracy(results)
    drawn = (
        [block for block in section.blocks if isinstance(block, Chart) and len(block.x) > 1] for section in sections
    )
    return [found[0] for found in drawn if found]


def headline(verdicts: list[Verdict]) -> str:
    counts = Counter(verdict.status for verdict in verdicts)
    tally = listed((f"{counts[status]} {status}" for status in STATUS_WORDS if counts[status]), 5)
    return (
        f"Of {len(verdicts)} checks: {tally}. Grey means that the data cannot tell; neither it nor an untested check "
        "is a pass."
    )


def gravest_first(verdicts: list[Verdict]) -> list[Verdict]:
    return sorted(verdicts, key=lambda verdict: list(STATUS_WORDS).index(verdict.status))


def scorecard(verdicts: list[Verdict], basis: str) -> Section:
    return Section("Scorecard", [headline(verdicts)], gravest_first(verdicts), basis)
