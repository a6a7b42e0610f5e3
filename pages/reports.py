import io
from functools import partial

import streamlit as st

from ctcore.review.pack import FORMAT_NAMES, TITLES
from ctcore.ui import session
from ctcore.wording import moment
from ctcore.workflows import bundles, reports

workspace, review, case = session.open_review("Reports")
with st.container(horizontal=True, vertical_alignment="bottom"):
    kind = st.selectbox("Document", list(TITLES), format_func=TITLES.__getitem__)
    form = st.selectbox("Format", list(FORMAT_NAMES), format_func=FORMAT_NAMES.__getitem__)
    asked = st.button("Produce", type="primary")
if asked:
    with session.attempt(), st.spinner("Producing the document"):
        reports.generate(workspace, review.id, kind, form)

st.subheader("Stored documents", anchor=False)
stored = workspace.records("report", review=review.id)
if not stored:
    st.caption("None yet. Each document that you produce is kept here, and downloads again exactly as it was.")
for report in reversed(stored):
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        st.text(f"{report.name}, by {report.author} on {moment(report.at)}", width="stretch")
        st.download_button(
            "Download",
            partial(workspace.document, report["document"]),
            reports.file_name(report),
            key=report.id,
        )


def bundle() -> io.BytesIO:
    bundles.export(workspace, review.id, content := io.BytesIO())
    return content


st.subheader("For an auditor", anchor=False)
st.write(
    "The evidence bundle holds the policy data, the model and the signatures. `ctcore recompute` confirms every "
    "figure from it."
)
st.download_button(
    "Download the evidence bundle",
    bundle,
    f"evidence-{review.pack_hash[:16]}.zip",
    disabled=workspace.actor.roles == ("viewer",),
)
