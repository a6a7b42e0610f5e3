import streamlit as st

from ctcore.predictors.predictor import Credible
from ctcore.review.topics.credibility import presenting as credibility
from ctcore.review.topics.credibility.measuring import range_by_segment
from ctcore.review.topics.credibility.thinnest import thinnest
from ctcore.review.topics.history.presenting import each_risk
from ctcore.review.topics.history.tables import HistoryTables
from ctcore.ui import session, show
from ctcore.ui.evidence import pairing, views
from ctcore.workflows.pricing import policies

findings = session.open_review("Credibility", Credible)
results = findings.results
titles = {"thinnest": "The thinnest evidence", "weights": "P, the weight on the prior"}
titles |= {"estimates": "Prior and individual", "pair": "Two segments"}
titles |= {"moves": "Moves from the tariff"} if results.layout.tariff else {}
titles |= {"history": "Each risk's own history"} if results.has(HistoryTables) else {}
with session.open_tab("credibility", titles) as tab:
    if tab == "thinnest":
        as_signed = findings.signed and findings.signed.sections.get("paper: thinnest")
        links = views.segment_links(findings, credibility.rows_used(results))
        show.section(as_signed or thinnest(results), heading=False, links=links)
        show.caption(f"{credibility.meaning(results)} Click a segment to look into it.")
    elif tab == "pair":
        pairing.two_segments(findings)
    else:
        show.section(findings.section(tab), heading=False)
    risks = policies.unprinted_risks(findings.workspace, findings.review, results) if tab == "history" else None
    if risks is not None:
        st.subheader("Risks that no document lists", anchor=False)
        show.blocks(each_risk(results, risks), "each risk")
    if tab in ("weights", "estimates"):
        st.subheader("By segment", anchor=False)
        column = session.choose_column(results, "Segment by")
        if tab == "weights":
            ranges = range_by_segment(findings.scored.within(credibility.rows_used(results)), column)
            show.blocks(credibility.weights_by(results, column, ranges), "by segment")
        else:
            show.blocks(credibility.estimates_by(results, column), "by segment")
