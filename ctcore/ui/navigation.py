"""The frame around every page: login, the list of pages, and what happens when one fails."""

import logging

import streamlit as st

from ctcore.resources import folder
from ctcore.ui import forms, session, show
from ctcore.workflows.failures import explain

PAGES = {
    "": {"home": "Home"},
    "Prepare": {"portfolios": "Portfolios", "models": "Models"},
    "Review": {
        "scorecard": "Scorecard",
        "rate_adequacy": "Rate adequacy",
        "performance": "Performance",
        "credibility": "Credibility",
        "drill_down": "Drill-down",
        "impact": "Impact",
        "price_a_risk": "Price a risk",
    },
    "Decide": {
        "rates": "Rates",
        "compare": "Compare",
        "sign_off": "Sign-off",
        "go_live": "Go live",
        "monitoring": "Monitoring",
    },
    "Govern": {"audit_log": "Audit log and people"},
}


def dashboard() -> None:
    st.set_page_config(page_title="ctcore", layout="wide", initial_sidebar_state=220)
    pages = {
        group: [
            st.Page(folder("pages") / f"{name}.py", title=title, default=name == "home")
            for name, title in titles.items()
        ]
        for group, titles in PAGES.items()
    }
    page = st.navigation(pages, expanded=True)
    st.html(show.STYLE)
    try:
        session.sign_in()
        page.run()
        forms.forget_presses()
    except Exception as error:
        if (message := explain(error)) is None:
            logging.getLogger("ctcore").exception("A page failed")
        show.problem(
            message
            or "Something unexpected went wrong. Nothing was lost. The details are in the terminal that started ctcore."
        )
