"""The switch between a cost review's perils, and between its frequency, severity and cost."""

from collections.abc import Sequence
from typing import Any, get_args
from urllib.parse import urlsplit

import streamlit as st

from ctcore.responses.parts import WHOLE, Measure, Part
from ctcore.ui import show
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import assessing

MEASURES: tuple[str, ...] = get_args(Measure)
_ALL = -1


def choose_part(findings: Findings, measures: Sequence[str]) -> str:
    """Draw the switch, and return the part's id, or nothing for the whole.

    The choice is kept across pages, and in the address.
    """
    layout = assessing.subjects(findings.workspace, findings.review)[0].layout
    if not (layout.basis and layout.parts and measures):
        return ""
    measures = measures if layout.basis.has_counts else ["cost"]
    kept, asked = f"part of {findings.review.id}", st.query_params.get("part")
    # A link to another page drops the part from the address. On the same page, only Back does.
    here = urlsplit(st.context.url or "").path, findings.review.id, st.query_params.get("tab")
    if asked in layout.parts or st.session_state.get("part shown on") == here:
        st.session_state[kept] = asked if asked in layout.parts else None
    st.session_state["part shown on"] = here
    part = Part.named(st.session_state.get(kept) or WHOLE.id)
    part = part if part.measure in measures else Part("cost", part.peril)
    st.session_state["peril"], st.session_state["measure"] = _ALL if part.peril is None else part.peril, part.measure

    def changed() -> None:
        peril: Any = st.session_state.get("peril", _ALL)
        chosen = Part(st.session_state.get("measure") or part.measure, None if peril in (_ALL, None) else peril)
        st.session_state[kept] = chosen.id
        _write_address(chosen)

    names = {_ALL: "All perils"} | {k: show.literal(peril.name) for k, peril in enumerate(layout.basis.perils)}
    options: dict[str, Any] = {"on_change": changed, "label_visibility": "collapsed", "required": True, "wrap": True}
    with st.container(horizontal=True):
        if len(layout.basis.perils) > 1:
            st.segmented_control("Peril", list(names), format_func=names.__getitem__, key="peril", **options)
        if len(measures) > 1:
            st.segmented_control("Measure", measures, format_func=str.capitalize, key="measure", **options)
    _write_address(part)
    if part == WHOLE:
        return ""
    st.caption("This is a breakdown of the review. What is signed is the whole: the cost of all perils.")
    with st.spinner("Working out this view"):
        assessing.results_of(findings.workspace, findings.review, part.id)
    return part.id


def _write_address(part: Part) -> None:
    """Change the address only if it must, since each change is a step for Back to undo."""
    if part == WHOLE and "part" in st.query_params:
        del st.query_params["part"]
    elif part != WHOLE and st.query_params.get("part") != part.id:
        st.query_params["part"] = part.id
