"""Draws sections on screen. A user's text goes through `st.text` or an escaping template, never Markdown."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import jinja2
import pandas as pd
import streamlit as st

from ctcore.render.screen import figure
from ctcore.render.theme import STATUS_COLOURS
from ctcore.review.sections import STATUS_WORDS, Block, Chart, HeatMap, Section, Table, Verdict, shown

STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 3rem 3rem 4rem; max-width: 84rem; }
table.words { width: 100%; border-collapse: collapse; font-size: 0.95rem; }
table.words :is(th, td) { text-align: left; vertical-align: top; padding: 0.45rem 1rem 0.45rem 0; }
table.words :is(th, td) { border-bottom: 1px solid #8884; white-space: pre-line; overflow-wrap: break-word; }
table.words .verdict { color: #fff; border-radius: 0.3rem; padding: 0.15rem 0.5rem; white-space: nowrap; }
</style>"""
_TEMPLATES = jinja2.Environment(autoescape=True)
_VERDICTS = _TEMPLATES.from_string(
    """<table class="words">{% for v in verdicts %}<tr>
    <td width="110"><b class="verdict" style="background: {{ colours[v.status] }}">{{ words[v.status] }}</b></td>
    <th width="230">{{ v.check }}</th><td>{{ v.finding }}</td></tr>{% endfor %}</table>"""
)
_WORDS = _TEMPLATES.from_string(
    """<table class="words"><tr>{% for name, _ in table.columns %}<th>{{ name }}</th>{% endfor %}</tr>
    {% for row in table.cells() %}<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>{% endfor %}</table>"""
)
_CHART_TOOLS = {"displayModeBar": False}


def literal(text: str) -> str:
    """For labels that are always read as Markdown: inside a code span, nothing is."""
    return "`" + re.sub(r"[`\s]+", " ", text).replace(":material/", ":material /") + "`"


def problem(message: str) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.badge("Not done", color="red")
        st.text(message, width="stretch")


def verdicts(found: Sequence[Verdict]) -> None:
    st.html(_VERDICTS.render(verdicts=found, colours=STATUS_COLOURS, words=STATUS_WORDS))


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
            st.html(_WORDS.render(table=part))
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
