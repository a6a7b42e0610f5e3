"""The forms that record a meeting. They are all drawn at once, so that what is typed in one is never dropped."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from typing import Any

import streamlit as st

from ctcore.review import paper
from ctcore.review.paper import AnyItem
from ctcore.ui import login, paper_forms, session
from ctcore.workflows import independence, signing, writing
from ctcore.workspace import people
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

Key = Callable[[str], str]
Make = Callable[[], AnyItem] | None  # None where there is nothing to ask
UNITS = {"ae": "a ratio, such as 1.1", "gini": "0 to 1", "stability": "such as 0.25", "unseen": "% of exposure"}


def minute(workspace: Workspace, review: Review) -> list[str]:
    """Returns the kinds of entry that have been typed, but not recorded."""
    if (reopen := paper_forms.may_write(workspace, review, "the minute", changes_paper=False)) is None:
        return []
    forms: dict[str, Callable[[Key], Make]] = {
        "challenge": lambda key: partial(paper.Challenge, text=st.text_area("Challenge", key=key("text"))),
        "answer": partial(_answer, review),
        "attendee": lambda key: partial(paper.Attendee, name=st.text_input("Attendee", key=key("text"))),
        "dissent": lambda key: partial(paper.Dissent, text=st.text_area("Dissent", key=key("text"))),
        "action": _action,
    }
    if session.may("approver"):
        forms |= {"condition": _condition, "reason for a red": partial(_accepted_red, workspace, review)}
    unrecorded = []
    typed = st.session_state[login.TYPED] = {}
    for (kind, form), tab in zip(forms.items(), st.tabs([kind.capitalize() for kind in forms]), strict=True):
        counter = f"{kind} {review.id}"
        key = f"{counter} {st.session_state.get(counter, 0)} {{}}".format
        with tab:
            make = form(key)
            if make and paper_forms.recording(workspace, review, f"Record the {kind}", reopen, make):
                st.session_state[counter] = st.session_state.get(counter, 0) + 1
                st.rerun()
        if any(str(st.session_state.get(key(box)) or "").strip() for box in ("text", "measure", "least", "most")):
            unrecorded.append(kind)
            typed |= {name: value for name, value in st.session_state.items() if str(name).startswith(counter)}
    if review.paper.items:
        with st.expander("Withdraw an entry of yours"):
            _withdrawals(workspace, review, reopen)
    return unrecorded


def open_actions(workspace: Workspace, review: Review) -> None:
    for key, action in review.paper.of_kind(paper.Action).items():
        if key not in review.done and session.may("preparer", "approver"):
            with st.container(horizontal=True, vertical_alignment="center"), session.attempt():
                st.text(action.described[:150], width="stretch")
                if st.button("Mark as done", key=f"done {key}"):
                    writing.complete(workspace, review.id, key)
                    st.rerun()


def _withdrawals(workspace: Workspace, review: Review, reopen: bool) -> None:
    register = people.register(workspace)
    for key, item in review.paper.items.items():
        if register.same(item.author, workspace.actor.name) and not isinstance(item, paper.RegisterEntry):
            with st.container(horizontal=True, vertical_alignment="center"), session.attempt():
                st.text(item.described[:150], width="stretch")
                if st.button("Withdraw", key=f"withdraw {key}"):
                    writing.withdraw(workspace, review.id, key, reopen=reopen)
                    st.rerun()


def _answer(review: Review, key: Key) -> Make:
    if not (challenges := review.paper.of_kind(paper.Challenge)):
        st.caption("There is no challenge to answer.")
        return None
    chosen = st.selectbox("To the challenge", list(challenges), 0, lambda k: challenges[k].text[:120], key=key("to"))
    return partial(paper.Answer, challenge=chosen, text=st.text_area("Answer", key=key("text")))


def _accepted_red(workspace: Workspace, review: Review, key: Key) -> Make:
    reds = signing.unaccepted_reds(workspace, review)
    objection = independence.own_objection(workspace, review, "accept its red verdicts")
    if not reds or objection:
        st.text(objection if reds and objection else "No red verdict is waiting for a reason.")
        return None
    check = st.selectbox("Red verdict", list(reds), format_func=reds.__getitem__, key=key("check"))
    return partial(paper.AcceptedRed, check=check, reason=st.text_area("Reason for accepting it", key=key("text")))


def _action(key: Key) -> Make:
    text, owner = st.text_input("Action", key=key("text")), st.text_input("Action's owner", key=key("owner"))
    due = st.date_input("Due", date.today() + timedelta(90), format="DD/MM/YYYY", key=key("due"))
    return partial(paper.Action, text=text, owner=owner, due=due)


def _condition(key: Key) -> Make:
    text = st.text_input("Condition", key=key("text"))
    measure = st.selectbox(
        "Measure to retest in monitoring",
        list(paper.MEASURES),
        None,
        paper.MEASURES.__getitem__,
        placeholder="None: check by hand",
        key=key("measure"),
    )
    bounds: dict[str, Any] = {}
    if measure:
        for word, column in zip(("least", "most"), st.columns(2), strict=True):
            typed = column.number_input(f"At {word} ({UNITS[measure]})", value=None, format="%g", key=key(word))
            bounds[f"at_{word}"] = typed / 100 if typed and measure == "unseen" else typed
    return partial(paper.Condition, text=text, measure=measure, **bounds)
