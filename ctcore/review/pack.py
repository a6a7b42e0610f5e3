"""Puts sections together as the committee pack or the model documentation."""

import tomllib
from dataclasses import dataclass, replace
from typing import Any, Literal

from ctcore.resources import folder
from ctcore.review import credibility, data, drivers, method, outcomes, performance, scorecard
from ctcore.review import paper as written
from ctcore.review.case import Case
from ctcore.review.glossary import TERMS
from ctcore.review.paper import FIELDS, MISSING, Paper, Signature
from ctcore.review.sections import Block, Section, Table
from ctcore.review.thresholds import PLAIN_NUMBERS, Thresholds
from ctcore.wording import day, listed, moment

Kind = Literal["pack", "documentation"]
TITLES: dict[Kind, str] = {"pack": "Committee pack", "documentation": "Model documentation"}
Format = Literal["pdf", "html", "docx", "xlsx"]
FORMAT_NAMES: dict[Format, str] = {"pdf": "PDF", "html": "HTML", "docx": "Word", "xlsx": "Excel"}
LIMITATIONS = [
    "The model predicts claim frequency only. Severity, expenses, premium and fair value are outside this review.",
    "Claims are counted as reported. Nothing is added for claims incurred but not yet reported.",
    "A random holdout shows how the model does on the same period; only a holdout by time tests it on a later one.",
    "Credibility is judged one factor at a time, so P misses a rare combination of common values. The members' "
    "spread may show one.",
    "Where credibility gates are used, a very rare value is priced near its factor's average, even at the end of a "
    "rising trend. Check the tails of each relativity curve.",
    "Predictions supplied as a column may have been fitted on the holdout rows, which would flatter them.",
    "The challengers are tuned automatically. A GLM or GBM built by hand may do better.",
]


@dataclass(frozen=True)
class Dossier:
    """Everything that a document says."""

    name: str
    version: int
    status: str
    preparers: list[str]
    case: Case
    paper: Paper
    pinned: list[Section]
    facts: dict[str, Any]  # about how the model was made
    change: str  # since the last approved review of the same book
    signatures: list[Signature]
    hashes: dict[str, str]
    versions: dict[str, str]


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    status: str
    draft: bool
    at: str  # ISO time
    front: list[Section]  # comes before the contents
    sections: list[Section]


def document(dossier: Dossier, kind: Kind, at: str) -> Document:
    case, paper = dossier.case, dossier.paper
    found = scorecard.scorecard(case, scorecard.checked_sections(case, paper))
    signed = next((s for s in dossier.signatures if s.version == dossier.version), None)
    status = f"Version {dossier.version}. " + (
        f"{signed.outcome.capitalize()} by {signed.signer} on {day(signed.at)}."
        if signed
        else f"{dossier.status.capitalize()}: not signed."
    )
    making = [
        data.reconciliation(case.portfolio, case.thresholds),
        method.method(dossier.facts),
        drivers.register(case, paper.register_entries),
    ]
    testing = [
        performance.accuracy(case),
        performance.challengers(case),
        performance.where_to_look(case),
        *dossier.pinned,
        credibility.weights(case),
        credibility.prior_and_individual(case),
        drivers.importance(case),
        outcomes.impact(case),
        outcomes.group_outcomes(case),
    ]
    untested = [f"{v.check}: {v.finding}" for v in found.verdicts if v.status == "not tested"]
    limits: list[Block] = [
        _field(paper, "limitations"),
        Table.of_text("Limits of the method", ["Limitation"], ([text] for text in LIMITATIONS)),
    ]
    limits += [Table.of_text("Not tested", ["Check"], ([text] for text in untested))] * bool(untested)
    closing = [
        Section("Limitations and what was not tested", limits),
        challenges(paper),
        Section("Minute and signatures", [*minute(paper), *signing(dossier.signatures, dossier.version)]),
        Section(
            "Monitoring plan",
            [
                _field(paper, "monitoring_plan"),
                "Each later portfolio is tested for A/E, Gini, stability and the conditions of approval.",
            ],
        ),
        _sources(),
        _record(dossier),
    ]
    by_column, curves = [performance.one_ways(case), credibility.weights_by_factor(case)], drivers.relativities(case)
    terms = Section("What the terms mean", [Table.of_text("", ["Term", "Meaning"], TERMS.items())])
    people = [
        [FIELDS[name], paper.fields.get(name) or MISSING]
        for name in ("purpose", "owner", "senior_manager", "data_sources")
    ]
    purpose = Section(
        "Purpose and owners",
        [Table.of_text("", ["Part", "Statement"], [*people, ["Prepared by", listed(dossier.preparers, 20)]])],
    )
    if kind == "pack":
        front = [_decision(dossier, found), replace(found, blocks=[])]
        sections = [purpose, *making, *testing, *closing, *by_column, curves, terms]
    else:
        front, sections = [purpose], [*making, curves, found, *testing, *by_column, *closing, terms]
    return Document(
        TITLES[kind], dossier.name, status, not signed, at, front, [s for s in sections if s.blocks or s.verdicts]
    )


