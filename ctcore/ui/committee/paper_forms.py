"""The forms with which a preparer writes the paper. Each box saves at once, so a refresh loses nothing."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import streamlit as st

from ctcore.review import paper
from ctcore.review.paper import FIELDS, AnyItem
from ctcore.review.sections import Table
from ctcore.ui import session, show
from ctcore.ui.forms import Form
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.failures import explain
from ctcore.workflows.governance import signing, versions, writing
from ctcore.workspace import people, reviews
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


def may_write(workspace: Workspace, review: Review, place: str, *, changes_paper: bool) -> bool | None:
    """Return None if no form is to be drawn, or else whether its user has agreed that it reopens the review."""
    if not (session.may("preparer") or (session.may("approver") and not changes_paper)):
        return None
    if review.version != reviews.load(workspace, review.id).version:
        st.caption("This version is signed, and a later one is open. Choose the latest to add to it.")
        return None
    if not (consequence := review.reopened_by(changes_paper=changes_paper)):
        return False
    st.caption(consequence)
    key = f"reopen {place} {review.id} {review.version} {review.status}"
    return True if st.toggle(f"Reopen it, to change {place}", key=key) else None


def fields(workspace: Workspace, review: Review) -> None:
    """Draw the paper's texts: as boxes for someone who may write them, or else as a table."""
    reopen = may_write(workspace, review, "the paper", changes_paper=True)
    if problem := st.session_state.pop("not saved", None):
        show.problem(problem)
    if reopen is None:
        rows = ([label, review.paper.fields.get(name) or "Not written"] for name, label in FIELDS.items())
        show.table(Table.of_text("", ["Part", "Statement"], rows))
        return

    def save(name: str, key: str) -> None:
        text, was = st.session_state[key] or "", st.session_state[f"was {key}"]
        try:
            writing.write(session.workspace(), review.id, name, text, was, reopen=reopen)
        except Exception as error:
            if explain(error) is None:
                logging.getLogger("ctcore").exception("A text was not saved")
            st.session_state["not saved"] = f"{explain(error) or 'The text could not be saved.'}\nYou wrote: {text}"
            if name not in paper.PEOPLE:
                return
        del st.session_state[f"was {key}"]

    st.caption("Each box is saved when you leave it.")
    for place, (name, label) in enumerate(FIELDS.items()):
        if place % 2 == 0:
            columns = st.columns(2)
        key, stored = f"{name} {review.id}", review.paper.fields.get(name, "")
        # A box keeps the text that it was opened with until its own save, so another's edit never wipes out typing.
        if key not in st.session_state or f"was {key}" not in st.session_state:
            st.session_state[key], st.session_state[f"was {key}"] = stored or None, stored
        title = f"{label} (needed)" if name in signing.NEEDED_TO_SUBMIT else label
        saving: dict[str, Any] = {"key": key, "on_change": save, "args": (name, key)}
        with columns[place % 2]:
            if name in paper.PEOPLE:
                person(workspace, title, stored, **saving)
            else:
                st.text_area(title, None, **saving)
            if stored != st.session_state[f"was {key}"]:
                st.text(f"Someone else has changed this to: {stored}")


def person(
    workspace: Workspace, label: str, now: str = "", placeholder: str = "Pick or type a name", **more: Any
) -> str:
    """Draw a box in which someone is picked from the register, or a new name is typed."""
    names = list(dict.fromkeys(filter(None, [*people.register(workspace).names, now])))
    return st.selectbox(label, names, None, placeholder=placeholder, accept_new_options=True, **more) or ""


def recording(
    form: Form, review: Review, label: str, reopen: bool, make: Callable[[], AnyItem], *, submits: bool = False
) -> None:
    """Draw a button that adds an item, which is made, and so checked, only then."""
    if form.pressed(label, submits=submits):
        form.do(lambda: writing.add(form.workspace, review.id, make(), reopen=reopen))


def pin(workspace: Workspace, review: Review, view: paper.View) -> None:
    """List the pins on a view, and offer to add or remove one."""
    # An unsent comment stays with its segment, however that is broken down.
    form = Form(workspace, f"pin {review.id} {view.part} {view.filters}", versions.status_of(review.id))
    reopen, register = may_write(workspace, review, "the pack", changes_paper=False), people.register(workspace)
    for key, pinned in review.paper.of_kind(paper.Pin).items():
        if pinned.view != view:
            continue
        removal = Form(workspace, f"entry {key} of {review.id}", versions.status_of(review.id))
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(f"Pinned by {pinned.author}: {pinned.comment}", width="stretch")
            if reopen is not None and register.same(pinned.author, workspace.actor.name) and removal.pressed("Unpin"):
                removal.do(partial(writing.withdraw, workspace, review.id, key, reopen=reopen))
    if reopen is None:
        form.show_unsent()
        return
    comment = st.text_input(**form.box("Comment"))
    recording(form, review, "Pin", reopen, lambda: paper.Pin(view=view, comment=comment))


def register_entry(findings: Findings, factor: str) -> None:
    """Draw the form for one factor's entry in the register."""
    workspace, review = findings.workspace, findings.review
    form = Form(workspace, f"register {review.id} {factor}", versions.paper_of(review.id))
    if (reopen := may_write(workspace, review, "the factor register", changes_paper=True)) is None:
        form.show_unsent()
        return
    entry = review.paper.register_entries.get(factor, paper.RegisterEntry())
    with st.form(form.key, border=False):
        written = paper.RegisterEntry(
            factor=factor,
            rationale=st.text_input(**form.box("Why it is used", entry.rationale)).strip(),
            source=st.text_input(**form.box("Where its data comes from", entry.source)).strip(),
            direction=st.selectbox(
                options=get_args(paper.RegisterEntry.model_fields["direction"].annotation),
                disabled=factor in findings.results.portfolio.schema.levels,
                **form.box(f"As it rises, {findings.results.words.measure} should be", entry.direction),
            ),
        )
        recording(form, review, "Save to the factor register", reopen, lambda: written, submits=True)
