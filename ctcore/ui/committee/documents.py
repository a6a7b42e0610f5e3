"""Producing a review's documents, and downloading those that are stored."""

import streamlit as st

from ctcore.review.documents.edition import FORMAT_NAMES, TITLES
from ctcore.ui import session, show
from ctcore.wording import moment
from ctcore.workflows.documents import bundles, reports
from ctcore.workflows.documents.editions import Findings
from ctcore.workspace.records import Report


def documents(findings: Findings) -> None:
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
