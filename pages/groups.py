import streamlit as st

from ctcore.ui import session, show

found = session.open_review("Group outcomes").section("groups")
show.section(found, heading=False)
if not found.blocks:
    st.info("To test outcomes by group, import the portfolio again, and name the groups under Audit-only columns.")
    session.link("portfolios", "Go to Portfolios")
