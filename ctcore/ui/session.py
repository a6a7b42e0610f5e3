"""Who is here, and which review they are looking at."""

import getpass
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st

from ctcore.errors import InputError
from ctcore.predictors.predictor import Predictor
from ctcore.resources import folder
from ctcore.responses.registry import RESPONSES
from ctcore.review.glossary import glossary
from ctcore.review.results import Results
from ctcore.ui import show
from ctcore.workflows import editions, reports
from ctcore.workflows.editions import Findings
from ctcore.workflows.failures import explain
from ctcore.workspace import reviews
from ctcore.workspace.identity import ROLES, Actor
from ctcore.workspace.records import Model, Monitoring, Opening, Portfolio, Report
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace, default_folder

Named = TypeVar("Named", Portfolio, Model, Monitoring)

# Where each topic is shown.
_EVIDENCE = {
    "accuracy": "performance?",
    "challengers": "performance?tab=challengers&",
    "segments": "performance?",
    "weights": "credibility?",
    "estimates": "credibility?tab=estimates&",
    "importance": "drivers?",
    "register": "drivers?",
    "impact": "impact?",
    "groups": "groups?",
}


def sign_in() -> None:
    """Draws the bar above every page, and stops the page unless the visitor may see it."""
    login = os.environ.get("CTCORE_LOGIN")
    if login and not st.user.is_logged_in:
        st.title("ctcore")
        st.button("Log in", type="primary", on_click=st.login)
        st.stop()
    with st.container(horizontal=True, vertical_alignment="center", width="content", key="bar"):
        with st.popover("What the terms mean", type="tertiary", icon=":material/help:"):
            st.markdown("\n\n".join(f"**{term}**: {meaning}" for term, meaning in glossary(RESPONSES.values()).items()))
        if login:
            st.text(f"{actor().name} ({', '.join(actor().roles) or 'no role'})")
            st.button("Log out", on_click=st.logout)
        else:
            _ask_name()
    editions.migrate(workspace())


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


def evidence_links(review: Review) -> dict[str, str]:
    version = f"&version={review.version}" if review.decision else ""
    return {topic: f"{address}review={review.id[:12]}{version}" for topic, address in _EVIDENCE.items()}


def download(label: str, report: Report, *, primary: bool = False) -> None:
    content = partial(workspace().document, report)
    st.download_button(
        label,
        content,
        reports.file_name(report),
        key=f"{label} {report.id}",
        type="primary" if primary else "secondary",
    )


def choose_record(label: str, records: Sequence[Named], first: str | None = None) -> Named:
    by_id = {record.id: record for record in records}
    index = list(by_id).index(first) if first in by_id else 0
    return by_id[st.selectbox(label, list(by_id), index, lambda key: f"{by_id[key].name} ({key[:6]})")]


def choose(review_id: str) -> None:
    st.session_state["review"] = review_id
    st.query_params["review"] = review_id[:12]


def open_review(title: str, needs: type[Predictor] = Predictor, *, latest: bool = False) -> Findings:
    """Heads a page, and gives it the chosen review. The choice is kept across pages, and in the address.

    The page stops if the model lacks the ability that it `needs`. One that always acts on the `latest` version offers
    no other.
    """
    heading, choice = st.columns(2, vertical_alignment="bottom")
    heading.title(title, anchor=False)
    here = workspace()
    names = {record.id: record.name for record in reversed(here.records(Opening))}
    if not names:
        st.info("There is no review yet. Train a model to open one, or try the demo on the Home page.")
        link("models", "Go to Models")
        st.stop()
    if asked := st.query_params.get("review"):
        if not (found := [name for name in names if name.startswith(asked)]):
            st.query_params.clear()
            raise InputError(
                "That link's review was withdrawn, or is not in this workspace. Reload the page to see the latest."
            )
        st.session_state["review"] = found[0]
    choose(st.session_state["review"] if st.session_state.get("review") in names else next(iter(names)))

    def changed() -> None:
        st.query_params.clear()
        choose(st.session_state["chosen"])

    st.session_state["chosen"] = st.session_state["review"]
    review = reviews.load(here, st.session_state["review"])
    offered = review.version > 1 and not latest
    with choice.container(horizontal=True):
        label = "Review" if offered else f"Review (version {review.version}, {review.status})"
        st.selectbox(label, list(names), format_func=names.__getitem__, key="chosen", on_change=changed)
        findings = Findings(here, _choose_version(review) if offered else review)
    if not findings.model.can(needs):
        st.info(needs.lacking)
        st.stop()
    return findings


def _choose_version(review: Review) -> Review:
    """The latest, unless an earlier one is chosen."""
    statuses = {s.version: str(s.outcome) for s in review.signatures} | {review.version: review.status}
    kept, box = f"version of {review.id} at {review.version}", "version"
    asked = st.query_params.get("version", "")
    st.session_state[kept] = int(asked) if asked in map(str, statuses) else st.session_state.get(kept, review.version)

    def changed() -> None:
        st.session_state[kept] = st.session_state[box]
        st.query_params.pop("version", None)

    version = st.session_state[box] = st.session_state[kept]
    st.selectbox(
        "Version",
        sorted(statuses, reverse=True),
        format_func=lambda v: f"{v}, {statuses[v]}",
        key=box,
        on_change=changed,
    )
    if version != review.version:
        st.query_params["version"] = str(version)
    return review.at_version(version)


def tabs(key: str, titles: dict[str, str]) -> Sequence[Any]:
    """Only the open tab need be drawn. The address may name it, as ?tab=."""
    asked = titles.get(st.query_params.get("tab", ""))
    return st.tabs(list(titles.values()), default=asked, key=key, on_change="rerun")


def choose_column(results: Results, label: str, key: str) -> int:
    return st.selectbox(
        label, results.layout.segments, format_func=results.name, key=f"{key} {st.session_state['review']}"
    )


@contextmanager
def attempt() -> Iterator[None]:
    """Shows a user's mistake where it was made, and lets the rest of the page be drawn."""
    try:
        yield
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        show.problem(message)
