"""Puts sections together as the committee paper and the model documentation."""

from dataclasses import replace

from ctcore.review import registry
from ctcore.review.documents import committee_paper, documentation, formulas, method, minute, scorecard
from ctcore.review.documents.edition import TITLES, Edition, Outline
from ctcore.review.documents.glossary import glossary
from ctcore.review.documents.submission import Submission
from ctcore.review.results import Results
from ctcore.review.sections import Block, Section, Table, Verdict, says_something
from ctcore.review.thresholds import PLAIN_NUMBERS, Thresholds
from ctcore.review.topics.adequacy import sensitivity
from ctcore.wording import day

# The model documentation's sections, in order. A topic's section that is not named here follows those of testing.
_MAKING = ["data", "live_tariff", "method", "formulas", "factors"]
_MONEY = [
    "price_sensitivity",
    "large_losses",
    "judgements",
    "cross_checks",
    "adequacy",
    "sensitivity",
    "proposal",
    "lapses",
    "moves",
]
_TESTING = ["tests", "accuracy", "perils", "challengers", "segments", "weights", "thinnest", "estimates"]
_TESTING += ["history", "refit", "importance", "impact", "renewal_offers", "groups"]
_CLOSING = ["limitations", "since", "monitoring_plan", "challenges", "minute", "record", "sources"]
_ANNEXES = ["tables", "other_tables", "one_ways", "adequacy_by_factor", "terms"]
_NOT_PRINTED_ALONE = ["register", "rates", "relativities", "peril_relativities"]


def edition(submission: Submission, at: str) -> Edition:
    """Write every section of a version, and plan its two documents. `at` is the time, in ISO form."""
    results, verdicts, paper = submission.results, submission.verdicts, submission.results.paper
    pins = {f"pin {k}": view.section for k, view in enumerate(submission.pinned)}
    first_page = committee_paper.first_page(submission)
    body = committee_paper.body(submission, first_page)
    signatures = minute.signing(submission.signatures, submission.version)
    meeting_record = minute.minute(paper, verdicts, submission.done, submission.earlier_actions)
    terms = Table.of_text("", ["Term", "Meaning"], glossary([type(results.response)], results.words).items())
    sections = {name: registry.section(name, results, verdicts) for name in registry.section_writers()}
    sections |= pins | first_page | body
    sections |= {
        "opening": Section("", scorecard.opening(results, verdicts)),
        "purpose": documentation.purpose(submission),
        "method": method.method(submission.made, submission.training, results.words),
        "formulas": formulas.formulas(results, submission.architecture),
        "factors": replace(documentation.factors(results), verdicts=sections["register"].verdicts),
        "tests": documentation.tests(submission),
        "sensitivity": sensitivity.sensitivity(results) if results.response.sets_prices else Section("", []),
        "limitations": documentation.limitations(submission),
        "since": Section("Changes since the last approval", [submission.change, *submission.differences]),
        "monitoring_plan": documentation.monitoring_plan(submission),
        "challenges": minute.challenges(paper),
        "minute": Section("Minute and signatures", [*meeting_record, *signatures, submission.covered]),
        "sources": documentation.sources(),
        "record": _record(submission),
        "paper: terms": committee_paper.terms(results, [*first_page.values(), *body.values()]),
        "terms": Section("What the terms mean", [terms]),
    }
    if results.layout.is_proposal:
        sections["tables"] = documentation.in_full(sections["rates"])
        sections["other_tables"] = documentation.under_a_proposal(results, submission.fitted)
    else:
        sections["tables"] = documentation.in_full(sections["relativities"])
        sections["other_tables"] = sections["peril_relativities"]
    sections = {name: replace(s, blocks=list(filter(says_something, s.blocks))) for name, s in sections.items()}

    placed = {*_MAKING, *_MONEY, *_TESTING, *_CLOSING, *_ANNEXES, *_NOT_PRINTED_ALONE}
    unplaced = [name for name in registry.section_writers() if name not in placed]
    meeting = ["minute", "challenges"] if minute.has_challenges(paper) else ["minute"]
    outlines = {
        "pack": Outline(TITLES["pack"], list(first_page), [*body, *meeting, "paper: terms"], contents=False),
        "documentation": Outline(
            TITLES["documentation"], ["purpose"], [*_MAKING, *_MONEY, *_TESTING, *unplaced, *pins, *_CLOSING, *_ANNEXES]
        ),
    }

    signed, standing = submission.signature, f"{submission.status.capitalize()}: not signed"
    if signed:
        standing = f"{signed.outcome.capitalize()} by {signed.signer} on {day(signed.at)}"
    status, thresholds = f"Version {submission.version}. {standing}.", submission.thresholds
    return Edition(submission.name, status, not signed, at, verdicts, thresholds, sections, outlines)


def annex(name: str, version: int, results: Results, verdicts: list[Verdict], at: str) -> Edition:
    """Write the evidence on one part of a model. Nobody signs it."""
    names = ["adequacy", "accuracy", "challengers", "segments", "weights", "estimates", "importance", "impact"]
    names += ["groups", "one_ways", "relativities"]
    sections = {section: registry.section(section, results, verdicts) for section in names}
    sections["scorecard"] = scorecard.scorecard(verdicts, results.holdout_caption)
    outline = Outline(f"Annex on {results.words.name}", ["scorecard"], names)
    status = f"Drawn from the scores of version {version}. An annex is no part of what is signed."
    return Edition(
        name, status, True, at, verdicts, results.thresholds.model_dump(), sections, dict.fromkeys(TITLES, outline)
    )


def threshold_row(name: str, value: float) -> list[str]:
    """Return a threshold's title and value, as they are printed."""
    return [str(Thresholds.model_fields[name].title), f"{value:g}" if name in PLAIN_NUMBERS else f"{100 * value:g}%"]


def _record(submission: Submission) -> Section:
    limits = submission.results.thresholds
    hashes = submission.hashes | ({"Audit log head": submission.audit_head} if submission.audit_head else {})
    thresholds = [threshold_row(name, value) for name, value in limits if name in submission.thresholds]
    blocks: list[Block] = [
        "To confirm that the workspace holds a signed document and its signature, give that file to ctcore verify, "
        "or to the Audit log page.",
        Table.of_text("Hashes (SHA-256)", ["Of", "Hash"], hashes.items()),
        Table.of_text("Thresholds: house defaults, not regulation", ["Threshold", "Value"], thresholds),
        "Scored with " + ", ".join(f"{name} {version}" for name, version in submission.versions.items()) + ".",
    ]
    return Section("Hashes, thresholds and versions", blocks)
