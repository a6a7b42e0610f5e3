"""Submitting a review, and signing it."""

from datetime import date, timedelta
from typing import get_args

import streamlit as st

from ctcore.errors import InputError
from ctcore.review.paper import Outcome
from ctcore.ui import session
from ctcore.wording import listed
from ctcore.workflows import signing
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


def submission(workspace: Workspace, review: Review) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        approver = st.text_input("Who should decide", placeholder="Any approver")
        submitted = st.button("Submit for decision", type="primary")
    if submitted:
        with session.attempt():
            signing.submit(workspace, review.id, approver)
            st.rerun()


def decision(workspace: Workspace, review: Review) -> None:
    st.text(f"Prepared by {listed(review.preparers)}, who cannot decide it.")
    if not workspace.actor.verified:
        st.caption("To sign as someone else, change the name at the top of the page.")
    if reds := signing.unaccepted_reds(workspace, review):
        st.text(f"Approval needs a recorded reason for each red verdict: {listed(reds.values(), 20)}.")
    # The hash on screen when the form was drawn is what is signed, not whatever is current when the click arrives.
    seen, st.session_state["seen"] = st.session_state.get("seen", ""), review.pack_hash
    with st.form("decision"):
        outcome = st.radio("Decision", get_args(Outcome), None, str.capitalize, horizontal=True)
        comment = st.text_input("Comment")
        next_review = st.date_input("Next review by", date.today() + timedelta(365), format="DD/MM/YYYY")
        st.text(f"You are signing as {workspace.actor.name}. Pack hash: {review.pack_hash}")
        if st.form_submit_button("Sign", type="primary"):
            with session.attempt(), st.spinner("Signing, and printing the pack"):
                if outcome is None:
                    raise InputError("Choose a decision first.")
                due = next_review if outcome.startswith("approved") else None
                signing.decide(workspace, review.id, outcome, seen, comment, due)
                st.rerun()
