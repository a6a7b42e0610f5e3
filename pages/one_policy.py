import pandas as pd
import streamlit as st

from ctcore.ui import session, show
from ctcore.workflows import assessing, policies, portfolios

workspace, review, case = session.open_review("One policy")
if case.layout.prior is None:
    st.info("A column of predictions cannot be explained policy by policy. Train a model on the Models page.")
    st.stop()
model = assessing.subjects(workspace, review)[1]
levels = portfolios.summary(workspace.get("portfolio", model["portfolio"])).mapping.levels

with st.container(horizontal=True):
    row = st.number_input(
        "Row of the file",
        1,
        value=int(assessing.scored_of(workspace, review).rows(["row"], 1)["row"].iloc[0]),
        key=f"row {review.id}",
    )
    number = st.text_input("Or policy number") if case.portfolio.mapping.policy else ""
policy = policies.find(workspace, review, row, number)

with st.form(f"what if {review.id} {row} {number}"):
    st.caption("Change any value to ask what if.")
    columns, changed = st.columns(4), policy.astype(dict.fromkeys(levels, object))
    for place, factor in enumerate(case.layout.factors):
        value, label = None if pd.isna(policy[factor].iloc[0]) else policy[factor].iloc[0], show.literal(factor)
        if factor in levels:
            options = list(dict.fromkeys([*levels[factor], *([value] if value else [])]))
            changed[factor] = columns[place % 4].selectbox(
                label, options, options.index(value) if value else None, accept_new_options=True, placeholder="Missing"
            )
        else:
            changed[factor] = pd.Series(
                columns[place % 4].number_input(label, value=value and float(value), step=1.0, format="%g"),
                changed.index,
                float,
            )
    asked = st.form_submit_button("Explain the price", type="primary")
if asked:
    with st.spinner("Working it out"):
        show.section(policies.explain(workspace, model, changed, policy))
