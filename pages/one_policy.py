import streamlit as st

from ctcore.predictors.predictor import Quoting
from ctcore.ui import quotes, session, show
from ctcore.workflows import aligning, policies

findings = session.open_review("One policy", Quoting)
workspace, review, model = findings.workspace, findings.review, findings.model
with st.container(horizontal=True):
    row = st.number_input("Row of the file", 1, value=policies.first_row(workspace, review), key=f"row {review.id}")
    number = st.text_input("Or policy number") if findings.results.portfolio.mapping.policy else ""
policy = policies.find(workspace, review, row, number)

with st.form(f"what if {review.id} {row} {number}"):
    st.caption("Change any value to ask what if.")
    changed = quotes.what_if(policy, model.training.factors, aligning.trained_on(workspace, model).levels)
    asked = st.form_submit_button("Explain the price", type="primary")
if asked:
    with st.spinner("Working it out"):
        show.section(policies.explain(workspace, model, changed, policy, findings.part))
if findings.results.portfolio.money.perils:
    st.subheader("Its claims", anchor=False)
    if len(claims := policies.claims_on(workspace, review, policy.index, findings.part)):
        st.dataframe(claims, hide_index=True)
    else:
        st.caption("None on this row.")
