"""The control that renames or withdraws a record."""

import streamlit as st

from ctcore.ui import session
from ctcore.ui.forms import Form
from ctcore.wording import listed
from ctcore.workflows.governance import amending, versions
from ctcore.workflows.governance.amending import Amendable
from ctcore.workspace.records import Assessment
from ctcore.workspace.store import Workspace


def amend_button(workspace: Workspace, record: Amendable) -> None:
    if not session.may("preparer"):
        return
    with st.popover("Rename or withdraw", key=f"amend {record.id} {record.name}"):
        if fixed := amending.why_fixed(workspace, record):
            st.text(fixed)
            return
        made = amending.made_from(workspace, record)
        others = [f"{r.kind} {r.name}" for r in made if not isinstance(r, Assessment)]
        also = f" So is all that was made from it: {listed(others, len(others))}." if others else ""
        st.text(
            f"Once withdrawn, the {record.kind} {record.name} ({record.id[:6]}) is no longer listed or used.{also} The "
            "log keeps what it was, and why."
        )
        form = Form(workspace, f"amend {record.id}", versions.anything_on({each.id for each in (record, *made)}))
        with st.form(form.key, border=False, enter_to_submit=False):
            name = st.text_input(max_chars=amending.LONGEST_NAME, **form.box("New name", record.name))
            reason = st.text_input(max_chars=500, **form.box("Reason"))
            with st.container(horizontal=True):
                renamed, withdrawn = form.pressed("Rename", submits=True), form.pressed("Withdraw", submits=True)
        if renamed:
            form.do(lambda: amending.rename(workspace, record, name, reason))
        if withdrawn:
            form.do(lambda: amending.withdraw(workspace, record, reason), then=_move_on)


def _move_on() -> None:
    st.toast("Withdrawn.")
    st.query_params.clear()
    st.session_state.pop("review", None)
    st.rerun()
