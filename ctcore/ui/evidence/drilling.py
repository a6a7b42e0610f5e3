"""The controls of the drill-down."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from ctcore.review.paper import View
from ctcore.review.results import Results
from ctcore.review.sections import Chart, HeatMap
from ctcore.review.topics.accuracy import presenting as performance
from ctcore.review.topics.drill_down import presenting as drilling
from ctcore.ui import show
from ctcore.ui.evidence import views


@dataclass(frozen=True)
class Controls:
    results: Results
    view: View
    key: str  # widgets belong to one view, so none carries a stale choice to the next

    def crumbs(self) -> None:
        view = self.view
        st.button("Whole portfolio", on_click=views.go, args=(view,), kwargs={"filters": []}, disabled=not view.filters)
        for depth, (j, bands) in enumerate(view.filters, 1):
            st.text(">")
            label = show.literal(drilling.crumb(self.results, j, bands))
            st.button(
                label, f"crumb {depth}", on_click=views.go, args=(view,), kwargs={"filters": view.filters[:depth]}
            )

    def pickers(self) -> None:
        columns, name = self.results.layout.segments, self.results.name
        self._picker("Break down by", "by", columns, name)
        self._picker("Crossed with", "across", [None, *columns], lambda j: "Nothing" if j is None else name(j))
        self._picker("Rows", "sample", list(drilling.SAMPLES), drilling.SAMPLES.get)

    def filter(self) -> None:
        layout = self.results.layout
        with st.popover("Filter", key=f"filter {self.key}"):
            column = st.selectbox("Column", layout.segments, format_func=self.results.name, key=f"column {self.key}")
            labels = layout.bandings[column].labels
            kept = st.multiselect(
                "Keep", range(len(labels) - 1), format_func=labels.__getitem__, key=f"keep {column} {self.key}"
            )
            st.button("Apply", on_click=views.narrow, args=(self.view, layout, {column: kept}), disabled=not kept)

    def suggestions(self) -> None:
        if (suggested := performance.worth_a_look(self.results)).empty:
            return
        whole = self.view.model_copy(update={"filters": [], "sample": "holdout"})
        with st.popover("Where to look", key=f"where {self.key}"):
            for why, segments in suggested.groupby("why", sort=False):
                st.caption(str(why))
                for place, row in enumerate(segments.to_dict("records")):
                    found = {int(row[c]): [int(row[f"{c}_band"])] for c in ("first", "second") if row[c] >= 0}
                    label = show.literal(row["segment"])
                    st.button(label, f"{why} {place}", on_click=views.narrow, args=(whole, self.results.layout, found))

    def clicked(self, chart: Chart | HeatMap, point: Any) -> None:
        picks = {self.view.by: chart.x[round(point["x"])]}
        if isinstance(chart, HeatMap) and self.view.across is not None:
            picks[self.view.across] = chart.y[round(point["y"])]
        st.session_state["clicks"] = st.session_state.get("clicks", 0) + 1
        bands = {j: drilling.bands_behind(self.results, j, str(label), chart.x) for j, label in picks.items()}
        views.narrow(self.view, self.results.layout, bands)

    def _picker(self, label: str, field: str, options: list[Any], name: Any) -> None:
        key = f"{field} {self.key}"
        st.session_state[key] = getattr(self.view, field)
        st.selectbox(
            label,
            options,
            format_func=name,
            key=key,
            on_change=lambda: views.go(self.view, **{field: st.session_state[key]}),
            placeholder="Nothing",
        )
