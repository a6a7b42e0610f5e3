"""Draws sections on screen. Anything that may hold a user's text goes through `st.text`, which reads no markup."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

import pandas as pd
import streamlit as st

from ctcore.render.screen import figure
from ctcore.review.sections import STATUS_WORDS, Block, Chart, HeatMap, Section, Status, Table, Verdict, shown

_BADGES: dict[Status, Literal["red", "orange", "gray", "green"]] = {
    "red": "red",
    "amber": "orange",
    "grey": "gray",
    "not tested": "gray",
    "green": "green",
}
_CHART_TOOLS = {"displayModeBar": False}


def literal(text: str) -> str:
    """For labels that are always read as Markdown: inside a code span, nothing is."""
    return "`" + re.sub(r"[`\s]+", " ", text).replace(":material/", ":material /") + "`"


def problem(message: str) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.badge("Not done", color="red")
        st.text(message, width="stretch")


def verdicts(found: Sequence[Verdict]) -> None:
    with st.container(border=bool(found), gap="xsmall"):
        for verdict in found:
            with st.container(horizontal=True):
                st.badge(STATUS_WORDS[verdict.status], color=_BADGES[verdict.status], width=90)
                st.text(verdict.check, width=230)
                st.text(verdict.finding, width="stretch")


def section(
    part: Section, *, heading: bool = True, on_click: Callable[[Chart | HeatMap, Any], None] | None = None
) -> None:
    """`on_click` hears of a click on the first chart. A heading must hold no user's text."""
    if heading:
        st.subheader(part.title, anchor=False)
    if part.verdicts:
        verdicts(part.verdicts)
    blocks(part.blocks, part.title, on_click)
    if part.basis:
        st.text(part.basis)


def blocks(parts: Sequence[Block], key: str, on_click: Callable[[Chart | HeatMap, Any], None] | None = None) -> None:
    for place, part in enumerate(parts):
        if isinstance(part, str):
            st.text(part)
        elif isinstance(part, Table):
            table(part)
        else:
            chart(part, f"{key} {place} {part.title}", on_click)
            on_click = None


def chart(part: Chart | HeatMap, key: str, on_click: Callable[[Chart | HeatMap, Any], None] | None = None) -> None:
    drawn = figure(part, dark=st.context.theme.type == "dark")
    if on_click is None:
        st.plotly_chart(drawn, key=key, config=_CHART_TOOLS)
        return

    def clicked() -> None:
        if points := st.session_state[key].selection.points:
            on_click(part, points[0])

    # The whole height of a bar's place answers to a click.
    drawn.update_layout(hovermode="x unified" if isinstance(part, Chart) else "closest", hoverdistance=60)
    st.plotly_chart(drawn, key=key, config=_CHART_TOOLS, on_select=clicked, selection_mode="points")


def table(part: Table) -> None:
    with st.expander("The figures") if part.detail else st.container():
        if part.title and not part.detail:
            st.text(part.title)
        if all(style == "text" for _, style in part.columns) and len(part.rows) <= 40:
            # A grid would cut long sentences short.
            frame = pd.DataFrame(part.cells(), columns=[name for name, _ in part.columns])
            st.html(_STYLE + frame.to_html(index=False, border=0, classes="words", escape=True).replace("\\n", "<br>"))
            return
        names = [str(place) for place in range(len(part.columns))]
        formats = {
            name: lambda value, style=style: shown(value, style)
            for name, (_, style) in zip(names, part.columns, strict=True)
        }
        mixed = any(
            isinstance(value, str) and style != "text"
            for row in part.rows
            for value, (_, style) in zip(row, part.columns, strict=True)
        )
        plain = mixed or len(part.rows) > 300
        frame = pd.DataFrame(part.cells() if plain else part.rows, columns=names)
        headings = {
            name: st.column_config.Column(heading, alignment="left" if style == "text" else "right")
            for name, (heading, style) in zip(names, part.columns, strict=True)
        }
        st.dataframe(
            frame if plain else frame.style.format(formats), hide_index=True, column_config=headings, placeholder="n/a"
        )


_STYLE = (
    "<style>table.words { width: 100%; border-collapse: collapse; font-size: 0.9rem; } table.words :is(th, td) "
    "{ text-align: left; vertical-align: top; padding: 0.4rem 0.6rem; border-bottom: 1px solid #8884; overflow-wrap: anywhere; }</style>"
)
