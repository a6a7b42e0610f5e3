"""Producing a review's documents, and downloading those that are stored."""

import streamlit as st

from ctcore.review.documents.edition import FORMAT_NAMES, TITLES, DocumentKind
from ctcore.ui import session, show
from ctcore.wording import moment
from ctcore.workflows.documents import bundles, reports
from ctcore.workflows.documents.editions import Findings
from ctcore.workspace.records import Report


def download(findings: Findings, kind: DocumentKind) -> None:
    """Draw a button that gives a version's PDF: the one that was signed, or else a draft."""
    workspace, review = findings.workspace, findings.review
    if decision := review.decision:
        # A format before 3 stored no documentation at signing.
        if signed := decision.report if kind == "pack" else decision.documentation:
            session.download(f"Download the signed {kind}", workspace.get(Report, signed), primary=kind == "pack")
        return
    name, refusal = "paper" if kind == "pack" else kind, None
    if not (session.may("preparer", "approver") and workspace.actor.name):
        refusal = "A draft is recorded in the log, so it needs your name, and the role of preparer or approver."
    show.download(
        f"Read the draft {name}",
        lambda: workspace.document(reports.generate(workspace, review, kind, "pdf")),
        f"draft-{name}-{review.pack_hash[:16]}.pdf",
        disabled=bool(refusal),
        help=refusal,
    )


def documents(findings: Findings) -> None:
    """Draw the tab on which documents are produced, and stored ones and the bundle are downloaded."""
    workspace, review = findings.workspace, findings.review
    with st.container(horizontal=True, vertical_alignment="bottom"):
        titles = {"pack": "An annex on this view"} if findings.part else dict(TITLES)
        kind = st.selectbox("Document", [kind for kind in TITLES if kind in titles], format_func=titles.__getitem__)
        form = st.selectbox("Format", list(FORMAT_NAMES), format_func=FORMAT_NAMES.__getitem__)
        asked = st.button("Produce", type="primary", disabled=not session.may("preparer", "approver"))
    if asked:
        with session.attempt(), st.spinner("Producing the document"):
            st.text(f"Ready below: {reports.generate(workspace, review, kind, form, findings.part).name}.")

    st.subheader("Stored documents", anchor=False)
    stored = workspace.records(Report, review=review.id)
    if not stored:
        st.caption("None yet. Each document that you produce is kept here, and downloads again exactly as it was.")
    for report in reversed(stored):
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.text(f"{report.name}, by {report.logged_by} on {moment(report.logged_at)}", width="stretch")
            session.download("Download", report)

    st.subheader("For an auditor", anchor=False)
    st.write(
        "The evidence bundle holds the policy data, the model and the signatures. `ctcore recompute` confirms every "
        "figure from it."
    )
    show.download(
        "Download the evidence bundle",
        lambda: bundles.as_bytes(workspace, review.id),
        f"evidence-{review.pack_hash[:16]}.zip",
        disabled=not session.may("preparer", "approver"),
    )
