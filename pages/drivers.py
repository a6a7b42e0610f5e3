from typing import get_args

import streamlit as st

from ctcore.review import drivers
from ctcore.review.paper import RegisterEntry
from ctcore.ui import paper_forms, session, show

workspace, review, case = session.open_review("Drivers")
show.section(drivers.importance(case), heading=False)
if case.layout.prior is None:
    session.link("models", "Train a model to see its drivers")
if not (factors := case.portfolio.mapping.factors):
    st.stop()
st.subheader("One factor", anchor=False)
factor = st.selectbox("Factor", case.layout.factors or factors)
show.section(drivers.relativities(case, [factor]), heading=False)

entry = review.paper.register_entries.get(factor, RegisterEntry())
directions = get_args(RegisterEntry.model_fields["direction"].annotation)
paper_forms.adding(
    workspace,
    review,
    "Save to the factor register",
    lambda: paper_forms.later(
        RegisterEntry,
        factor=factor,
        rationale=st.text_input("Why it is used", entry.rationale, key=f"why {review.id} {factor}"),
        source=st.text_input("Where its data comes from", entry.source, key=f"source {review.id} {factor}"),
        direction=st.selectbox(
            "As it rises, frequency should be",
            directions,
            directions.index(entry.direction),
            key=f"way {review.id} {factor}",
            disabled=factor in case.portfolio.mapping.levels,
        ),
    ),
)
show.section(drivers.register(case, review.paper.register_entries))
