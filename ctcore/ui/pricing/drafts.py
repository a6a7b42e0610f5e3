"""The list of changes in a draft of rates, and making a proposal of it."""

import streamlit as st

from ctcore.pricing.changes import Changes
from ctcore.review.topics.rates import presenting as proposal
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.ui import progress, session, show
from ctcore.ui.forms import Form
from ctcore.wording import counted, listed
from ctcore.workflows import tasks
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import versions
from ctcore.workflows.pricing import proposing
from ctcore.workspace import reviews
from ctcore.workspace.log import digest
from ctcore.workspace.records import Draft


def change_list(findings: Findings, draft: Draft, tables: ProposalTables) -> None:
    """List a draft's changes, and offer a preparer to take them back."""
    workspace, review = findings.workspace, findings.review
    st.subheader("The changes", anchor=False)
    show.blocks(proposal.change_list(tables) or ["None yet: these are the fitted model's own rates."], "changes")
    if not session.may("preparer"):
        return
    form = Form(workspace, f"changes of {review.id}", versions.draft_of(review.id))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        undo = form.pressed("Undo", disabled=not (draft.changes or draft.before))
        names = [f"{place}. {text}" for place, text in enumerate(tables.proposal_changes["change"], 1)]
        # Its key changes with the draft, since a place in one list is another change in the next.
        key = f"out {review.id} {draft.number}"
        chosen = st.selectbox("Or take one out", range(len(names)), None, names.__getitem__, key=key) if names else None
        remove = bool(names) and form.pressed("Take it out", disabled=chosen is None)
        clear = bool(names) and form.pressed("Start again")
    if undo:
        form.do(lambda: proposing.undo(workspace, review, draft.number))
    if remove and chosen is not None:
        form.do(lambda: proposing.remove(workspace, review, draft.changes[chosen]))
    if clear:
        form.do(lambda: proposing.start_from(workspace, review, ()))


def make_proposal(findings: Findings, draft: Draft) -> None:
    """Offer a preparer to make a proposal of a draft."""
    if not session.may("preparer"):
        return
    workspace, review = findings.workspace, findings.review
    st.subheader("Put it to the committee", anchor=False)
    progress.job_list(lambda job: isinstance(tasks.task_of(job), tasks.ProposalTask))
    form = Form(workspace, f"propose {review.id}", versions.draft_of(review.id))
    with st.form(form.key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input(max_chars=100, **form.box("Name of the proposal"))
        asked = form.pressed("Make the proposal", submits=True, type="primary")
    st.caption("It is scored and checked like any model, in a review of its own, which can then be signed.")
    if asked:
        form.do(lambda: tasks.start(workspace, tasks.ProposalTask(review=review.id, name=name, changes=draft.changes)))


def premiums(findings: Findings, changes: Changes) -> None:
    """Offer the premiums under the `changes` on the page, whatever the draft holds by the time of the click."""
    workspace, review = findings.workspace, findings.review
    show.download(
        "Download every policy's current and proposed price (CSV)",
        lambda: proposing.premiums_csv(workspace, review, changes),
        f"prices-{digest(repr((review.id, changes)))[:16]}.csv",
        disabled=not (session.may("preparer", "approver") and workspace.actor.name),
    )


def left_out(findings: Findings) -> None:
    """Say, where the fitted model is signed or exported, that its draft of changes is no part of it."""
    if changes := proposing.draft(findings.workspace, findings.review.id).changes:
        show.flagged(
            "Not included",
            f"This is the fitted model, without the {counted(len(changes), 'change')} drafted on the Rates page. "
            "A proposal made from that draft has a review of its own.",
            "orange",
        )


def change_again(findings: Findings) -> None:
    """Offer to draft from a proposal's changes.

    A proposal never changes. Its list goes back to the draft that it came from.
    """
    workspace, fitted = findings.workspace, findings.model.drafted_on
    if not (session.may("preparer") and fitted):
        return

    def open_the_draft() -> None:
        st.query_params.clear()
        session.choose(fitted)
        st.rerun()

    now = proposing.draft(workspace, fitted).changes
    if lost := [change for change in now if change not in findings.model.changes]:
        authors = listed(dict.fromkeys(change.author for change in lost))
        st.text(f"Changing it further replaces the draft, which has {counted(len(lost), 'other change')} by {authors}.")
    form, advice = Form(workspace, f"further {fitted}", versions.draft_of(fitted)), "Undo brings the draft back."
    if form.pressed("Change it further", help=f"Copies these changes into the draft on the fitted model. {advice}"):
        form.do(
            lambda: proposing.start_from(workspace, reviews.load(workspace, fitted), findings.model.changes),
            then=open_the_draft,
        )
