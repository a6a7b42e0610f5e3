"""Who is here, and which review they are looking at."""

import getpass
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import streamlit as st

from ctcore.errors import InputError
from ctcore.resources import folder
from ctcore.review.case import Case
from ctcore.review.glossary import TERMS
from ctcore.ui import show
from ctcore.workflows import assessing
from ctcore.workflows.failures import explain
from ctcore.workspace import reviews
from ctcore.workspace.identity import ROLES, Actor
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace, default_folder


def sign_in() -> None:
    """Draws the bar above every page, and stops the page unless the visitor may see it."""
    login = os.environ.get("CTCORE_LOGIN")
    if login and not st.user.is_logged_in:
        st.title("ctcore")
        st.button("Log in", type="primary", on_click=st.login)
        st.stop()
    with st.container(horizontal=True, vertical_alignment="center", width="content", key="bar"):
        with st.popover("What the terms mean", type="tertiary", icon=":material/help:"):
            st.markdown("\n\n".join(f"**{term}**: {meaning}" for term, meaning in TERMS.items()))
        if login:
            st.text(f"{actor().name} ({', '.join(actor().roles) or 'no role'})")
            st.button("Log out", on_click=st.logout)
        else:
            _ask_name()
    workspace()


def _ask_name() -> None:
    """The last name typed outlasts a refresh, or work would silently be recorded under another."""

    def remember() -> None:
        os.environ["CTCORE_USER"] = st.session_state["name"].replace("\0", "")

    st.session_state.setdefault("name", os.environ.get("CTCORE_USER") or getpass.getuser())
    st.caption("Working as", width="content", help="Your name is recorded with all that you do, as self-declared.")
    st.text_input("Your name", key="name", max_chars=100, on_change=remember, label_visibility="collapsed", width=200)


def actor() -> Actor:
    if not os.environ.get("CTCORE_LOGIN"):
        return Actor(name=st.session_state["name"])
    email = str(st.user.get("email") or "").lower()
    trusted = email and st.user.get("email_verified") not in (False, "false")
    roles = tuple(role for role in ROLES if trusted and email in map(str.lower, st.secrets["roles"].get(role, [])))
    return Actor(name=email or "This login", roles=roles, verified=True)


def workspace() -> Workspace:
    return Workspace(Path(os.environ.get("CTCORE_WORKSPACE") or default_folder()), actor())


def page(name: str) -> Path:
    return folder("pages") / f"{name}.py"


def link(name: str, label: str, **address: str) -> None:
    st.page_link(page(name), label=f":primary[{label}]", icon=":material/arrow_forward:", query_params=address)


def choose(review_id: str) -> None:
    st.session_state["review"] = review_id
    st.query_params["review"] = review_id[:12]


def open_review(title: str) -> tuple[Workspace, Review, Case]:
    """Heads a page, and gives it the chosen review. The choice is kept across pages, and in the address."""
    heading, choice = st.columns([3, 2], vertical_alignment="bottom")
    heading.title(title, anchor=False)
    here = workspace()
    names = {record.id: record.name for record in reversed(here.records("review"))}
    if not names:
        st.info("There is no review yet. Train a model to open one, or try the demo on the Home page.")
        link("models", "Go to Models")
        st.stop()
    if asked := st.query_params.get("review"):
        if not (found := [name for name in names if name.startswith(asked)]):
            st.query_params.clear()
            raise InputError(
                "That link is for a review that is not in this workspace. Reload the page to see the latest."
            )
        st.session_state["review"] = found[0]
    choose(st.session_state.get("review") or next(iter(names)))

    def changed() -> None:
        st.query_params.clear()
        choose(st.session_state["chosen"])

    st.session_state["chosen"] = st.session_state["review"]
    review = reviews.load(here, st.session_state["review"])
    label = f"Review (version {review.version}, {review.status})"
    choice.selectbox(label, list(names), format_func=names.__getitem__, key="chosen", on_change=changed)
    return here, review, assessing.case_of(here, review)


def tabs(key: str, titles: dict[str, str]) -> Sequence[Any]:
    """Only the open tab need be drawn. The address may name it, as ?tab=."""
    asked = titles.get(st.query_params.get("tab", ""))
    return st.tabs(list(titles.values()), default=asked, key=key, on_change="rerun")


def choose_column(case: Case, label: str, key: str) -> int:
    return st.selectbox(label, case.layout.segments, format_func=case.name, key=f"{key} {st.session_state['review']}")


@contextmanager
def attempt() -> Iterator[None]:
    """Shows a user's mistake where it was made, and lets the rest of the page be drawn."""
    try:
        yield
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        show.problem(message)
