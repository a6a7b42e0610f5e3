"""The list of changes in a draft of rates, and making a proposal of it."""

import streamlit as st

from ctcore.analysis.evidence import Evidence
from ctcore.review import proposal
from ctcore.ui import progress, session, show
from ctcore.wording import counted
from ctcore.workflows import proposing, tasks
from ctcore.workflows.editions import Findings
from ctcore.workspace import reviews
from ctcore.workspace.records import Draft


def change_list(findings: Findings, draft: Draft, tables: Evidence) -> None:
    workspace, review = findings.workspace, findings.review
    st.subheader("The changes", anchor=False)
    show.blocks(proposal.change_list(tables) or ["None yet: these are the fitted model's own rates."], "changes")
    if not session.may("preparer"):
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        undo = st.button("Undo", disabled=not (draft.changes or draft.before), key=f"undo {draft.number}")
        names = [f"{place}. {text}" for place, text in enumerate(tables["proposal_changes"]["change"], 1)]
        chosen = (
            st.selectbox(
                "Or take one out", range(len(names)), None, names.__getitem__, key=f"out {review.id} {draft.number}"
            )
            if names
            else None
        )
        remove = bool(names) and st.button("Take it out", disabled=chosen is None)
        clear = bool(names) and st.button("Start again")
    if undo or remove or clear:
        with session.attempt():
            if undo:
                proposing.undo(workspace, review, draft.number)
            elif chosen is not None and remove:
                proposing.remove(workspace, review, draft.changes[chosen])
            else:
                proposing.start_from(workspace, review, ())
            st.rerun()


def make_proposal(findings: Findings, draft: Draft) -> None:
    if not session.may("preparer"):
        return
    st.subheader("Put it to the committee", anchor=False)
    progress.job_list(kind="proposal")
    with (
        st.form(f"propose {findings.review.id}", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        name = st.text_input("Name of the proposal", max_chars=100)
        asked = st.form_submit_button("Make the proposal", type="primary")
    st.caption("It is scored and checked like any model, in a review of its own, which can then be signed.")
    if asked:
        with session.attempt():
            tasks.start(
                findings.workspace, tasks.ProposalTask(review=findings.review.id, name=name, changes=draft.changes)
            )
            st.rerun()


def left_out(findings: Findings) -> None:
    """Where the fitted model is signed or exported, nobody should take its draft to be part of it."""
    if changes := proposing.draft(findings.workspace, findings.review.id).changes:
        show.flagged(
            "Not included",
            f"This is the fitted model, without the {counted(len(changes), 'change')} drafted on the Rates page. "
            "A proposal made from that draft has a review of its own.",
            "orange",
        )


def change_again(findings: Findings) -> None:
    """A proposal never changes. Its list goes back to the draft that it came from."""
    if not (session.may("preparer") and findings.model.drafted_on):
        return
    if st.button(
        "Change it further",
        help="Copies these changes into the draft on the fitted model. Undo brings that draft back.",
    ):
        with session.attempt():
            fitted = reviews.load(findings.workspace, findings.model.drafted_on)
            proposing.start_from(findings.workspace, fitted, findings.model.changes)
            st.query_params.clear()
            session.choose(fitted.id)
            st.rerun()
