"""The register of people, and the forms that change it."""

import streamlit as st

from ctcore.errors import InputError
from ctcore.review.sections import Table
from ctcore.ui import session, show
from ctcore.wording import listed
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
        st.subheader("Enter someone, or tie a name or login to them", anchor=False)
        with st.form("person", clear_on_submit=True, border=False):
            name = st.text_input("Name", max_chars=people.LONGEST_NAME)
            login = st.text_input("Their login, if they have one", max_chars=people.LONGEST_NAME)
            same_as = st.selectbox("The same person as", register.names, None, placeholder="Nobody in the register")
            is_other = st.checkbox("They are someone else, though their name resembles another")
            if st.form_submit_button("Enter", type="primary"):
                with session.attempt():
                    people.enter(workspace, name, login, same_as=same_as or "", is_other=is_other)
                    st.rerun()

    if session.may("preparer") and (ties := {alias: p.name for p in register.people for alias in p.aliases}):
        st.subheader("Undo a mistaken tie", anchor=False)
        st.caption("If one of the two later decides the other's paper, the signed pack says that they were once tied.")
        with st.form("untie", clear_on_submit=True, border=False):
            alias = st.selectbox(
                "Name or login to untie", sorted(ties), None, lambda text: f"{text}, from {ties[text]}"
            )
            reason = st.text_input("Reason", max_chars=500)
            if st.form_submit_button("Untie"):
                with session.attempt():
                    if alias is None:
                        raise InputError("Choose a name or login first.")
                    people.untie(workspace, alias, reason)
                    st.rerun()
