import streamlit as st

from ctcore.ui import session, show
from ctcore.workflows import impact

findings = session.open_review("Impact")
titles = impact.comparisons(findings)
chosen = st.selectbox("Compare with", list(titles), format_func=titles.__getitem__) if titles else None
show.section(impact.against(findings, chosen), heading=False)
if not titles:
    st.info("To compare, import the portfolio again with its rating factors, so that the challengers can be fitted.")
