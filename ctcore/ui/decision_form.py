"""Submitting a review, signing it, and retiring its model."""

from datetime import date, timedelta
from typing import get_args

import streamlit as st

from ctcore.errors import InputError
from ctcore.review.paper import Outcome
from ctcore.ui import login, paper_forms, session
from ctcore.wording import listed
from ctcore.workflows import independence, inventory, signing
from ctcore.workflows.editions import Findings
from ctcore.workspace import reviews
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

# A button's own value is lost if another run starts before the page has been drawn as far as the button.
_PRESSED = "sign pressed on"


def in_force(workspace: Workspace, review: Review) -> None:
    """What is in force for this review's book, whichever review or version is on the page."""
    book = review.opening.book
    if not (approved := reviews.last_approved(workspace).get(book)):
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        opening = "In force" if approved.approval else "Nothing is in force"
        st.text(f"{opening} for {book}. {approved.name}: {inventory.standing(approved)}.", width="stretch")
        if approved.approval:
            session.download("Download its signed pack", inventory.signed_pack(workspace, approved))
        if approved.approval and approved.id == review.id and session.may("approver"):
            with st.popover("Retire the model"):
                _retirement(workspace, review)


def submission(workspace: Workspace, review: Review) -> None:
    again = review.status == "deferred"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        approver = paper_forms.person(workspace, "Who should decide", placeholder="Any approver")
        label = f"Submit again, as version {review.version + 1}" if again else "Submit for decision"
        submitted = st.button(label, type="primary")
    if submitted:
        with session.attempt():
            signing.submit(workspace, review.id, approver)
            st.rerun()


def decision(findings: Findings, unrecorded: list[str]) -> None:
    workspace, review = findings.workspace, findings.review
    st.text(f"Prepared by {listed(review.preparers, 20)}. Submitted to {review.approver or 'any approver'}.")
    if not session.may("approver") or not _may_sign(workspace, review, "decide it"):
        st.session_state.pop(_PRESSED, None)
        return
    if reds := signing.unaccepted_reds(workspace, review):
        st.text(f"Approval needs a recorded reason for each red verdict: {listed(reds.values(), 20)}.")
    with st.form("decision"):
        outcome = st.radio("Decision", get_args(Outcome), None, str.capitalize, horizontal=True)
        comment = st.text_input("Comment")
        next_review = st.date_input("Next review by", date.today() + timedelta(365), format="DD/MM/YYYY")
        why_me = ""
        if signing.stands_in_for(workspace, review):
            why_me = st.text_input("It was submitted to someone else. Why are you deciding it?")
        if gaps := review.paper.gaps(findings.model.training.factors):
            st.text(gaps)
        st.text(f"You are signing as {workspace.actor.name}. Pack hash: {review.pack_hash}")
        # The hash on screen when the form was drawn is what is signed, not whatever is current when the click arrives.
        st.form_submit_button(
            "Sign", type="primary", on_click=st.session_state.update, args=({_PRESSED: review.pack_hash},)
        )
        if _PRESSED in st.session_state:
            with session.attempt(), st.spinner("Signing, and printing the pack"):
                seen = st.session_state.pop(_PRESSED)
                if outcome is None:
                    raise InputError("Choose a decision first.")
                if unrecorded:
                    raise InputError(f"The {unrecorded[0]} that you typed is not recorded. Record it, or clear it.")
                due = next_review if outcome.startswith("approved") else None
                signing.decide(workspace, review.id, outcome, seen, comment, due, why_me)
                st.rerun()


def _retirement(workspace: Workspace, review: Review) -> None:
    if _may_sign(workspace, review, "retire it"):
        st.text("The book will then have no model in force, until another is approved.")
        reason = st.text_input("Why it is retired", max_chars=500)
        if st.button("Retire it"):
            with session.attempt():
                signing.retire(workspace, review.id, reason)
                st.rerun()


def _may_sign(workspace: Workspace, review: Review, act: str) -> bool:
    """If not, it says why."""
    settings = login.settings_now()
    if not workspace.actor.name:
        st.text("To sign, give your name at the top of the page.")
    elif objection := independence.own_objection(workspace, review, act):
        st.text(objection)
    else:
        if settings and not workspace.actor.recent:  # the form stays, so that what was typed in it can be copied
            minutes = settings.session.signing_minutes
            st.text(f"Signing needs a login from the last {minutes:g} minutes. Log in before you fill in what follows.")
            login.button(f"Log in again, to {act}", settings)
        return True
    return False
