"""The forms with which people write into a review. Each saves at once, so a refresh loses nothing."""

from collections.abc import Callable
from datetime import date, timedelta
from typing import Any, get_args

import streamlit as st

from ctcore.review import paper
from ctcore.review.paper import FIELDS, AnyItem
from ctcore.ui import session, show
from ctcore.workflows import signing
from ctcore.workflows.editions import Findings
from ctcore.workflows.failures import explain
from ctcore.workspace import reviews
from ctcore.workspace.identity import same_person
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


def fields(workspace: Workspace, review: Review) -> None:
    def save(name: str, key: str) -> None:
        try:
            signing.write(session.workspace(), review.id, name, st.session_state[key], st.session_state[f"was {key}"])
            del st.session_state[f"was {key}"]
        except Exception as error:
            st.session_state["not saved"] = explain(error) or "The text could not be saved."

    if problem := st.session_state.pop("not saved", None):
        show.problem(problem)
    for place, (name, label) in enumerate(FIELDS.items()):
        if place % 2 == 0:
            columns = st.columns(2)
        key, stored = f"{name} {review.id}", review.paper.fields.get(name, "")
        # A box keeps the text that it was opened with until its own save, so another's edit never wipes out typing.
        if key not in st.session_state or f"was {key}" not in st.session_state:
            st.session_state[key] = st.session_state[f"was {key}"] = stored
        box: Any = (
            columns[place % 2].text_input if name in ("owner", "senior_manager") else columns[place % 2].text_area
        )
        box(
            f"{label} (needed)" if name in signing.NEEDED_TO_SUBMIT else label,
            key=key,
            on_change=save,
            args=(name, key),
            disabled="preparer" not in workspace.actor.roles,
        )
        if stored != st.session_state[f"was {key}"]:
            columns[place % 2].text(f"Someone else has changed this to: {stored}")


def later(kind: Callable[..., AnyItem], **values: Any) -> Callable[[], AnyItem]:
    """An item that is made, and so checked, only once its form is sent."""
    return lambda: kind(**values)


def adding(workspace: Workspace, review: Review, label: str, ask: Callable[[], Callable[[], AnyItem]]) -> None:
    """A small form. `ask` draws its inputs, and returns what makes the item from them."""
    if review.version != reviews.load(workspace, review.id).version:
        st.caption("This version is signed, and a later one is open. Choose the latest to add to it.")
        return
    counter = f"added {label} {review.id}"
    with st.form(f"{counter} {st.session_state.get(counter, 0)}", border=False):
        make = ask()
        if st.form_submit_button(label):
            with session.attempt():
                signing.add(workspace, review.id, make())
                st.session_state[counter] = st.session_state.get(counter, 0) + 1
                st.rerun()


def register_entry(findings: Findings, factor: str) -> None:
    review = findings.review
    entry, key = (
        review.paper.register_entries.get(factor, paper.RegisterEntry()),
        f"{review.id} {review.version} {factor}",
    )
    directions = get_args(paper.RegisterEntry.model_fields["direction"].annotation)

    def ask() -> Callable[[], AnyItem]:
        return later(
            paper.RegisterEntry,
            factor=factor,
            rationale=st.text_input("Why it is used", entry.rationale, key=f"why {key}"),
            source=st.text_input("Where its data comes from", entry.source, key=f"source {key}"),
            direction=st.selectbox(
                f"As it rises, {findings.results.response.measure} should be",
                directions,
                directions.index(entry.direction),
                key=f"way {key}",
                disabled=factor in findings.results.portfolio.mapping.levels,
            ),
        )

    adding(findings.workspace, review, "Save to the factor register", ask)


def minute(workspace: Workspace, review: Review) -> None:
    reds, open_challenges = signing.unaccepted_reds(workspace, review), review.paper.of_kind(paper.Challenge)

    forms: dict[str, Callable[[], Callable[[], AnyItem]]] = {
        "challenge": lambda: later(paper.Challenge, text=st.text_area("Challenge")),
        "answer": lambda: later(
            paper.Answer,
            challenge=st.selectbox(
                "To the challenge", list(open_challenges), format_func=lambda key: open_challenges[key].text[:120]
            ),
            text=st.text_area("Answer"),
        ),
        "reason for a red": lambda: later(
            paper.AcceptedRed,
            check=st.selectbox("Red verdict", list(reds), format_func=reds.__getitem__),
            reason=st.text_area("Reason for accepting it"),
        ),
        "attendee": lambda: later(paper.Attendee, name=st.text_input("Attendee")),
        "dissent": lambda: later(paper.Dissent, text=st.text_area("Dissent")),
        "action": lambda: later(
            paper.Action,
            text=st.text_input("Action"),
            owner=st.text_input("Action's owner"),
            due=st.date_input("Due", date.today() + timedelta(90), format="DD/MM/YYYY"),
        ),
        "condition": lambda: later(
            paper.Condition,
            text=st.text_input("Condition"),
            measure=st.selectbox(
                "Measure to retest in monitoring",
                list(paper.MEASURES),
                None,
                paper.MEASURES.__getitem__,
                placeholder="None: check by hand",
            ),
            at_least=st.number_input("At least", value=None),
            at_most=st.number_input("At most", value=None),
        ),
    }
    offered = [name for name in forms if {"answer": open_challenges, "reason for a red": reds}.get(name, True)]
    kind = st.pills("Record", offered, default="challenge", format_func=str.capitalize, key="recording") or "challenge"
    adding(workspace, review, f"Record the {kind}", forms[kind])


def housekeeping(workspace: Workspace, review: Review) -> None:
    """Completing actions, and withdrawing one's own entries."""
    for key, item in review.paper.items.items():
        words = " / ".join(
            str(value) for value in item.model_dump(include={"text", "name", "comment", "reason", "factor"}).values()
        )
        words = f"{words[:150]} (done)" if key in review.done else words[:150]
        with st.container(horizontal=True, vertical_alignment="center"), session.attempt():
            st.text(f"{item.kind.capitalize()}: {words}", width="stretch")
            if (
                isinstance(item, paper.Action)
                and key not in review.done
                and st.button("Mark as done", key=f"done {key}")
            ):
                signing.complete(workspace, review.id, key)
                st.rerun()
            if same_person(item.author, workspace.actor.name) and st.button("Withdraw", key=f"withdraw {key}"):
                signing.withdraw(workspace, review.id, key)
                st.rerun()
