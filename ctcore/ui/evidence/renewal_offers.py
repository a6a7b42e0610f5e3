"""The tab on which real renewal offers are tested against new business."""

from functools import partial

import streamlit as st

from ctcore.errors import AmbiguityError, Question
from ctcore.review.topics.renewal_offers.options import OfferTestOptions
from ctcore.review.topics.renewal_offers.tables import OfferTestTables
from ctcore.ui import session, show
from ctcore.ui.committee import paper_forms
from ctcore.ui.forms import Form
from ctcore.ui.importing import uploads
from ctcore.ui.importing.options_form import GivenOptions
from ctcore.ui.pricing import renewal_rule
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import versions
from ctcore.workflows.pricing import offer_testing
from ctcore.workspace.records import Adopted, OfferTest, Portfolio

NO_COST, FROM_A_COLUMN = "none", "column"
# The options that a question cannot offer every choice for.
_TYPED = {
    "tax": "Rate of premium tax in the offers",
    "add_ons": "Column of add-ons in the offers",
    "without_covers": "Covers that the offers lack",
    "in_force_from": "First date under the tariff",
    "minimum": "Minimum premium",
    "as_new": "A new customer's values",
    "columns": "Columns that are named otherwise",
}


def offers_tab(findings: Findings) -> None:
    """Draw a review's test of renewal offers, and the form that makes one."""
    workspace, tests = findings.workspace, findings.review.paper.offer_tests
    if findings.part:
        st.info("Offers are for whole policies. Choose all perils to see their test.")
        return
    if tests:
        show.section(findings.section("renewal_offers"), heading=False)
        row = findings.results.tables(OfferTestTables).summary
        if session.may("preparer", "approver") and (row["breaches"] or row["tested"] < row["offers"]):
            content = partial(offer_testing.list_csv, workspace, workspace.get(OfferTest, tests[-1].test))
            show.download(
                "Download the breaches and untested offers (CSV)",
                content,
                f"offers-{tests[-1].test[:16]}.csv",
                disabled=not workspace.actor.name,
            )
        if row["breaches"]:
            renewal_rule.outside_form(findings, "If this book is outside the rule, record why.")
    with session.attempt():
        _test_form(findings, "Test again" if tests else "Test real offers against new business")


def _test_form(findings: Findings, heading: str) -> None:
    workspace, review = findings.workspace, findings.review
    st.subheader(heading, anchor=False)
    pairs: dict[str, tuple[Portfolio, Adopted]] = {
        f"{portfolio.id[:6]}{tariff.id[:6]}": (portfolio, tariff)
        for portfolio in reversed(workspace.records(Portfolio))
        for tariff in offer_testing.tariffs_for(workspace, portfolio)
        if not offer_testing.why_not_evidence(workspace, review, portfolio, tariff)
    }
    if not pairs:
        st.text(
            "Import renewal offers on Portfolios, and adopt the live tariff on Models. Then test them here: in a "
            "review of those offers, or of a book that has the tariff as its rates in force."
        )
        return
    if (reopen := paper_forms.may_write(workspace, review, "the paper", changes_paper=True)) is None:
        return
    left, right = st.columns(2)
    with left:
        titles = {key: f"{offers.name}, against {tariff.name} ({key[-6:]})" for key, (offers, tariff) in pairs.items()}
        chosen = session.kept_choice("Offers and tariff", titles)
    portfolio, tariff = pairs[chosen]
    sources = {source.id: source for source in offer_testing.cost_sources(workspace, portfolio)}
    with right:
        titles = {key: f"{source.name} ({key[:6]})" for key, source in sources.items()}
        titles |= {FROM_A_COLUMN: "A column of the offers", NO_COST: "It is not known"}
        technical = offer_testing.technical_price(portfolio)
        usual = FROM_A_COLUMN if technical else NO_COST
        if findings.model.fitted in sources:
            usual = findings.model.fitted
        cost = session.kept_choice("Expected cost", titles, default=usual)
    key = f"offer test {review.id} {chosen}"
    given = GivenOptions(OfferTestOptions, key)
    options = given.draw("Say more about the offers", _TYPED)
    if cost == FROM_A_COLUMN:
        names = [column.column for column in portfolio.summary.profile]
        first = names.index(technical) if technical else None
        options["cost_column"] = st.selectbox("Column of expected claims for a year", names, first, key=f"cost {key}")
    form, asked = Form(workspace, key, versions.paper_of(review.id)), f"questions of {key}"

    def answered(question: Question, answer: str | list[str]) -> None:
        given.answer(question, answer)
        st.session_state.pop(asked, None)

    def test() -> None:
        made = offer_testing.run(workspace, portfolio, tariff, OfferTestOptions(**options), sources.get(cost))
        offer_testing.add_to(workspace, review, made, reopen=reopen)
        given.answers.clear()

    given.show_answers()
    if form.pressed("Test the offers", type="primary"):
        st.session_state.pop(asked, None)
        try:
            form.do(test)
        except AmbiguityError as doubt:
            st.session_state[asked] = doubt
    if asked in st.session_state:
        uploads.ask(st.session_state[asked], key, answered)
        st.caption("Answer, then press Test the offers again.")
