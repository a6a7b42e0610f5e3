import streamlit as st

from ctcore.review.documents import method
from ctcore.ui import progress, session, show
from ctcore.ui.amending import amend_button
from ctcore.ui.review_form import review_form
from ctcore.workflows.governance import amending, inventory
from ctcore.workspace.records import Adopted, Portfolio

workspace = session.workspace()
st.title("Models")
progress.job_list()
portfolios, models = workspace.records(Portfolio)[::-1], amending.finished_models(workspace)[::-1]
if not portfolios:
    st.info("Import a portfolio first.")
    session.link("portfolios", "Go to Portfolios")
    st.stop()

if session.may("preparer"):
    st.subheader("Start a review", anchor=False)
    review_form(workspace, portfolios, models)

if adopted := workspace.records(Adopted)[::-1]:
    with st.expander("Adopted tariffs and models"):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            chosen = session.choose_record("Adopted", adopted)
            amend_button(workspace, chosen)
        show.note("\n".join([chosen.described, *chosen.notes]))

if models:
    show.section(inventory.model_scores(workspace))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        is_new = st.session_state.setdefault("newest model", models[0].id) != models[0].id
        st.session_state["newest model"] = models[0].id
        model = session.choose_record("Settings of", models, models[0].id if is_new else None)
        amend_button(workspace, model)
    with st.expander("How it was made"):
        show.section(method.method(model.method, model.training, model.modelled.words), heading=False)
