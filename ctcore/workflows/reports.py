"""Producing documents, which are stored in SQLite and download again byte for byte."""

import re
from dataclasses import replace
from typing import Any

from ctcore.review import drilling, pack, scorecard
from ctcore.review.case import Case
from ctcore.review.paper import Pin
from ctcore.review.sections import Section
from ctcore.wording import day, listed
from ctcore.workflows import assessing
from ctcore.workspace import reviews
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Record, Workspace, now


def generate(workspace: Workspace, review_id: str, kind: pack.Kind, form: pack.Format) -> Record:
    workspace.actor.require("preparer", "approver")
    body, content = produce(workspace, reviews.load(workspace, review_id), kind, form)
    with workspace.changing() as change:
        record = change.add("report", body, f"Produced {body['name']}", document=content)
    return workspace.get("report", record)


def produce(workspace: Workspace, review: Review, kind: pack.Kind, form: pack.Format) -> tuple[dict[str, Any], bytes]:
    from ctcore.render.documents import render

    document = pack.document(dossier(workspace, review), kind, now())
    name = (
        f"{document.title} ({pack.FORMAT_NAMES[form]}), version {review.version}, "
        f"{'draft' if document.draft else 'signed'}"
    )
    return {
        "name": name,
        "review": review.id,
        "stem": f"{review.name}-{kind}",
        "suffix": form,
        "pack_hash": review.pack_hash,
    }, render(document, form)


def file_name(report: Record) -> str:
    """The hash is in the name because Streamlit can give two large downloads the same address otherwise."""
    return (
        f"{re.sub(r'[^A-Za-z0-9]+', '-', report['stem']).strip('-')[:80]}-{report['document'][:16]}.{report['suffix']}"
    )


def dossier(workspace: Workspace, review: Review) -> pack.Dossier:
    assessment, model, portfolio = assessing.subjects(workspace, review)
    case = assessing.case_of(workspace, review)
    hashes = {f"Source file {name}": value for name, value in portfolio["sources"].items()}
    hashes |= {
        "Data": portfolio.id,
        "Model": model.id,
        "Scores and evidence": assessment.id,
        "Pack": review.pack_hash,
        "Audit log head": workspace.head(),
    }
    return pack.Dossier(
        review.name,
        review.version,
        review.status,
        review.preparers,
        case,
        review.paper,
        pinned(workspace, review, case),
        model["facts"],
        _change(workspace, review, case),
        review.signatures,
        hashes,
        assessment["versions"],
    )


def pinned(workspace: Workspace, review: Review, case: Case) -> list[Section]:
    sections = []
    for pin in review.paper.of_kind(Pin).values():
        workspace.checked_path(assessing.subjects(workspace, review)[0], "scores")
        level = drilling.level(case, assessing.scored_of(workspace, review), pin.view)
        sections.append(
            replace(level, title=f"Pinned: {level.title}", blocks=[f"{pin.author}: {pin.comment}", *level.blocks])
        )
    return sections


def _change(workspace: Workspace, review: Review, case: Case) -> str:
    """Against the last review of the book that was approved before this one opened."""
    earlier = [
        (signature.at, other)
        for other in reviews.every(workspace)
        for signature in other.signatures
        if other.id != review.id and other.record["book"] == review.record["book"]
        if signature.outcome.startswith("approved") and signature.at <= review.record["opened"]
    ]
    if not earlier:
        return "Change since last time: this workspace holds no earlier approval for this book."
    at, last = max(earlier, key=lambda pair: pair[0])
    before = assessing.case_of(workspace, last)
    was = {verdict.check: verdict.status for verdict in scorecard.verdicts(before, last.paper)}
    moved = [
        f"{v.check} from {was[v.check]} to {v.status}"
        for v in scorecard.verdicts(case, review.paper)
        if was[v.check] != v.status
    ]
    return (
        f"Change since {last.name}, approved on {day(at)}, each on its own holdout: A/E from "
        f"{before.overall['ae']:.2f} to {case.overall['ae']:.2f}, and Gini from {before.overall['gini']:.3f} to "
        f"{case.overall['gini']:.3f}. Verdicts changed: {listed(moved, 20) or 'none'}."
    )
