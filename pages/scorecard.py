import streamlit as st

from ctcore.review import scorecard
from ctcore.ui import session, show
from ctcore.ui.amending import amend_button

findings = session.open_review("Scorecard")
found = scorecard.scorecard(findings.verdicts, findings.results.basis)
show.blocks([*scorecard.answer(findings.results), *found.blocks], "headline")
show.basis(f"{found.basis} Click a check to see its evidence.")
show.verdicts(found.verdicts, session.evidence_links(findings.review, findings.part))
with st.container(horizontal=True):
    session.link("drill_down", "Look into a segment")
    session.link("sign_off", "Go to sign-off")
    amend_button(findings.workspace, findings.review.opening)
with st.expander("The data behind this review", expanded="data" in st.query_params):
    show.section(findings.section("data"), heading=False)
