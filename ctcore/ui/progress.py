"""Background jobs as they run."""

import streamlit as st

from ctcore.review.method import learning_curve
from ctcore.ui import session, show
from ctcore.workflows import tasks
from ctcore.workspace import jobs


def job_list() -> None:
    running = {job.id for job in jobs.current(session.workspace()) if job.state == "running"}

    @st.fragment(run_every=1 if running else None)
    def draw() -> None:
        with session.attempt():
            current = jobs.current(session.workspace())
            if running != {job.id for job in current if job.state == "running"}:
                st.rerun()
            for job in current:
                with st.container(border=True):
                    _job(job)

    draw()


def _job(job: jobs.Job) -> None:
    workspace = session.workspace()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text(f"{job.title}. {job.stage if job.state == 'running' else job.state.capitalize()}.", width="stretch")
        if job.state == "running" and st.button("Cancel", key=f"cancel {job.id}"):
            jobs.end(workspace, job.id, "cancelled")
            st.rerun()
        if job.state == "done" and st.button("Open the review", key=f"open {job.id}", type="primary"):
            if "preparer" in workspace.actor.roles:
                jobs.end(workspace, job.id, "dismissed")
            session.choose(job.result)
            st.switch_page(session.page("scorecard"))
        if job.state in ("failed", "cancelled") and st.button("Run again", key=f"again {job.id}"):
            tasks.start(workspace, tasks.Task.model_validate(job.task["task"]))
            jobs.end(workspace, job.id, "dismissed")
            st.rerun()
        if job.state != "running" and st.button("Dismiss", key=f"dismiss {job.id}"):
            jobs.end(workspace, job.id, "dismissed")
            st.rerun()
    if job.state == "failed":
        show.problem(job.result)
    if job.state == "running":
        st.progress(min(job.progress, 1.0))
        if len(job.curve) > 1:
            show.chart(learning_curve(job.curve), f"curve {job.id}")
