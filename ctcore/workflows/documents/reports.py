"""Produces documents, which are stored in SQLite and download again byte for byte."""

import re
from pathlib import Path

from ctcore import outputs
from ctcore.review.documents.edition import FORMAT_NAMES, DocumentKind, Edition, Format
from ctcore.workflows.documents.editions import Findings
from ctcore.workspace.records import Report
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


def generate(
    workspace: Workspace, review: Review, kind: DocumentKind, form: Format, part: str = "", out: Path | None = None
) -> Report:
    """Produce and store one document, or an annex on a `part`. A signed version's PDFs are the very ones signed.

    If a copy cannot be written to `out`, nothing is logged.
    """
    workspace.actor.require("preparer", "approver")
    decision = review.decision
    signed = {"pack": decision.report, "documentation": decision.documentation}[kind] if decision else ""
    if signed and (form, part) == ("pdf", ""):
        stored = workspace.get(Report, signed)
        if out:
            outputs.write(out, workspace.document(stored))
        return stored
    report, content = produce(review, Findings(workspace, review, part).edition(), kind, form)
    with workspace.changing() as change:
        stored = change.add(report, f"Produced {report.name}", document=content)
        if out:
            outputs.write(out, content)
        return stored


def produce(review: Review, edition: Edition, kind: DocumentKind, form: Format) -> tuple[Report, bytes]:
    """Render one document of an edition, and return its record and content without storing them."""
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
    """Name a report's file. The hash is there because Streamlit can otherwise give two downloads one address."""
    stem = re.sub(r"[^A-Za-z0-9]+", "-", report.stem).strip("-")[:80]
    return f"{stem}-{report.document[:16]}.{report.suffix}"
