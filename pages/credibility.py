import streamlit as st

from ctcore.review import credibility
from ctcore.ui import session, show

workspace, review, case = session.open_review("Credibility")
if case.layout.prior is None:
    st.info(f"{credibility.NO_NETWORK} Train a Credibility Transformer on the Models page to see them.")
    st.stop()
titles = {"weights": "P, the weight on the prior", "estimates": "Prior, individual and attention"}
weights, estimates = session.tabs("credibility", titles)
with weights if weights.open else estimates:
    show.section((credibility.weights if weights.open else credibility.prior_and_individual)(case, []), heading=False)
    st.subheader("By segment", anchor=False)
    column = session.choose_column(case, "Segment by", "credibility")
    show.blocks((credibility.weights_by if weights.open else credibility.estimates_by)(case, column), "by segment")
