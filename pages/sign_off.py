from datetime import date, timedelta
from functools import partial
from typing import get_args

import streamlit as st

from ctcore.review import pack, scorecard
from ctcore.review.paper import Outcome
from ctcore.ui import paper_forms, session, show
from ctcore.wording import day, listed
from ctcore.workflows import reports, signing

workspace, review, case = session.open_review("Sign-off")
st.text(scorecard.headline(scorecard.verdicts(case, review.paper)))
signed = review.version in review.signed_papers
if signed:
    st.info("This version is signed. Any change below starts a new, unsigned version.")

st.subheader("1. The paper", anchor=False)
st.caption("Each box is saved when you leave it.")
paper_forms.fields(workspace, review)
if review.status == "draft":
    with st.container(horizontal=True, vertical_alignment="bottom"):
        approver = st.text_input("Who should decide", placeholder="Any approver")
        submitted = st.button("Submit for decision", type="primary")
    if submitted:
        with session.attempt():
            signing.submit(workspace, review.id, approver)
            st.rerun()

st.subheader("2. The meeting", anchor=False)
paper_forms.minute(workspace, review)
show.section(pack.challenges(review.paper), heading=False)
show.blocks(pack.minute(review.paper), "minute")
if review.paper.items:
    with st.expander("Complete an action, or withdraw an entry"):
        paper_forms.housekeeping(workspace, review)

st.subheader("3. The decision", anchor=False)
if signed:
    last = review.signatures[-1]
    st.text(f"{last.outcome.capitalize()} by {last.signer} on {day(last.at)}.")
    printed = workspace.get("report", workspace.records("event", review=review.id, event="decided")[-1]["report"])
    content = partial(workspace.document, printed["document"])
    st.download_button("Download the signed pack", content, reports.file_name(printed), type="primary")
else:
    st.download_button(
        "Read the draft pack",
        lambda: workspace.document(reports.generate(workspace, review.id, "pack", "pdf")["document"]),
        f"draft-pack-{review.pack_hash[:16]}.pdf",
        disabled=workspace.actor.roles == ("viewer",),
    )
if review.status == "draft":
    st.caption("Once the paper is submitted, someone who did not prepare it can decide here.")
elif review.status == "submitted":
    st.text(f"Prepared by {listed(review.preparers)}, who cannot decide it.")
    if not workspace.actor.verified:
        st.caption("To sign as someone else, change the name at the top of the page.")
    if reds := signing.unaccepted_reds(workspace, review):
        st.text(f"Approval needs a recorded reason for each red verdict: {listed(reds, 20)}.")
    # The hash on screen when the form was drawn is what is signed, not whatever is current when the click arrives.
    seen, st.session_state["seen"] = st.session_state.get("seen", ""), review.pack_hash
    with st.form("decision"):
        outcome = st.radio("Decision", get_args(Outcome), None, str.capitalize, horizontal=True)
        comment = st.text_input("Comment")
        next_review = st.date_input("Next review by", date.today() + timedelta(365), format="DD/MM/YYYY")
        st.text(f"You are signing as {workspace.actor.name}. Pack hash: {review.pack_hash}")
        if st.form_submit_button("Sign", type="primary"):
            if outcome is None:
                show.problem("Choose a decision first.")
                st.stop()
            with session.attempt(), st.spinner("Signing, and printing the pack"):
                signing.decide(
                    workspace,
                    review.id,
                    outcome,
                    seen,
                    comment,
                    next_review if outcome.startswith("approved") else None,
                )
                st.rerun()
if review.signatures:
    show.blocks(pack.signing(review.signatures, review.version), "signatures")
