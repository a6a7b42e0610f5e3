"""Who is here, and which review they are looking at."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import streamlit as st

from ctcore.errors import InputError
from ctcore.predictors.predictor import Storable
from ctcore.resources import folder
from ctcore.responses.registry import RESPONSES
from ctcore.review.documents.glossary import glossary
from ctcore.review.results import Results
from ctcore.review.topics.adequacy.judgements import OUTDATED
from ctcore.review.topics.drivers.tables import DriverTables
from ctcore.ui import forms, show
from ctcore.ui.access import login, naming
from ctcore.ui.evidence.parts import MEASURES, choose_part
from ctcore.workflows.documents import reports
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.failures import explain
from ctcore.workflows.governance import inventory
from ctcore.workflows.modelling import assessing, plans
from ctcore.workflows.opening import migrate
from ctcore.workspace import people, reviews
from ctcore.workspace.identity import Actor, Role
from ctcore.workspace.records import Adopted, Model, Monitoring, Opening, Portfolio, Report
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

Named = TypeVar("Named", Adopted, Portfolio, Model, Monitoring)

LONGEST_IN_A_BOX = 60  # characters of a review's name that its box shows on a laptop
# Where each topic is shown.
_EVIDENCE = {
    "adequacy": "rate_adequacy?",
    "large_losses": "rate_adequacy?tab=large-losses&",
    "judgements": "rate_adequacy?tab=judgements&",
    "proposal": "rates?",
    "perils": "performance?tab=perils&",
    "refit": "performance?tab=refit&",
    "price_sensitivity": "performance?tab=price_sensitivity&",
    "data": "scorecard?tab=data&",
    "live_tariff": "scorecard?tab=data&",
    "accuracy": "performance?",
    "challengers": "performance?tab=challengers&",
    "segments": "performance?tab=segments&",
    "weights": "credibility?tab=weights&",
    "estimates": "credibility?tab=estimates&",
    "importance": "performance?tab=drivers&",
    "register": "performance?tab=drivers&",
    "impact": "impact?",
    "renewal_offers": "impact?tab=offers&",
    "groups": "impact?tab=groups&",
}


def sign_in() -> None:
    """Draw the bar above every page, and stop the page unless the visitor may see it."""
    settings = login.settings_now()
    logged_in = login.require(settings) if settings else None
    with st.container(horizontal=True, vertical_alignment="center", width="content", key="bar"):
        with st.popover("What the terms mean", type="tertiary", icon=":material/help:"):
            st.markdown("\n\n".join(f"**{term}**: {meaning}" for term, meaning in glossary(RESPONSES.values()).items()))
        if logged_in:
            st.text(f"{logged_in.name} ({', '.join(logged_in.roles) or 'no role'})")
            st.button("Log out", on_click=login.log_out, args=(settings,))
        show.keep_focus_on_tabs()
        here = workspace()
        register = people.register(here)
        if not logged_in:
            naming.ask(here, register)
    migrate(here)
    forms.report_refusal()
    if not logged_in:
        naming.query_a_new_name(here, register)
    elif may("preparer", "approver") and not ((person := register.find(logged_in.name)) and person.has_logged_in):
        people.enter(here, logged_in.name, logged_in.name)


def actor() -> Actor:
    """Return who is here. It is worked out anew each time, since callbacks and fragments run without `sign_in`."""
    if not (settings := login.settings_now()):
        return Actor(name=naming.name(), also_used=naming.other_names())
    if not (logged_in := login.current(settings)):
        raise InputError("Your login has ended. Reload the page, and log in again.")
    return logged_in


def may(*roles: Role) -> bool:
    """Whether the visitor has one of these roles. Nobody is offered a form that would refuse them."""
    return bool(set(roles) & set(actor().roles))


def workspace() -> Workspace:
    """Open the workspace as the visitor."""
    here = Workspace(login.workspace_folder(), actor())
    here.own_entries = forms.memory().own_entries
    return here


def page(name: str) -> Path:
    """Return a page's script."""
    return folder("pages") / f"{name}.py"


def go_to_models() -> None:
    """Go to the page on which a job that trains a model is followed."""
    st.switch_page(page("models"))


def link(name: str, label: str, **address: Any) -> None:
    """Draw a link to a page, with any query for its address."""
    st.page_link(page(name), label=f":primary[{label}]", icon=":material/arrow_forward:", query_params=address)


def place_of(review: Review, part: str = "") -> dict[str, str]:
    """Return what an address needs, to lead back to this version and part."""
    place = {"review": review.id[:12], "version": str(review.version) if review.decision else "", "part": part}
    return {name: value for name, value in place.items() if value}


def evidence_links(review: Review, part: str = "") -> dict[str, str]:
    """Return the address at which each section of a review is shown."""
    return {topic: address + urlencode(place_of(review, part)) for topic, address in _EVIDENCE.items()}


def download(label: str, report: Report, *, primary: bool = False) -> None:
    """Draw a button that downloads a stored document."""
    content = partial(workspace().document, report)
    style = "primary" if primary else "secondary"
    show.download(label, content, reports.file_name(report), key=f"{label} {report.id}", type=style)


def choose_record(label: str, records: Sequence[Named], first: str | None = None) -> Named:
    by_id = {record.id: record for record in records}
    return by_id[kept_choice(label, {key: f"{record.name} ({key[:6]})" for key, record in by_id.items()}, first)]


