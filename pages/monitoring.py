import streamlit as st

from ctcore.ui import session, show
from ctcore.workflows import assessing, monitoring

workspace, review, case = session.open_review("Monitoring")
_, model, reviewed = assessing.subjects(workspace, review)
later = {
    record.id: record
    for record in reversed(workspace.records("portfolio"))
    if record.id not in (reviewed.id, model["portfolio"])
}
if not later:
    st.info("Import a later portfolio to see whether the model still holds.")
    session.link("portfolios", "Go to Portfolios")
    st.stop()
if not review.approval:
    st.info("This review has not been approved, so these results are a trial.")
with st.container(horizontal=True, vertical_alignment="bottom"):
    chosen = st.selectbox("Later portfolio", list(later), format_func=lambda key: later[key].name)
    asked = st.button("Monitor", type="primary")
if asked:
    with session.attempt(), st.spinner("Scoring"):
        monitoring.monitor(workspace, review, later[chosen])
if found := monitoring.finding(workspace, review):
    show.section(found.section, heading=False)
