from dataclasses import replace
from typing import Any

import streamlit as st

from ctcore.review import drilling, performance
from ctcore.review.paper import Pin
from ctcore.review.sections import Chart, HeatMap
from ctcore.ui import paper_forms, session, show, views
from ctcore.workflows import assessing, policies, portfolios
from ctcore.workspace.store import digest

workspace, review, case = session.open_review("Drill-down")
layout, view = case.layout, views.from_address(case.layout)
here = digest(f"{review.id} {view}")[:16]  # widgets belong to one view, so none carries a stale choice to the next
scored = assessing.scored_of(workspace, review).within(view.sample, dict(view.filters))


def picker(label: str, field: str, options: list[Any], name: Any) -> None:
    key = f"{field} {here}"
    st.session_state[key] = getattr(view, field)
    st.selectbox(
        label,
        options,
        format_func=name,
        key=key,
        on_change=lambda: views.go(view, **{field: st.session_state[key]}),
        placeholder="Nothing",
    )


def clicked(chart: Chart | HeatMap, point: Any) -> None:
    picks = {view.by: chart.x[round(point["x"])]}
    if isinstance(chart, HeatMap) and view.across is not None:
        picks[view.across] = chart.y[round(point["y"])]
    st.session_state["clicks"] = st.session_state.get("clicks", 0) + 1
    views.narrow(view, layout, {j: drilling.bands_behind(case, j, str(label), chart.x) for j, label in picks.items()})


with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    st.button("Whole portfolio", on_click=views.go, args=(view,), kwargs={"filters": []}, disabled=not view.filters)
    for depth, (j, bands) in enumerate(view.filters, 1):
        st.text(">")
        st.button(
            show.literal(drilling.crumb(case, j, bands)),
            f"crumb {depth}",
            on_click=views.go,
            args=(view,),
            kwargs={"filters": view.filters[:depth]},
        )
with st.container(horizontal=True, vertical_alignment="bottom"):
    picker("Break down by", "by", layout.segments, case.name)
    picker("Crossed with", "across", [None, *layout.segments], lambda j: "Nothing" if j is None else case.name(j))
    picker("Rows", "sample", list(drilling.SAMPLES), drilling.SAMPLES.get)
    with st.popover("Filter"):
        column = session.choose_column(case, "Column", "filter")
        labels = layout.bandings[column].labels
        kept = st.multiselect(
            "Keep", range(len(labels) - 1), format_func=labels.__getitem__, key=f"keep {column} {here}"
        )
        st.button("Apply", on_click=views.narrow, args=(view, layout, {column: kept}), disabled=not kept)
    if len(suggested := performance.worth_a_look(case)):
        with st.popover("Where to look", key=f"where {here}"):
            for why, segments in suggested.groupby("why", sort=False):
                st.caption(str(why))
                for place, row in enumerate(segments.to_dict("records")):
                    found = {int(row[c]): [int(row[f"{c}_band"])] for c in ("first", "second") if row[c] >= 0}
                    whole = view.model_copy(update={"filters": [], "sample": "holdout"})
                    label = show.literal(row["segment"])
                    st.button(label, f"{why} {place}", on_click=views.narrow, args=(whole, layout, found))

st.caption("Click a bar or a cell to go into it. This page's address leads back to this view.")
level = drilling.level(case, scored, view)
show.section(replace(level, title=f"{here} {st.session_state.get('clicks')}"), heading=False, on_click=clicked)

st.subheader("Pin this view into the pack", anchor=False)
for pin in review.paper.of_kind(Pin).values():
    if pin.view == view:
        st.text(f"Pinned by {pin.author}: {pin.comment}")
paper_forms.adding(
    workspace, review, "Pin", lambda: paper_forms.later(Pin, view=view, comment=st.text_input("Comment"))
)

listing = st.expander("The policies", key="policies", on_change="rerun")
if listing.open:
    listing.dataframe(policies.listing(workspace, review, scored, 200), hide_index=True)
    listing.caption("Up to 200 rows are shown. To explain one, take its row number to the One policy page.")
    listing.download_button(
        "Download them all",
        lambda: portfolios.as_csv(policies.listing(workspace, review, scored)),
        f"policies-{here}.csv",
    )
