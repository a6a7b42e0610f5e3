"""Producing documents, which are stored in SQLite and download again byte for byte."""

import re

from ctcore.review.edition import FORMAT_NAMES, Edition, Format, Kind
from ctcore.workflows.editions import Findings
from ctcore.workspace.records import Report
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


def generate(workspace: Workspace, review: Review, kind: Kind, form: Format, part: str = "") -> Report:
    """The PDF pack of a signed version is the very one that was signed. A `part` gets an annex of its own."""
    workspace.actor.require("preparer", "approver")
    if review.decision and (kind, form, part) == ("pack", "pdf", ""):
        return workspace.get(Report, review.decision.report)
    report, content = produce(review, Findings(workspace, review, part).edition(), kind, form)
    with workspace.changing() as change:
        return change.add(report, f"Produced {report.name}", document=content)


def produce(review: Review, edition: Edition, kind: Kind, form: Format) -> tuple[Report, bytes]:
    from ctcore.render.documents import render

    document, standing = edition.document(kind), "draft" if edition.draft else "signed"
    report = Report(
        name=f"{document.title} ({FORMAT_NAMES[form]}), version {review.version}, {standing}",
        review=review.id,
        stem=f"{review.name}-{kind}",
        suffix=form,
        pack_hash=review.pack_hash,
        signed=not edition.draft,
    )
    return report, render(document, form)


def file_name(report: Report) -> str:
    """The hash is in the name because Streamlit can give two large downloads the same address otherwise."""
    stem = re.sub(r"[^A-Za-z0-9]+", "-", report.stem).strip("-")[:80]
    return f"{stem}-{report.document[:16]}.{report.suffix}"
