"""Puts sections together as the committee paper and the model documentation."""

from dataclasses import replace

from ctcore.review import (
    committee_paper,
    documentation,
    drilling,
    formulas,
    method,
    minute,
    scorecard,
    sensitivity,
    topics,
)
from ctcore.review.edition import TITLES, Edition, Outline
from ctcore.review.glossary import glossary
from ctcore.review.paper import Pin
from ctcore.review.results import Results
from ctcore.review.sections import Block, Section, Table, Verdict, says_something
from ctcore.review.submission import Submission
from ctcore.review.thresholds import PLAIN_NUMBERS, Thresholds
from ctcore.wording import day


def edition(submission: Submission, at: str) -> Edition:
    results, verdicts, paper = submission.results, submission.verdicts, submission.results.paper
    pinned = zip(paper.of_kind(Pin).values(), submission.pinned, strict=True)
    pins = {f"pin {k}": drilling.for_documents(results, pin.view, level) for k, (pin, level) in enumerate(pinned)}
    first_page, body = committee_paper.first_page(submission), committee_paper.body(submission, list(pins.values()))
    signatures = minute.signing(submission.signatures, submission.version)
    meeting_record = minute.minute(paper, verdicts, submission.done, submission.earlier_actions)
    terms = Table.of_text("", ["Term", "Meaning"], glossary([type(results.response)]).items())
    sections = {topic: topics.section(topic, results, verdicts) for topic in topics.TOPICS} | pins | first_page | body
    sections |= {
        "opening": Section("", scorecard.opening(results, verdicts)),
        "scorecard": scorecard.scorecard(verdicts, results.basis),
        "purpose": documentation.purpose(submission),
        "method": method.method(submission.made, submission.training, results.response),
        "formulas": formulas.formulas(results, submission.architecture),
        "factors": replace(documentation.factors(results), verdicts=sections["register"].verdicts),
        "tests": documentation.tests(submission),
        "sensitivity": sensitivity.sensitivity(results),
        "limitations": documentation.limitations(submission),
        "since": Section("Changes since the last approval", [submission.change, *submission.differences]),
        "monitoring_plan": documentation.monitoring_plan(submission),
        "challenges": minute.challenges(paper),
        "minute": Section("Minute and signatures", [*meeting_record, *signatures, submission.covered]),
        "sources": documentation.sources(),
        "record": _record(submission),
        "terms": Section("What the terms mean", [terms]),
    }
    if "proposal" in results.evidence:
        sections["tables"] = documentation.in_full(sections["rates"])
        sections["other_tables"] = documentation.under_a_proposal(submission.fitted)
    else:
        sections["tables"] = documentation.in_full(sections["relativities"])
        sections["other_tables"] = sections["peril_relativities"]
    sections = {name: replace(s, blocks=list(filter(says_something, s.blocks))) for name, s in sections.items()}

    making = ["data", "method", "formulas", "factors"]
    money = ["large_losses", "judgements", "cross_checks", "adequacy", "sensitivity", "proposal", "moves"]
    testing = ["tests", "accuracy", "perils", "challengers", "segments", "weights", "thinnest", "estimates"]
    testing += ["importance", "impact", "groups", *pins]
    closing = ["limitations", "since", "monitoring_plan", "challenges", "minute", "record", "sources"]
    annexes = ["tables", "other_tables", "one_ways", "adequacy_by_factor", "terms"]
    meeting = ["minute", "challenges"] if isinstance(sections["challenges"].blocks[0], Table) else ["minute"]
    outlines = {
        "pack": Outline(TITLES["pack"], list(first_page), [*body, *meeting], contents=False),
        "documentation": Outline(TITLES["documentation"], ["purpose"], [*making, *money, *testing, *closing, *annexes]),
    }

    signed, standing = submission.signature, f"{submission.status.capitalize()}: not signed"
    if signed:
        standing = f"{signed.outcome.capitalize()} by {signed.signer} on {day(signed.at)}"
    status, thresholds = f"Version {submission.version}. {standing}.", submission.thresholds
    return Edition(submission.name, status, not signed, at, verdicts, thresholds, sections, outlines)


def annex(name: str, version: int, results: Results, verdicts: list[Verdict], at: str) -> Edition:
    """The evidence on one part of a model. Nobody signs it."""
    names = ["adequacy", "accuracy", "challengers", "segments", "weights", "estimates", "importance", "impact"]
    names += ["groups", "one_ways", "relativities"]
    sections = {topic: topics.section(topic, results, verdicts) for topic in names}
    sections["scorecard"] = scorecard.scorecard(verdicts, results.basis)
    outline = Outline(f"Annex on {results.words.name}", ["scorecard"], names)
    status = f"Drawn from the scores of version {version}. An annex is no part of what is signed."
    return Edition(
        name, status, True, at, verdicts, results.thresholds.model_dump(), sections, dict.fromkeys(TITLES, outline)
    )


def threshold_row(name: str, value: float) -> list[str]:
    return [str(Thresholds.model_fields[name].title), f"{value:g}" if name in PLAIN_NUMBERS else f"{100 * value:g}%"]


def _record(submission: Submission) -> Section:
    limits = submission.results.thresholds
    thresholds = [threshold_row(name, value) for name, value in limits if name in submission.thresholds]
    blocks: list[Block] = [
        "To confirm that the workspace holds a signed document and its signature, give that file to ctcore verify, "
        "or to the Audit log page.",
        Table.of_text("Hashes (SHA-256)", ["Of", "Hash"], submission.hashes.items()),
        Table.of_text("Thresholds: house defaults, not regulation", ["Threshold", "Value"], thresholds),
        "Scored with " + ", ".join(f"{name} {version}" for name, version in submission.versions.items()) + ".",
    ]
    return Section("Hashes, thresholds and versions", blocks)
