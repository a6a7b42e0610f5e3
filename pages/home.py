from datetime import date
from functools import partial

import streamlit as st

from ctcore.demo import extracts, live_tariff
from ctcore.predictors.predictor import Credible
from ctcore.ui import progress, session, show
from ctcore.ui.committee import documents
from ctcore.ui.evidence.opening import opening
from ctcore.workflows import tasks
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import inventory
from ctcore.workflows.modelling import plans
from ctcore.workspace import jobs, reviews
from ctcore.workspace.records import Opening, Portfolio


def offer_the_extract() -> None:
    with st.container(horizontal=True):
        for file in ("policies", "claims", "offers"):
            show.download(f"Synthetic {file} (CSV)", partial(extracts.extract_csv, file), f"synthetic_motor_{file}.csv")
        show.download("Their live tariff (Excel)", live_tariff.workbook, "synthetic_motor_tariff.xlsx")


def welcome() -> None:
    st.write(
        "ctcore takes your policies and claims to a signed pricing decision: what claims should cost, how far rates "
        "need to move, whose price changes, and where the evidence is thin. There is no review here yet."
    )
    example, own = st.columns(2, border=True)
    example.subheader("See how it works", anchor=False)
    example.write("A synthetic UK motor book, with a trained model and its review. It takes a minute or two.")
    if example.button("Start the demo", type="primary", disabled=not session.may("preparer")):
        tasks.start(workspace, tasks.ReviewTask())
        st.rerun()
    with own:
        st.subheader("Use your own data", anchor=False)
        st.write("Upload your policies and claims as they are. The demo's files show what an extract looks like.")
        offer_the_extract()
        session.link("portfolios", "Go to Portfolios")


def lead_to_the_evidence(findings: Findings) -> None:
    place = session.place_of(findings.review)
    with st.container(horizontal=True):
        if plans.can(findings.model, Credible):
            session.link("credibility", "P by segment and exposure", tab="weights", **place)
            session.link("credibility", "Prior against individual, and attention", tab="estimates", **place)
        session.link("drill_down", "Look into a segment", **place)


workspace = session.workspace()
if not workspace.records(Opening):
    st.title("Home", anchor=False)
    progress.job_list()
    if not any(job.state == "running" for job in jobs.current(workspace)):
        welcome()
    st.stop()

review, position = inventory.position(workspace, session.open_review("Home", latest=True, measures=()).review)
findings = Findings(workspace, review)
progress.job_list(partial(inventory.concerns_the_actor, workspace))
for other in reviews.every(workspace):
    if other.status == "submitted" and other.id != review.id:
        session.link("home", f"Waiting for a decision: {show.literal(other.name)}", review=other.id[:12])
warnings = st.container()  # filled last, since it may take a while
with st.container(horizontal=True, vertical_alignment="center"):
    st.text(position, width="stretch")
    session.link("scorecard", "See the checks", **session.place_of(review))
    session.link("sign_off", "Go to sign-off", review=review.id[:12])
    documents.download(findings, "pack")
with session.attempt():
    opening(findings, after_figures=partial(lead_to_the_evidence, findings))

# A re-rated portfolio adds the tariff to its name.
names = {portfolio.name.removesuffix(f", on {live_tariff.NAME}") for portfolio in workspace.records(Portfolio)}
if names <= {*extracts.EXTRACTS, extracts.OFFERS}:
    with st.container(border=True):
        st.write("**This book is synthetic.** All of it came from four files like these. Try yours next.")
        offer_the_extract()
        session.link("portfolios", "Load your own book")
in_force, *others = inventory.inventory(workspace, date.today())
show.section(in_force)
with st.container(horizontal=True):
    for book, approved in reviews.in_force(workspace).items():
        session.download(f"Signed pack of {show.literal(book)}", inventory.signed_pack(workspace, approved))
for section in others:
    show.section(section)
with warnings, session.attempt():
    for warning in inventory.outdated_indications(workspace):
        show.flagged("Review again", warning, "red")
