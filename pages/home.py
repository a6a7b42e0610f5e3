from datetime import date

import streamlit as st

from ctcore.ui import progress, session, show
from ctcore.workflows import inventory, tasks
from ctcore.workspace import jobs, reviews
from ctcore.workspace.records import Opening

workspace = session.workspace()
st.title("Model inventory")
progress.job_list()

if opened := workspace.records(Opening):
    in_force, *others = inventory.inventory(workspace, date.today())
    show.section(in_force)
    with st.container(horizontal=True):
        for book, approved in reviews.in_force(workspace).items():
            session.download(f"Signed pack of {show.literal(book)}", inventory.signed_pack(workspace, approved))
    for section in others:
        show.section(section)
    st.subheader("Open a review", anchor=False)
    for review in reversed(opened[-10:]):
        session.link("scorecard", show.literal(review.name), review=review.id[:12])
elif not any(job.state == "running" for job in jobs.current(workspace)):
    st.write(
        "ctcore takes a policy extract to a signed review of a claim-frequency model. There is no review here yet."
    )
    own, demo = st.columns(2, border=True)
    own.subheader("Use your own data", anchor=False)
    own.write("Upload a portfolio, train a model, read its scorecard, then sign it off.")
    with own:
        session.link("portfolios", "Go to Portfolios")
    demo.subheader("See how it works", anchor=False)
    demo.write("A synthetic UK motor book, with a trained model and its review. It takes under a minute.")
    if demo.button("Start the demo", type="primary", disabled=not session.may("preparer")):
        tasks.start(workspace, tasks.ReviewTask())
        st.rerun()
