import streamlit as st

from ctcore.predictors.predictor import Credible
from ctcore.review import credibility
from ctcore.ui import session, show

findings = session.open_review("Credibility", Credible)
if findings.results.layout.tariff:
    show.section(findings.section("moves"))
    st.subheader("How sure each price is", anchor=False)
titles = {"weights": "P, the weight on the prior", "estimates": "Prior, individual and attention"}
weights, estimates = session.tabs("credibility", titles)
with weights if weights.open else estimates:
    show.section(findings.section("weights" if weights.open else "estimates"), heading=False)
    st.subheader("By segment", anchor=False)
    column = session.choose_column(findings.results, "Segment by", "credibility")
    by_segment = credibility.weights_by if weights.open else credibility.estimates_by
    show.blocks(by_segment(findings.results, column), "by segment")
