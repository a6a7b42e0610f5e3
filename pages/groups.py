import streamlit as st

from ctcore.review import outcomes
from ctcore.ui import session, show

workspace, review, case = session.open_review("Group outcomes")
found = outcomes.group_outcomes(case)
show.section(found, heading=False)
if not found.blocks:
    st.info("To test outcomes by group, import the portfolio again, and name the groups under Audit-only columns.")
    session.link("portfolios", "Go to Portfolios")
