import streamlit as st

from ctcore.analysis.evidence import impact_baseline
from ctcore.review import outcomes
from ctcore.review.sections import MODEL_NAMES
from ctcore.ui import session, show
from ctcore.workflows import policies

workspace, review, case = session.open_review("Impact")
others = policies.reviews_of_same_portfolio(workspace, review)
names = {rival: MODEL_NAMES[rival] for rival in case.layout.rivals if rival != "flat"} | {
    key: other.name for key, other in others.items()
}
if not names:
    show.section(outcomes.impact(case), heading=False)
    st.info("To compare, import the portfolio again with its rating factors, so that the challengers can be fitted.")
    st.stop()
usual = impact_baseline(case.layout.rivals)
against = st.selectbox(
    "Compare with", list(names), list(names).index(usual) if usual in names else 0, names.__getitem__
)
if against == usual:
    show.section(outcomes.impact(case), heading=False)
else:
    show.section(
        outcomes.impact(case, policies.impact_against(workspace, review, others.get(against, against)), names[against]),
        heading=False,
    )
