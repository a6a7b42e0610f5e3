from dataclasses import replace
from functools import partial

import streamlit as st

from ctcore.predictors.predictor import Tabulated
from ctcore.ui import progress, session, show
from ctcore.ui.amending import amend_button
from ctcore.ui.evidence import views
from ctcore.ui.forms import Form
from ctcore.wording import listed
from ctcore.workflows import tasks
from ctcore.workflows.governance import monitoring, versions
from ctcore.workflows.modelling import assessing, plans
from ctcore.workspace import reviews
from ctcore.workspace.records import Monitoring

findings = session.open_review("Monitoring", latest=True)
workspace, review = findings.workspace, findings.review
if not (later := monitoring.later_portfolios(workspace, review)):
    st.info("Import a later extract of this book to see whether the model still holds.")
    if needed := monitoring.columns_needed(*assessing.subjects(workspace, review)[1:]):
        show.caption(f"It needs the same columns: {listed(needed, 30)}.")
    session.link("portfolios", "Go to Portfolios")
    st.stop()
if review.retirement and not review.approval:
    st.info("This model was retired, so it is no longer in force.")
elif not review.approval:
    st.info("This review has not been approved, so these results are a trial.")
elif not reviews.is_in_force(workspace, review):
    st.info("A later approval has replaced this model, so it is no longer in force.")
with st.container(horizontal=True, vertical_alignment="bottom"):
    chosen = session.choose_record("Later portfolio", later)
    asked = st.button("Monitor", type="primary", disabled=not session.may("preparer"))
    can_update = plans.can(findings.model, Tabulated) and findings.model.modelled.sets_prices
    updates = can_update and st.button(
        "Draft an update",
        help="Moves every table as far as this experience has earned, in a draft. The signed model stays as it is.",
        disabled=not session.may("preparer"),
    )
if asked or updates:
    with session.attempt():
        task = tasks.MonitoringTask if asked else tasks.UpdateTask
        tasks.start(workspace, task(review=review.id, portfolio=chosen.id))
progress.job_list(lambda job: tasks.follows_up(job, review.id))
if report := monitoring.finding(workspace, review, findings.part):
    show.verdicts(report.section.verdicts)
    for breach in report.unanswered if session.may("preparer", "approver") else []:
        form = Form(workspace, f"breach {review.id} {breach.key}", versions.breaches_of(review.id))
        with st.form(form.key):
            st.text(breach.finding)
            text = st.text_input(max_chars=2000, **form.box("What has been decided or done about it"))
            if form.pressed("Answer the breach", submits=True):
                form.do(partial(monitoring.answer, workspace, review.id, breach.key, text))
    for name, view in report.segments.items():
        address = {"review": review.id[:12], **views.address_of(view.model_copy(update={"part": findings.part}))}
        session.link("drill_down", f"Look into {show.literal(name)}, as it was reviewed", **address)
    show.section(replace(report.section, verdicts=[]), heading=False)
if runs := workspace.records(Monitoring, review=review.id)[::-1]:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        amend_button(workspace, session.choose_record("Monitoring run", runs))
