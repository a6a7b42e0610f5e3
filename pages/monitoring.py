import streamlit as st

from ctcore.ui import progress, session, show
from ctcore.ui.amending import amend_button
from ctcore.workflows import monitoring, tasks
from ctcore.workspace.records import Monitoring

findings = session.open_review("Monitoring", latest=True)
workspace, review = findings.workspace, findings.review
if not (later := monitoring.later_portfolios(workspace, review)):
    st.info("Import a later portfolio to see whether the model still holds.")
    session.link("portfolios", "Go to Portfolios")
    st.stop()
if not review.approval:
    st.info("This review has not been approved, so these results are a trial.")
with st.container(horizontal=True, vertical_alignment="bottom"):
    chosen = session.choose_record("Later portfolio", later)
    asked = st.button("Monitor", type="primary", disabled=not session.may("preparer"))
if asked:
    with session.attempt():
        tasks.start(workspace, tasks.MonitoringTask(review=review.id, portfolio=chosen.id))
progress.job_list(monitoring=review.id)
if found := monitoring.finding(workspace, review):
    show.section(found.section, heading=False)
if runs := workspace.records(Monitoring, review=review.id)[::-1]:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        amend_button(workspace, session.choose_record("Monitoring run", runs))
