from dataclasses import replace

import streamlit as st

from ctcore.review import data, scorecard
from ctcore.ui import session, show

workspace, review, case = session.open_review("Scorecard")
found = scorecard.scorecard(case, review.paper)
show.blocks(found.blocks, "headline")
show.section(replace(found, blocks=[]), heading=False)
with st.container(horizontal=True):
    for name, label in {
        "performance": "See the evidence",
        "drill_down": "Look into a segment",
        "sign_off": "Go to sign-off",
    }.items():
        session.link(name, label)
with st.expander("The data behind this review"):
    show.section(data.reconciliation(case.portfolio, case.thresholds), heading=False)
