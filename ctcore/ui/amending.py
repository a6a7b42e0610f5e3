"""The control that renames or withdraws a record."""

import streamlit as st

from ctcore.ui import session
from ctcore.wording import listed
from ctcore.workflows import amending
from ctcore.workflows.amending import Amendable
from ctcore.workspace.records import Assessment
from ctcore.workspace.store import Workspace


def amend_button(workspace: Workspace, record: Amendable) -> None:
    if not session.may("preparer"):
        return
    with st.popover("Rename or withdraw", key=f"amend {record.id} {record.name}"):
        if fixed := amending.why_fixed(workspace, record):
            st.text(fixed)
            return
        others = [f"{r.kind} {r.name}" for r in amending.made_from(workspace, record) if not isinstance(r, Assessment)]
        also = f" So is all that was made from it: {listed(others, 20)}." if others else ""
        st.text(f"Once withdrawn, it is no longer listed or used.{also} The log keeps what it was, and why.")
        with st.form(f"amending {record.id} {record.name}", border=False, enter_to_submit=False):
            name = st.text_input("New name", record.name, max_chars=amending.LONGEST_NAME)
            reason = st.text_input("Reason", max_chars=500)
            with st.container(horizontal=True):
                renamed, withdrawn = st.form_submit_button("Rename"), st.form_submit_button("Withdraw")
        with session.attempt():
            if renamed:
                amending.rename(workspace, record, name, reason)
                st.rerun()
            if withdrawn:
                amending.withdraw(workspace, record, reason)
                st.toast("Withdrawn.")
                st.query_params.clear()
                st.rerun()
