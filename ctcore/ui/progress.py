"""Background jobs as they run."""

from collections.abc import Callable

import streamlit as st

from ctcore.review.documents import scorecard
from ctcore.review.documents.method import learning_curve
from ctcore.ui import session, show
from ctcore.workflows import tasks
from ctcore.workflows.modelling.first_look import FirstLook
from ctcore.workspace import jobs

_RESULTS = {
    "update": ("See what moved", "rates"),
    "proposal": ("Open the proposal", "scorecard"),
    "review": ("Open the review", "scorecard"),
    "monitoring": ("See the findings", "monitoring"),
}


def job_list(is_wanted: Callable[[jobs.Job], bool] = lambda _: True) -> None:
    """Draw a card for each job that is wanted, and keep it up to date while any is running."""

    def listed() -> list[jobs.Job]:
        return list(filter(is_wanted, jobs.current(session.workspace())))

    running = {job.id for job in listed() if job.state == "running"}

    @st.fragment(run_every=1 if running else None)
    def draw() -> None:
        with session.attempt():
            current = listed()
            if running != {job.id for job in current if job.state == "running"}:
                st.rerun()
            for job in current:
                with st.container(border=True):
                    _card(job)

    draw()


def first_look() -> None:
    """If the address names a job that is running, draw its scorecard so far, and stop the page.

    Once the job is done, its review takes that place.
    """
    if not (number := st.query_params.get("job")):
        return

    def named() -> jobs.Job | None:
        return next((job for job in jobs.current(session.workspace()) if str(job.id) == number), None)

    @st.fragment(run_every=1)
    def watch() -> None:
        latest = named()
        if not (latest and latest.first_look):
            st.rerun()

    if (job := named()) and job.state == "done":
        del st.query_params["job"]
        session.choose(job.result)
        return
    st.title("Scorecard", anchor=False)
    if job and job.first_look:
        look = FirstLook.model_validate_json(job.first_look)
        show.name(job.title)
        st.info("The GBM challenger is still to come. The full review will open here when it has finished.")
        show.blocks(list(look.money), "money")
        st.subheader("The checks", anchor=False)
        st.text(scorecard.headline(look.verdicts))
        for question, verdicts in scorecard.by_question(look.verdicts):
            show.verdicts(scorecard.gravest_first(verdicts), title=question)
        watch()
    else:
        st.info("That job has no scorecard to show: it was stopped, or has been dismissed.")
        session.link("home", "Go to Home")
    st.stop()


def _card(job: jobs.Job) -> None:
    workspace = session.workspace()
    task, may_run = tasks.task_of(job), session.may("preparer")
    label, page = _RESULTS[task.kind]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text(f"{job.title}. {job.stage if job.state == 'running' else job.state.capitalize()}.", width="stretch")
        if may_run and job.state == "running" and st.button("Cancel", key=f"cancel {job.id}"):
            jobs.end(workspace, job.id, "cancelled")
            st.rerun()
        if job.first_look and st.button("Open the scorecard", key=f"look {job.id}", type="primary"):
            st.switch_page(session.page("scorecard"), query_params={"job": str(job.id)})
        if job.state == "done" and (gone := workspace.amendments().get(job.result)) and gone.withdrawn:
            st.text(f"Its review was withdrawn by {gone.logged_by}.")
        elif job.state == "done" and st.button(label, key=f"open {job.id}", type="primary"):
            if may_run and workspace.actor.name:
                tasks.dismiss(workspace, job)
            session.choose(job.result)
            st.switch_page(session.page(page))
        if may_run and job.state in ("failed", "cancelled") and st.button("Run again", key=f"again {job.id}"):
            tasks.start(workspace, task)
            tasks.dismiss(workspace, job)
            st.rerun()
        if may_run and job.state != "running" and st.button("Dismiss", key=f"dismiss {job.id}"):
            tasks.dismiss(workspace, job)
            st.rerun()
    if isinstance(task, tasks.ReviewTask):
        show.caption(task.settings)
    if job.state == "failed":
        show.problem(job.result)
    if job.state == "running":
        st.progress(min(job.progress, 1.0))
        if len(job.curve) > 1:
            show.chart(learning_curve(job.curve), f"curve {job.id}")
