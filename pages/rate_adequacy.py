import streamlit as st

from ctcore.review.topics.adequacy import presenting as adequacy
from ctcore.review.topics.adequacy.tables import AdequacyTables, PeriodTables
from ctcore.ui import session, show
from ctcore.ui.pricing import judgement_forms

findings = session.open_review("Rate adequacy", measures=["cost"], on_prices=True)
results = findings.results
if not results.has(AdequacyTables):
    st.info("This review is not of cost. Import the portfolio with its claim amounts and premium, and model its cost.")
    session.link("portfolios", "Go to Portfolios")
    st.stop()

show.figures(adequacy.key_figures(results))
titles = {"change": "The indicated change", "segments": "By segment"}
if not findings.part:
    titles |= {"large-losses": "Large losses", "judgements": "Development and trend"}
    titles |= {"cross-checks": "Cross-checks"} if results.has(PeriodTables) else {}
with session.open_tab("adequacy", titles) as tab:
    if tab == "change":
        if results.portfolio.money.has_premium and not findings.part:
            with st.expander("The target", expanded=not results.paper.target):
                judgement_forms.target(findings)
        show.section(findings.section("adequacy"), heading=False)
        session.link("rates", "Go to Rates")
    elif tab == "cross-checks":
        show.section(findings.section("cross_checks"), heading=False)
    elif tab != "segments":
        show.section(findings.section(tab.replace("-", "_")), heading=False)
        judgement_forms.judgements(findings)
    elif factors := results.layout.in_role("factor"):
        column = session.choose_column(results, "Factor", factors)
        show.blocks(adequacy.by_segment(results, column), "by segment")
        session.link("drill_down", "Look into a segment", by=column, rows="all")
