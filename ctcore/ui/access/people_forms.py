"""The register of people, and the forms that change it."""

import streamlit as st

from ctcore.errors import InputError
from ctcore.review.sections import Table
from ctcore.ui import session, show
from ctcore.ui.forms import Form
from ctcore.wording import listed
from ctcore.workflows.governance import versions
from ctcore.workspace import people
from ctcore.workspace.store import Workspace


def register_of_people(workspace: Workspace) -> None:
    register = people.register(workspace)
    st.write(
        "Owners and approvers are picked from this register. It ties each person's names and logins together, so that "
        "nobody decides a paper that they prepared or own."
    )
    rows = [
        [p.name, *(listed(names, 20) for names in (p.logins, set(p.aliases) - set(p.logins), p.unlike))]
        for p in sorted(register.people, key=lambda person: person.name.casefold())
    ]
    if rows:
        show.table(Table.of_text("", ["Name", "Login", "Also known as", "Not the same person as"], rows))

    if session.may("preparer"):
        _entering(workspace, register)
        if ties := {alias: person.name for person in register.people for alias in person.aliases}:
            _untying(workspace, ties)


def _entering(workspace: Workspace, register: people.Register) -> None:
    st.subheader("Enter someone, or tie a name or login to them", anchor=False)
    form = Form(workspace, "person", versions.people)
    with st.form(form.key, border=False):
        name = st.text_input(max_chars=people.LONGEST_NAME, **form.box("Name"))
        login = st.text_input(max_chars=people.LONGEST_NAME, **form.box("Their login, if they have one"))
        same_as = st.selectbox(
            options=register.names, index=None, placeholder="Nobody in the register", **form.box("The same person as")
        )
        is_other = st.checkbox(**form.box("They are someone else, though their name resembles another"))
        if form.pressed("Enter", submits=True, type="primary"):
            form.do(lambda: people.enter(workspace, name, login, same_as=same_as or "", is_other=is_other))


def _untying(workspace: Workspace, ties: dict[str, str]) -> None:
    st.subheader("Undo a mistaken tie", anchor=False)
    st.caption("If one of the two later decides the other's paper, the signed pack says that they were once tied.")
    form = Form(workspace, "untie", versions.people)
    with st.form(form.key, border=False):
        alias = st.selectbox(
            options=sorted(ties),
            index=None,
            format_func=lambda text: f"{text}, from {ties[text]}",
            **form.box("Name or login to untie"),
        )
        reason = st.text_input(max_chars=500, **form.box("Reason"))

        def untie() -> None:
            if alias is None:
                raise InputError("Choose a name or login first.")
            people.untie(workspace, alias, reason)

        if form.pressed("Untie", submits=True):
            form.do(untie)
