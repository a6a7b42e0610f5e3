import streamlit as st

from ctcore.review.topics.adequacy.measuring import is_cost
from ctcore.review.topics.impact import presenting as dislocation
from ctcore.ui import session, show
from ctcore.ui.evidence import renewal_offers, views
from ctcore.ui.pricing import lapse_forms
from ctcore.workflows.pricing import impact

findings = session.open_review("Impact")
results = findings.results
if not findings.model.modelled.sets_prices:
    if results.portfolio.schema.holds_renewal_offers:
        renewal_offers.offers_tab(findings)
    session.stop_unless_it_sets_prices(findings)
tabs = {"moves": "Whose price moves", "lapses": "After lapses", "groups": "Group outcomes", "offers": "Renewal offers"}
if findings.part or not (is_cost(results.layout) and results.portfolio.money.has_premium):
    del tabs["lapses"]
with session.open_tab("impact", tabs) as tab:
    if tab == "lapses":
        lapse_forms.after_lapses(findings)
    elif tab == "offers":
        renewal_offers.offers_tab(findings)
    elif tab == "groups":
        section = findings.section("groups")
        show.section(section, heading=False)
        if not section.blocks:
            st.info("To test outcomes by group, import the portfolio again, and name its Audit-only columns.")
            session.link("portfolios", "Go to Portfolios")
    elif titles := impact.comparisons(findings):
        section, by_segment = impact.against(findings, session.kept_choice("Compare with", titles))
        links = views.segment_links(
            findings, "all" if findings.model.is_proposal or findings.results.layout.has_refit else "holdout"
        )
        show.section(section, heading=False, links=links)
        if len(by_segment):
            st.subheader("By segment", anchor=False)
            column = session.choose_column(results, "Cut by", list(by_segment["column"].unique()))
            show.blocks(dislocation.moves_by(results, by_segment, column), "cut", links=links)
    else:
        show.section(findings.section("impact"), heading=False)
        st.info("To compare, import the portfolio again with its rating factors, so that challengers can be fitted.")
