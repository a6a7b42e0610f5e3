"""A review's verdicts, gravest first."""

from collections import Counter

from ctcore.review import adequacy, proposal
from ctcore.review.results import Results
from ctcore.review.sections import STATUS_WORDS, Section, Verdict
from ctcore.wording import listed


def answer(results: Results) -> list[str]:
    """The money, before the checks."""
    return [*proposal.headline(results, results.evidence), *adequacy.headline(results)]


def headline(verdicts: list[Verdict]) -> str:
    counts = Counter(verdict.status for verdict in verdicts)
    tally = listed((f"{counts[status]} {status}" for status in STATUS_WORDS if counts[status]), 5)
    return (
        f"Of {len(verdicts)} checks: {tally}. Grey means that the data cannot tell; neither it nor an untested check "
        "is a pass."
    )


def scorecard(verdicts: list[Verdict], basis: str) -> Section:
    ranked = sorted(verdicts, key=lambda verdict: list(STATUS_WORDS).index(verdict.status))
    return Section("Scorecard", [headline(verdicts)], ranked, basis)
