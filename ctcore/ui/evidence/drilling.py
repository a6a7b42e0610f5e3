"""The controls of the drill-down."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from ctcore.analysis.segments import sides_of
from ctcore.review.paper import View
from ctcore.review.results import Results
from ctcore.review.sections import Chart, HeatMap
from ctcore.review.topics.accuracy import presenting as accuracy
from ctcore.review.topics.drill_down import presenting as drilling
from ctcore.ui import show
from ctcore.ui.evidence import views


@dataclass(frozen=True)
class Controls:
    """The widgets that move from one view of the drill-down to another."""

    results: Results
    view: View
    key: str  # widgets belong to one view, so none carries a stale choice to the next

    def crumbs(self) -> None:
        """Draw a button for each step back towards the whole portfolio."""
        view = self.view
        st.button("Whole portfolio", on_click=views.go, args=(view,), kwargs={"filters": []}, disabled=not view.filters)
        for depth, (j, bands) in enumerate(view.filters, 1):
            st.text(">")
            label = show.literal(drilling.crumb(self.results, j, bands))
            st.button(
                label, f"crumb {depth}", on_click=views.go, args=(view,), kwargs={"filters": view.filters[:depth]}
            )

    def pickers(self) -> None:
        """Draw the choices of columns and rows."""
        columns, name = self.results.layout.segments, self.results.name
        self._picker("Break down by", "by", columns, name)
        self._picker("Crossed with", "across", [None, *columns], lambda j: "Nothing" if j is None else name(j))
        self._picker("Rows", "sample", list(drilling.SAMPLES), drilling.SAMPLES.get)

    def filter(self) -> None:
        """Offer to keep some bands of any column."""
        layout = self.results.layout
        with st.popover("Filter", key=f"filter {self.key}"):
            column = st.selectbox("Column", layout.segments, format_func=self.results.name, key=f"column {self.key}")
            labels = layout.bandings[column].labels
            kept = st.multiselect(
                "Keep", range(len(labels) - 1), format_func=labels.__getitem__, key=f"keep {column} {self.key}"
            )
            st.button("Apply", on_click=views.narrow, args=(self.view, layout, {column: kept}), disabled=not kept)

    def suggestions(self) -> None:
        """Offer the segments that are worth a look."""
        if (suggested := accuracy.worth_a_look(self.results)).empty:
            return
        whole = self.view.model_copy(update={"filters": [], "sample": "holdout"})
        with st.popover("Where to look", key=f"where {self.key}"):
            for why, segments in suggested.groupby("why", sort=False):
                st.caption(str(why))
                for place, (name, sides) in enumerate(zip(segments["segment"], sides_of(segments), strict=True)):
                    label, bands = show.literal(name), {j: [band] for j, band in sides}
                    st.button(label, f"{why} {place}", on_click=views.narrow, args=(whole, self.results.layout, bands))

    def clicked(self, chart: Chart | HeatMap, point: Any) -> None:
        """Go into the bar or cell that was clicked."""
        picks = {self.view.by: (chart.x_bands if isinstance(chart, HeatMap) else chart.bands, round(point["x"]))}
        if isinstance(chart, HeatMap) and self.view.across is not None:
            picks[self.view.across] = chart.y_bands, round(point["y"])
        st.session_state["clicks"] = st.session_state.get("clicks", 0) + 1
        bands = {j: drilling.bands_behind(self.results, j, drawn, place) for j, (drawn, place) in picks.items()}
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
