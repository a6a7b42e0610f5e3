"""The frame around every page: login, the list of pages, and what happens when one fails."""

import logging
from urllib.parse import urlsplit

import streamlit as st

import ctcore
from ctcore.resources import folder
from ctcore.ui import forms, session, show
from ctcore.workflows.failures import explain
from ctcore.workspace.store import AlteredError

# The first group is all that a member needs in order to read and decide. The menu opens with only that.
PAGES = {
    "": {
        "home": "Home",
        "scorecard": "Scorecard",
        "impact": "Impact",
        "credibility": "Credibility",
        "drill_down": "Drill-down",
        "sign_off": "Sign-off",
    },
    "Prepare": {"portfolios": "Portfolios", "models": "Models"},
    "More evidence": {"rate_adequacy": "Rate adequacy", "performance": "Performance", "price_a_risk": "Price a risk"},
    "Set rates": {"rates": "Rates", "compare": "Compare", "go_live": "Go live"},
    "Govern": {"monitoring": "Monitoring", "audit_log": "Audit log and people"},
}


def dashboard() -> None:
    """Draw the menu and the chosen page."""
    st.set_page_config(page_title="ctcore", layout="wide", initial_sidebar_state=220)
    pages = {
        group: [
            st.Page(folder("pages") / f"{name}.py", title=title, default=name == "home")
            for name, title in titles.items()
        ]
        for group, titles in PAGES.items()
    }
    # It stays open for anyone who has gone beyond the first group.
    address = urlsplit(st.context.url or "").path.rpartition("/")[2]
    if any(address in titles for group, titles in PAGES.items() if group):
        st.session_state["whole menu"] = True
    page = st.navigation(pages, expanded=st.session_state.get("whole menu") or len(PAGES[""]))
    st.sidebar.caption(f"ctcore {ctcore.__version__}")  # Streamlit folds the menu only if something follows it
    st.html(show.STYLE)
    try:
        try:
            session.sign_in()
        except AlteredError as error:
            if page.title != PAGES["Govern"]["audit_log"]:  # which is where an alteration is looked into
                raise
            show.problem(str(error))
        page.run()
        forms.forget_presses()
    except Exception as error:
        if (message := explain(error)) is None:
            logging.getLogger("ctcore").exception("A page failed")
        show.problem(
            message
            or "Something unexpected went wrong. Nothing was lost. The details are in the terminal that started ctcore."
        )
