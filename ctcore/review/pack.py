"""Puts sections together as the committee pack and the model documentation."""

import tomllib
from dataclasses import dataclass, field, replace

from ctcore.predictors.predictor import Method
from ctcore.resources import folder
from ctcore.review import drilling, method, minute, scorecard, topics
from ctcore.review.edition import TITLES, Edition, Outline
from ctcore.review.glossary import glossary
from ctcore.review.paper import FIELDS, MISSING, AcceptedRed, Condition, Paper, Pin, Signature
from ctcore.review.results import Results
from ctcore.review.sections import Block, Section, Table, Verdict
from ctcore.review.thresholds import PLAIN_NUMBERS, Thresholds
from ctcore.wording import day, listed

LIMITATIONS = [
    "A random holdout shows how the model does on the same period; only a holdout by time tests it on a later one.",
    "Predictions supplied as a column may have been fitted on the holdout rows, which would flatter them.",
    "The challengers are tuned automatically. A GLM or GBM built by hand may do better.",
]


@dataclass(frozen=True)
class Submission:
    """Everything that is put before the committee."""

    name: str
    version: int
    status: str
    preparers: list[str]
    results: Results
    verdicts: list[Verdict]
    pinned: list[Section]
    made: Method
    training: method.Training
    background: list[str]  # for the first page: what is under review, and what has changed
    signatures: list[Signature]
    hashes: dict[str, str]
    versions: dict[str, str]
    thresholds: dict[str, float]  # those behind the verdicts
    done: set[str]  # the keys of completed actions
    notices: list[str] = field(default_factory=list)  # for the start of both documents


def edition(submission: Submission, at: str) -> Edition:
    results, verdicts, paper = submission.results, submission.verdicts, submission.results.paper
    checked = scorecard.scorecard(verdicts, results.basis)
    pinned = zip(paper.of_kind(Pin).values(), submission.pinned, strict=True)
    pins = {f"pin {k}": drilling.for_documents(results, pin.view, level) for k, (pin, level) in enumerate(pinned)}
    signatures = minute.signing(submission.signatures, submission.version)
    retested = "Each later portfolio is tested for A/E, Gini, stability and the conditions of approval."
    terms = Table.of_text("", ["Term", "Meaning"], glossary([results.response]).items())
    sections = {topic: topics.section(topic, results, verdicts) for topic in topics.TOPICS} | pins
    sections |= {
        "decision": _decision(submission),
        "scorecard": checked,
        "verdicts": replace(checked, blocks=[]),
        "purpose": _purpose(submission),
        "method": method.method(submission.made, submission.training, results.response),
        "limitations": _limitations(submission),
        "challenges": minute.challenges(paper),
        "minute": Section("Minute and signatures", [*minute.minute(paper, verdicts, submission.done), *signatures]),
        "monitoring_plan": Section("Monitoring plan", [_field(paper, "monitoring_plan"), retested]),
        "sources": _sources(),
        "record": _record(submission),
        "terms": Section("What the terms mean", [terms]),
    }

    making = ["data", "method", "register"]
    testing = ["proposal", "rates", "adequacy", "large_losses", "judgements", "moves", "accuracy", "perils"]
    testing += ["challengers", "segments", *pins, "weights", "estimates", "leading_factor"]
    testing += ["importance", "impact", "groups"]
    closing = ["limitations", "challenges", "minute", "monitoring_plan", "sources", "record"]
    by_column = ["adequacy_by_factor", "one_ways", "weights_by_factor"]
    pack = ["purpose", *making, *testing, *closing, *by_column, "relativities", "terms"]
    documentation = [
        *making,
        "relativities",
        "peril_relativities",
        "scorecard",
        *testing,
        *by_column,
        *closing,
        "terms",
    ]
    outlines = {
        "pack": Outline(TITLES["pack"], ["decision", "verdicts"], pack),
        "documentation": Outline(TITLES["documentation"], ["purpose"], documentation),
    }

    signed = next((s for s in submission.signatures if s.version == submission.version), None)
    standing = f"{submission.status.capitalize()}: not signed"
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
    outline = Outline(f"Annex on {results.response.name}", ["scorecard"], names)
    status = f"Drawn from the scores of version {version}. An annex is no part of what is signed."
    return Edition(
        name, status, True, at, verdicts, results.thresholds.model_dump(), sections, dict.fromkeys(TITLES, outline)
    )


def _field(paper: Paper, name: str) -> str:
    return f"{FIELDS[name]}: {paper.fields.get(name) or MISSING}"


def _decision(submission: Submission) -> Section:
    paper = submission.results.paper
    blocks: list[Block] = [
        _field(paper, "decision_sought"),
        *submission.background,
        *scorecard.answer(submission.results),
        scorecard.headline(submission.verdicts),
        *filter(None, [paper.gaps(submission.training.factors)]),
    ]
    if conditions := [[condition.text] for condition in paper.of_kind(Condition).values()]:
        blocks.append(Table.of_text("", ["Conditions"], conditions))
    accepted = {red.check: red.reason for red in paper.of_kind(AcceptedRed).values()}
    if reds := [[v.title, accepted.get(v.id, "Not accepted")] for v in submission.verdicts if v.status == "red"]:
        blocks.append(Table.of_text("Red items", ["Check", "Reason for accepting it"], reds))
    return Section("Decision paper", blocks)


def _purpose(submission: Submission) -> Section:
    fields = submission.results.paper.fields
    rows = [
        [FIELDS[name], fields.get(name) or MISSING] for name in ("purpose", "owner", "senior_manager", "data_sources")
    ]
    rows.append(["Prepared by", listed(submission.preparers, 20)])
    return Section("Purpose and owners", [*submission.notices, Table.of_text("", ["Part", "Statement"], rows)])


def _limitations(submission: Submission) -> Section:
    known = [*submission.results.response.limitations, *submission.made.limitations, *LIMITATIONS]
    blocks: list[Block] = [
        _field(submission.results.paper, "limitations"),
        Table.of_text("Limits of the method", ["Limitation"], ([text] for text in known)),
    ]
    if untested := [[f"{v.title}: {v.finding}"] for v in submission.verdicts if v.status == "not tested"]:
        blocks.append(Table.of_text("Not tested", ["Check"], untested))
    return Section("Limitations and what was not tested", blocks)


def _sources() -> Section:
    table = tomllib.loads((folder("reports") / "sources.toml").read_text(encoding="utf-8"))
    rows = ([source["title"], source["bears_on"], source["evidence"]] for source in table["source"])
    note = (
        "No UK rule prescribes a pricing-model document, statistic or threshold. This table shows where to find "
        "evidence that bears on each source; it does not say that any rule is met. Sources are as at "
        f"{table['as_at']}."
    )
    return Section("Regulatory sources", [note, Table.of_text("", ["Source", "Bears on", "Evidence here"], rows)])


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
