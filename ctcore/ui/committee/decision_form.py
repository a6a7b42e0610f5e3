"""Submitting a review, signing it, and retiring its model."""

from datetime import date, timedelta
from typing import get_args

import streamlit as st

from ctcore.errors import InputError
from ctcore.review.paper import APPROVALS, Outcome
from ctcore.ui import session, show
from ctcore.ui.access import login
from ctcore.ui.committee import paper_forms
from ctcore.ui.forms import Form
from ctcore.wording import listed
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import independence, inventory, signing, versions
from ctcore.workspace import reviews
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


def in_force(workspace: Workspace, review: Review) -> None:
    """Show what is in force for this review's book, whichever review or version is on the page."""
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
    """Offer to submit the paper, to one approver or to any."""
    form, settings = Form(workspace, f"submit {review.id}", versions.paper_of(review.id)), login.settings_now()
    approvers = [name.lower() for name in settings.roles.get("approver", [])] if settings else None
    again = review.status == "deferred"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        approver = paper_forms.person(workspace, placeholder="Any approver", **form.box("Who should decide"))
        label = f"Submit again, as version {review.version + 1}" if again else "Submit for decision"
        submitted = form.pressed(label, type="primary")
    if submitted:
        form.do(lambda: signing.submit(workspace, review.id, approver, approvers))


def decision(findings: Findings, unrecorded: list[str]) -> None:
    """Draw the form that signs. It refuses while any kind of entry for the minute is typed but `unrecorded`."""
    workspace, review = findings.workspace, findings.review
    st.text(f"Prepared by {listed(review.preparers, 20)}. Submitted to {review.approver or 'any approver'}.")
    if not session.may("approver") or not _may_sign(workspace, review, "decide it"):
        return
    if reds := signing.unaccepted_reds(workspace, review):
        st.text(f"Approval needs a recorded reason for each red verdict: {listed(reds.values(), 20)}.")
    form = Form(workspace, f"decide {review.id}", versions.whole_of(review.id))
    with st.form(form.key):
        outcome = st.radio(
            options=get_args(Outcome), index=None, format_func=str.capitalize, horizontal=True, **form.box("Decision")
        )
        comment = st.text_input(**form.box("Comment"))
        next_review = st.date_input(format="DD/MM/YYYY", **form.box("Next review by", date.today() + timedelta(365)))
        why_me = declared = ""
        if signing.stands_in_for(workspace, review):
            why_me = st.text_input(**form.box("It was submitted to someone else. Why are you deciding it?"))
        if gaps := review.paper.gaps(findings.model.training.factors):
            st.text(gaps)
        if not workspace.actor.verified:
            words = independence.declaration(review)
            # Under another name, the box is empty again.
            if st.checkbox(show.literal(words), key=f"{form.key} {workspace.actor.name} {words}"):
                declared = words
        st.text(f"You are signing as {workspace.actor.name}. Pack hash: {review.pack_hash}")

        def sign() -> None:
            if outcome is None:
                raise InputError("Choose a decision first.")
            if unrecorded:
                raise InputError(f"The {unrecorded[0]} that you typed is not recorded. Record it, or clear it.")
            due = next_review if outcome in APPROVALS else None
            signing.decide(workspace, review.id, outcome, review.pack_hash, comment, due, why_me, declared)

        if form.pressed("Sign", submits=True, type="primary"):
            with st.spinner("Signing, and printing both documents"):
                form.do(sign)


def _retirement(workspace: Workspace, review: Review) -> None:
    if _may_sign(workspace, review, "retire it"):
        st.text("The book will then have no model in force, until another is approved.")
        form = Form(workspace, f"retire {review.id}", versions.standings)
        with st.form(form.key, border=False, enter_to_submit=False):
            reason = st.text_input(max_chars=500, **form.box("Why it is retired"))
            if form.pressed("Retire it", submits=True):
                form.do(lambda: signing.retire(workspace, review.id, reason))


def _may_sign(workspace: Workspace, review: Review, act: str) -> bool:
    """Whether the user may sign. If not, the page says why."""
    settings = login.settings_now()
    if not workspace.actor.name:
        st.text("To sign, give your name at the top of the page.")
    elif objection := independence.own_objection(workspace, review, act):
        st.text(objection)
    else:
        if settings and not workspace.actor.recent:  # the form stays, so that what was typed in it can be copied
            minutes = settings.session.signing_minutes
            st.text(f"Signing needs a login from the last {minutes:g} minutes. Log in before you fill in what follows.")
            if (claim := settings.session.login_time_claim) not in st.user:
                st.text(f"Your provider does not say when you logged in ({claim}). Tell whoever runs ctcore.")
            login.button(f"Log in again, to {act}", settings)
        return True
    return False
