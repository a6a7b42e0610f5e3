import streamlit as st

from ctcore.review import minute, scorecard
from ctcore.ui import decision_form, paper_forms, session, show
from ctcore.wording import day
from ctcore.workflows import reports
from ctcore.workspace.records import Report

findings = session.open_review("Sign-off", latest=True)
workspace, review = findings.workspace, findings.review
st.text(scorecard.headline(findings.verdicts))
if review.decision:
    st.info("This version is signed. Any change below starts a new, unsigned version.")

st.subheader("1. The paper", anchor=False)
st.caption("Each box is saved when you leave it.")
paper_forms.fields(workspace, review)
if review.status == "draft":
    decision_form.submission(workspace, review)

st.subheader("2. The meeting", anchor=False)
paper_forms.minute(workspace, review)
show.section(minute.challenges(review.paper), heading=False)
show.blocks(minute.minute(review.paper, findings.verdicts), "minute")
if review.paper.items:
    with st.expander("Complete an action, or withdraw an entry"):
        paper_forms.housekeeping(workspace, review)

st.subheader("3. The decision", anchor=False)
if review.decision:
    signature = review.decision.signature
    st.text(f"{signature.outcome.capitalize()} by {signature.signer} on {day(signature.at)}.")
    session.download("Download the signed pack", workspace.get(Report, review.decision.report), primary=True)
else:
    st.download_button(
        "Read the draft pack",
        lambda: workspace.document(reports.generate(workspace, review, "pack", "pdf")),
        f"draft-pack-{review.pack_hash[:16]}.pdf",
        disabled=workspace.actor.roles == ("viewer",),
    )
if review.status == "draft":
    st.caption("Once the paper is submitted, someone who did not prepare it can decide here.")
elif review.status == "submitted":
    decision_form.decision(workspace, review)
if review.signatures:
    show.blocks(minute.signing(review.signatures, review.version), "signatures")
