"""The forms that record a meeting. They are all drawn at once, so that what is typed in one is never dropped."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from typing import Any

import streamlit as st

from ctcore.review import paper
from ctcore.review.paper import AnyItem
from ctcore.ui import session
from ctcore.ui.access import login
from ctcore.ui.committee import paper_forms
from ctcore.ui.forms import Form
from ctcore.workflows.governance import independence, signing, versions, writing
from ctcore.workspace import people
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

Make = Callable[[], AnyItem] | None  # None where there is nothing to ask
UNITS = {"ae": "a ratio, such as 1.1", "gini": "0 to 1", "stability": "such as 0.25", "unseen": "% of exposure"}


def minute(workspace: Workspace, review: Review) -> list[str]:
    """Draw the minute's forms, and return the kinds of entry that have been typed but not recorded."""
    boxes: dict[str, Callable[[Form], Make]] = {
        "challenge": lambda form: partial(paper.Challenge, text=st.text_area(**form.box("Challenge"))),
        "answer": partial(_answer, review),
        "attendee": lambda form: partial(paper.Attendee, name=st.text_input(**form.box("Attendee"))),
        "dissent": lambda form: partial(paper.Dissent, text=st.text_area(**form.box("Dissent"))),
        "action": _action,
    }
    if session.may("approver"):
        boxes |= {"condition": _condition, "reason for a red": partial(_accepted_red, review)}
    forms = {kind: Form(workspace, f"{kind} {review.id}", versions.status_of(review.id)) for kind in boxes}
    if (reopen := paper_forms.may_write(workspace, review, "the minute", changes_paper=False)) is None:
        for form in forms.values():
            form.show_unsent()
        return []
    unrecorded = []
    typed = st.session_state[login.TYPED] = {}
    for (kind, form), tab in zip(forms.items(), st.tabs([kind.capitalize() for kind in forms]), strict=True):
        with tab:
            if make := boxes[kind](form):
                paper_forms.recording(form, review, f"Record the {kind}", reopen, make)
        if make and form.typed():
            unrecorded.append(kind)
            typed |= form.for_a_new_session()
    _withdrawals(workspace, review, reopen)
    if session.may("approver") and review.paper.of_kind(paper.Condition):
        with st.expander("Lift a condition"):
            _lifting(workspace, review, reopen)
    return unrecorded


def open_actions(workspace: Workspace, review: Review) -> None:
    """Offer to mark each open action as done."""
    if not session.may("preparer", "approver"):
        return
    for key, action in review.open_actions.items():
        form = Form(workspace, f"action {key} of {review.id}", versions.status_of(review.id))
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(action.described, width="stretch")
            if form.pressed("Mark as done"):
                form.do(partial(writing.complete, workspace, review.id, key))


def _withdrawals(workspace: Workspace, review: Review, reopen: bool) -> None:
    register = people.register(workspace)
    entries = {
        key: item
        for key, item in review.paper_to_edit.items.items()
        if register.same(item.author, workspace.actor.name) and not isinstance(item, paper.RegisterEntry)
    }
    if not entries:
        return
    with st.expander("Withdraw an entry of yours"):
        for key, item in entries.items():
            form = Form(workspace, f"entry {key} of {review.id}", versions.status_of(review.id))
            with st.container(horizontal=True, vertical_alignment="center"):
                st.text(item.described, width="stretch")
                if form.pressed("Withdraw"):
                    form.do(partial(writing.withdraw, workspace, review.id, key, reopen=reopen))


def _lifting(workspace: Workspace, review: Review, reopen: bool) -> None:
    for key, condition in review.paper.of_kind(paper.Condition).items():
        form = Form(workspace, f"condition {key} of {review.id}", versions.status_of(review.id))
        with st.form(form.key, enter_to_submit=False):
            st.text(f"{condition.text} (set by {condition.author})")
            reason = st.text_input(max_chars=2000, **form.box("Why it is lifted"))
            if form.pressed("Lift it", submits=True):
                form.do(partial(writing.lift, workspace, review.id, key, reason, reopen=reopen))


def _answer(review: Review, form: Form) -> Make:
    if not (challenges := review.paper_to_edit.of_kind(paper.Challenge)):
        st.caption("There is no challenge to answer.")
        return None
    chosen = st.selectbox("To the challenge", list(challenges), 0, lambda k: challenges[k].text, key=f"to {form.key}")
    return partial(paper.Answer, challenge=chosen, text=st.text_area(**form.box("Answer")))


def _accepted_red(review: Review, form: Form) -> Make:
    reds = signing.unaccepted_reds(form.workspace, review)
    objection = independence.own_objection(form.workspace, review, "accept its red verdicts")
    if not reds or objection:
        st.text(objection if reds and objection else "No red verdict is waiting for a reason.")
        form.show_unsent()
        return None
    # If a colleague accepts the chosen one first, the reason must not pass to the next in the list.
    kept = f"red of {form.key}"
    chosen = st.session_state.get(kept, next(iter(reds)))
    offered = reds | ({chosen: "Accepted by someone else meanwhile"} if form.typed() and chosen not in reds else {})
    check = st.selectbox("Red verdict", list(offered), format_func=offered.__getitem__, key=kept)
    return partial(paper.AcceptedRed, check=check, reason=st.text_area(**form.box("Reason for accepting it")))


def _action(form: Form) -> Make:
    text, owner = st.text_input(**form.box("Action")), st.text_input(**form.box("Action's owner"))
    due = st.date_input(format="DD/MM/YYYY", **form.box("Due", date.today() + timedelta(90)))
    return partial(paper.Action, text=text, owner=owner, due=due)


def _condition(form: Form) -> Make:
    text = st.text_input(**form.box("Condition"))
    measure = st.selectbox(
        options=list(paper.MEASURES),
        index=None,
        format_func=paper.MEASURES.__getitem__,
        placeholder="None: check by hand",
        **form.box("Measure to retest in monitoring"),
    )
    bounds: dict[str, Any] = {}
    if measure:
        for word, column in zip(("least", "most"), st.columns(2), strict=True):
            typed = column.number_input(value=None, format="%g", **form.box(f"At {word} ({UNITS[measure]})"))
            bounds[f"at_{word}"] = typed / 100 if typed and measure == "unseen" else typed
    return partial(paper.Condition, text=text, measure=measure, **bounds)
