"""Without a login, each browser says who is using it."""

import getpass
import os
from uuid import uuid4

import streamlit as st

from ctcore.ui import show
from ctcore.ui.access import cookies
from ctcore.workspace import people
from ctcore.workspace.identity import Actor
from ctcore.workspace.people import Register
from ctcore.workspace.store import Workspace

_COOKIE, _A_YEAR = "ctcore_name", 365 * 24 * 3600
_HISTORY = "ctcore_names"  # a cookie: a token for the browser, and then the latest names that it has used
MOST_REMEMBERED = 12
_used: dict[str, list[str]] = {}  # by token, since a tab that is already open cannot read a newer cookie
_greeted: set[str] = set()  # the workspaces whose first browser has been given the name of whoever started ctcore


def name() -> str:
    return str(st.session_state.get("name") or "")


def other_names() -> tuple[str, ...]:
    """Return the other names under which this browser has lately worked."""
    return tuple(other for other in _used.get(st.session_state.get("browser", ""), []) if other != name())


def ask(workspace: Workspace, register: Register) -> None:
    """Draw the box for the visitor's name, and have their browser remember it."""
    state = st.session_state
    if "name" not in state:
        state["name"] = cookies.read(_COOKIE) or _starter(workspace, register)
        _greeted.add(str(workspace.folder))

    def picked() -> None:
        typed = " ".join((state["name box"] or "").replace("\0", "").split())[: people.LONGEST_NAME]
        state["name"] = person.name if (person := register.find(typed)) else typed

    state["name box"] = name() or None
    st.caption("Working as", width="content", help="Your name is recorded with all that you do, as self-declared.")
    st.selectbox(
        "Your name",
        list(dict.fromkeys(filter(None, [*register.names, name()]))),
        None,
        key="name box",
        on_change=picked,
        placeholder="Pick or type your name",
        accept_new_options=True,
        label_visibility="collapsed",
        width=220,
    )
    cookies.write(_COOKIE, name(), _A_YEAR)
    _remember_the_name()


def _remember_the_name() -> None:
    token, *earlier = cookies.read(_HISTORY).split("\n")
    token = st.session_state.setdefault("browser", token or uuid4().hex)
    names = [other for other in dict.fromkeys([*earlier, *_used.get(token, [])]) if other != name()]
    _used[token] = list(filter(None, [*names, name()]))[-MOST_REMEMBERED:]
    cookies.write(_HISTORY, "\n".join([token, *_used[token]]), _A_YEAR)


def query_a_new_name(workspace: Workspace, register: Register) -> None:
    """Stop the page until it is settled whether a new name is someone already known."""
    if not name() or register.find(name()) or not (alike := register.lookalikes(name())):
        return
    st.title("Who are you?")
    st.text(f"{name()} resembles a name that this workspace knows. Your answer goes into the audit log.")
    as_typed = Workspace(workspace.folder, Actor(name=name()))
    for other in alike:
        if st.button(f"I am {show.literal(other)}", type="primary"):
            people.enter(as_typed, name(), same_as=other)
            st.session_state["name"] = other
            st.rerun()
    if st.button("I am someone else"):
        people.enter(as_typed, name(), is_other=True)
        st.rerun()
    st.stop()


def _starter(workspace: Workspace, register: Register) -> str:
    """Offer the name of whoever started the dashboard, to the first browser and while nobody else has worked here."""
    starter = os.environ.get("CTCORE_USER") or getpass.getuser()
    alone = all(register.same(starter, other) for other in register.names)
    return starter if alone and str(workspace.folder) not in _greeted else ""
