import streamlit as st

from ctcore.review.documents import scorecard
from ctcore.ui import progress, session, show
from ctcore.ui.amending import amend_button
from ctcore.ui.evidence.opening import opening

progress.first_look()
findings = session.open_review("Scorecard")
with session.open_tab("scorecard", {"answer": "The answer and the checks", "data": "The data"}) as tab:
    if tab == "data":
        show.section(findings.section("data"), heading=False)
        if findings.results.portfolio.in_force:
            show.section(findings.section("live_tariff"))
    else:
        opening(findings)
        st.subheader("The checks", anchor=False)
        st.text(scorecard.headline(findings.verdicts))
        show.caption(f"{findings.results.holdout_caption} Click a check to see its evidence.")
        links = session.evidence_links(findings.review, findings.part)
        for question, verdicts in scorecard.by_question(findings.verdicts, findings.results.words):
            show.verdicts(scorecard.gravest_first(verdicts), links, question)
with st.container(horizontal=True):
    session.link("drill_down", "Look into a segment")
    if findings.model.modelled.sets_prices:
        session.link("rates", "Go to Rates")
    else:
        session.link("performance", "See the sensitivity to price", tab="price_sensitivity")
    session.link("sign_off", "Go to sign-off")
    amend_button(findings.workspace, findings.review.opening)