def challenges(paper: Paper) -> Section:
    answers = paper.of_kind(written.Answer).values()
    rows = [
        [
            f"{c.text} ({c.author})",
            "\n".join(f"{a.text} ({a.author})" for a in answers if a.challenge == key) or "Not answered",
        ]
        for key, c in paper.of_kind(written.Challenge).items()
    ]
    return Section(
        "Challenge and answers",
        [Table.of_text("", ["Challenge", "Answer"], rows) if rows else "No challenge is recorded."],
    )


def minute(paper: Paper) -> list[Block]:
    attendees = [attendee.name for attendee in paper.of_kind(written.Attendee).values()]
    tables = [
        Table.of_text(
            "Red verdicts accepted",
            ["Check", "Reason", "By"],
            ([r.check, r.reason, r.author] for r in paper.of_kind(written.AcceptedRed).values()),
        ),
        Table.of_text(
            "Dissent", ["Dissent", "By"], ([d.text, d.author] for d in paper.of_kind(written.Dissent).values())
        ),
        Table.of_text(
            "Conditions",
            ["Condition", "Retested in monitoring"],
            ([c.text, c.test or "No"] for c in paper.of_kind(written.Condition).values()),
        ),
        Table.of_text(
            "Actions",
            ["Action", "Owner", "Due"],
            ([a.text, a.owner, day(a.due)] for a in paper.of_kind(written.Action).values()),
        ),
    ]
    return [f"Attendees: {listed(attendees, 50) or 'none recorded'}.", *(table for table in tables if table.rows)]


def signing(signatures: list[Signature], version: int) -> list[Block]:
    blocks: list[Block] = []
    for s in signatures:
        identity = "Confirmed by login" if s.verified else "Self-declared: the name was typed, and was not checked"
        rows = [
            ["Decision", s.outcome.capitalize()],
            ["Signed by", s.signer],
            ["Identity", identity],
            ["Time", moment(s.at)],
        ]
        rows += [
            ["Comment", s.comment or "None"],
            ["Next review", day(s.next_review) if s.next_review else "None set"],
        ]
        rows += [["Data hash", s.data_hash], ["Model hash", s.model_hash], ["Pack hash", s.pack_hash]]
        blocks.append(Table.of_text(f"Signature on version {s.version}", ["Item", "Record"], rows))
    if not any(s.version == version for s in signatures):
        blocks.append(f"Version {version} is not signed.")
    return blocks


def _field(paper: Paper, name: str) -> str:
    return f"{FIELDS[name]}: {paper.fields.get(name) or MISSING}"


def _decision(dossier: Dossier, found: Section) -> Section:
    accepted = {red.check: red.reason for red in dossier.paper.of_kind(written.AcceptedRed).values()}
    reds = [[v.check, accepted.get(v.check, "Not accepted")] for v in found.verdicts if v.status == "red"]
    conditions = [[c.text] for c in dossier.paper.of_kind(written.Condition).values()]
    blocks: list[Block] = [_field(dossier.paper, "decision_sought"), method.summary(dossier.facts), *found.blocks]
    blocks += [dossier.change, *[Table.of_text("", ["Conditions"], conditions)] * bool(conditions)]
    blocks += [Table.of_text("Red items", ["Check", "Reason for accepting it"], reds)] * bool(reds)
    return Section("Decision paper", blocks)


def _sources() -> Section:
    table = tomllib.loads((folder("reports") / "sources.toml").read_text(encoding="utf-8"))
    rows = ([source["title"], source["bears_on"], source["evidence"]] for source in table["source"])
    note = (
        "No UK rule prescribes a pricing-model document, statistic or threshold. This table shows where to find "
        "evidence that bears on each source; it does not say that any rule is met. Sources are as at "
        f"{table['as_at']}."
    )
    return Section("Regulatory sources", [note, Table.of_text("", ["Source", "Bears on", "Evidence here"], rows)])


def _record(dossier: Dossier) -> Section:
    thresholds = [
        [Thresholds.model_fields[name].title, f"{value:g}" if name in PLAIN_NUMBERS else f"{100 * value:g}%"]
        for name, value in dossier.case.thresholds
    ]
    blocks: list[Block] = [
        "To check that the record has not been cut short or rewritten, run ctcore verify --head with the audit log "
        "head below.",
        Table.of_text("Hashes (SHA-256)", ["Of", "Hash"], dossier.hashes.items()),
        Table.of_text("Thresholds: house defaults, not regulation", ["Threshold", "Value"], thresholds),
        "Scored with " + ", ".join(f"{name} {version}" for name, version in dossier.versions.items()) + ".",
    ]
    return Section("Hashes, thresholds and versions", blocks)
