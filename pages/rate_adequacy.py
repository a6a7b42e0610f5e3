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
change, segments, *others = session.tabs("adequacy", titles)
if change.open:
    with change:
        if results.portfolio.money.has_premium and not findings.part:
            with st.expander("The target", expanded=not results.paper.target):
                judgement_forms.target(findings)
        show.section(findings.section("adequacy"), heading=False)
        session.link("rates", "Go to Rates")
if segments.open and (factors := results.layout.in_role("factor")):
    with segments:
        j = st.selectbox("Factor", factors, format_func=results.name)
        show.blocks(adequacy.by_segment(results, j), "by segment")
        session.link("drill_down", "Look into a segment", by=j, rows="all")
for tab, topic in zip(others, ("large_losses", "judgements", "cross_checks"), strict=False):
    if tab.open:
        with tab:
            show.section(findings.section(topic), heading=False)
            if topic != "cross_checks":
                judgement_forms.judgements(findings)
