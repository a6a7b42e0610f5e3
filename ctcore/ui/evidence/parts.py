"""The switch between a cost review's perils, and between its frequency, severity and cost."""

from collections.abc import Sequence
from typing import Any, get_args

import streamlit as st

from ctcore.responses.parts import WHOLE, Measure, Part
from ctcore.ui import show
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import assessing

MEASURES: tuple[str, ...] = get_args(Measure)
_ALL = -1


def choose_part(findings: Findings, measures: Sequence[str]) -> str:
    """Draw the switch, and return the part's id, or nothing for the whole. It is kept across pages, and in the
    address.
    """
    layout = assessing.subjects(findings.workspace, findings.review)[0].layout
    if not (layout.basis and layout.parts and measures):
        return ""
    measures = measures if layout.basis.has_counts else ["cost"]
    kept, asked = f"part of {findings.review.id}", st.query_params.get("part")
    if asked in layout.parts:
        st.session_state[kept] = asked
    part = Part.named(st.session_state.get(kept) or WHOLE.id)
    part = part if part.measure in measures else Part("cost", part.peril)
    st.session_state["peril"], st.session_state["measure"] = _ALL if part.peril is None else part.peril, part.measure

    def changed() -> None:
        peril: Any = st.session_state.get("peril", _ALL)
        st.session_state[kept] = Part(
            st.session_state.get("measure") or part.measure, None if peril in (_ALL, None) else peril
        ).id
        st.query_params.pop("part", None)

    names = {_ALL: "All perils"} | {k: show.literal(peril.name) for k, peril in enumerate(layout.basis.perils)}
    options: dict[str, Any] = {"on_change": changed, "label_visibility": "collapsed", "required": True, "wrap": True}
    with st.container(horizontal=True):
        if len(layout.basis.perils) > 1:
            st.segmented_control("Peril", list(names), format_func=names.__getitem__, key="peril", **options)
        if len(measures) > 1:
            st.segmented_control("Measure", measures, format_func=str.capitalize, key="measure", **options)
    if part == WHOLE:
        st.query_params.pop("part", None)
        return ""
    st.query_params["part"] = part.id
    st.caption("This is a breakdown of the review. What is signed is the whole: the cost of all perils.")
    with st.spinner("Working out this view"):
        assessing.results_of(findings.workspace, findings.review, part.id)
    return part.id