def kept_choice(label: str, titles: dict[str, str], first: str | None = None, default: str = "") -> str:
    """Draw a choice that is kept in the address, so that neither a refresh nor a new option changes it.

    `first` overrides the address, and `default` serves if that names no option.
    """
    name = label.lower().replace(" ", "_")
    asked = (first or st.query_params.get(name, ""))[:12]
    box = f"{name} {titles}"  # under one key, the browser would go on showing a title that has changed or gone
    chosen = st.session_state[box] = next((key for key in titles if key[:12] == asked), default or next(iter(titles)))
    st.query_params[name] = chosen[:12]

    def changed() -> None:
        st.query_params[name] = st.session_state[box][:12]

    st.selectbox(label, list(titles), format_func=titles.__getitem__, key=box, on_change=changed)
    return chosen


def choose(review_id: str) -> None:
    """Make a review the one that every page shows."""
    st.session_state["review"] = review_id
    st.query_params["review"] = review_id[:12]


def open_review(
    title: str,
    needs: type[Storable] = Storable,
    *,
    latest: bool = False,
    measures: Sequence[str] = MEASURES,
    on_prices: bool = False,
) -> Findings:
    """Head a page, and give it the chosen review. The choice is kept across pages, and in the address.

    The page stops if the model lacks the ability that it `needs`, or if it is `on_prices` and the model sets none. One
    that always acts on the `latest` version offers no other. A review of cost can be switched to one peril, and to any
    of `measures`.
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
        if not (matches := [name for name in names if name.startswith(asked)]):
            st.query_params.clear()
            raise InputError(
                "That link's review was withdrawn, or is not in this workspace. Reload the page to see the latest."
            )
        st.session_state["review"] = matches[0]
    elif (chosen := st.session_state.get("review")) and (gone := here.amendments().get(chosen)) and gone.withdrawn:
        notice = f"{gone.name} was withdrawn by {gone.logged_by}: {gone.reason}. This is another review."
        show.flagged("Withdrawn", notice, "orange")
    is_chosen = st.session_state.get("review") in names
    choose(st.session_state["review"] if is_chosen else inventory.most_pressing(here).id)

    box = f"review {names}"

    def changed() -> None:
        st.query_params.from_dict({"tab": tab} if (tab := asked_tab()) else {})
        choose(st.session_state[box])

    st.session_state[box] = st.session_state["review"]
    review = reviews.load(here, st.session_state["review"])
    offered = review.version > 1 and not latest
    with choice.container(horizontal=True):
        label = "Review" if offered else f"Review (version {review.version}, {review.status})"
        st.selectbox(label, list(names), format_func=names.__getitem__, key=box, on_change=changed)
        findings = Findings(here, _choose_version(review) if offered else review)
    if len(review.name) > LONGEST_IN_A_BOX:
        show.caption(review.name)
    basis = assessing.subjects(here, findings.review)[0].layout.basis
    if findings.review.signatures and basis and basis.is_outdated:  # an unsigned review's own checks say so
        show.flagged("Review again", f"This stays as it was signed. {OUTDATED}", "red")
    if on_prices:
        stop_unless_it_sets_prices(findings)
    if not plans.can(findings.model, needs):
        st.info(needs.lacking)
        st.stop()
    return replace(findings, part=choose_part(findings, measures))


def stop_unless_it_sets_prices(findings: Findings) -> None:
    if not findings.model.modelled.sets_prices:
        st.info(findings.model.modelled.no_prices())
        link("performance", "See this model's sensitivity to price", tab="price_sensitivity")
        st.stop()


def _choose_version(review: Review) -> Review:
    """Offer a review's versions, and return the latest unless an earlier one is chosen."""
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


def asked_tab() -> str:
    return st.query_params.get("tab", "")


@contextmanager
def open_tab(key: str, titles: dict[str, str]) -> Iterator[str]:
    """Draw a page's tabs, then draw within the open one, and give its name.

    The address names it, as ?tab=, so that a reload or a link keeps it.
    """
    names, box = {title: name for name, title in titles.items()}, f"{key} {list(titles)}"

    def changed() -> None:
        st.query_params["tab"] = names[st.session_state[box]]

    # Set on every run, it would undo a click that the server has yet to hear of.
    if st.session_state.get(box) != (asked := titles.get(asked_tab(), next(iter(names)))):
        st.session_state[box] = asked
    tabs = st.tabs(list(names), key=box, on_change=changed)
    name, tab = next((name, tab) for name, tab in zip(titles, tabs, strict=True) if tab.open)
    with tab:
        yield name


def choose_column(results: Results, label: str, columns: Sequence[int] = (), first: int | None = None) -> int:
    """Choose one of `columns`, or of all that form segments. The choice is kept in the address.

    It starts on `first`, or else on the one that matters most.
    """
    offered = columns or results.layout.segments
    first = leading_column(results, offered) if first is None else first
    return int(kept_choice(label, {str(j): results.name(j) for j in offered}, default=str(first)))


def choose_factor(findings: Findings) -> str:
    """Choose one of the model's factors, starting on the one that matters most."""
    factors, shap = findings.model.training.factors, _shap(findings.results)
    leading = max(factors, key=lambda name: shap.get(name, 0.0))
    titles = {f"{place:03}": name for place, name in enumerate(factors)}
    return titles[kept_choice("Factor", titles, default=f"{factors.index(leading):03}")]


def leading_column(results: Results, columns: Sequence[int]) -> int:
    """Return the column that moves the price most, or else the first."""
    shap = _shap(results)
    return max(columns, key=lambda j: shap.get(results.name(j), 0.0))


def _shap(results: Results) -> dict[str, float]:
    """Return how far each factor moves the price, without the flags that only say who has a cover."""
    if not (drivers := results.find(DriverTables)):
        return {}
    sizes = zip(drivers.importance["factor"], drivers.importance["shap"], strict=True)
    return {name: size for name, size in sizes if name not in results.response.cover_flags}


@contextmanager
def attempt() -> Iterator[None]:
    """Show a user's mistake where it was made, and let the rest of the page be drawn."""
    try:
        yield
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        show.problem(message)
