"""Draws sections on screen. A user's text goes through `st.text` or an escaping template, never Markdown."""

import logging
import mimetypes
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count, takewhile
from typing import Any, Literal

import jinja2
import pandas as pd
import streamlit as st
from streamlit import runtime

from ctcore.errors import without_options
from ctcore.render.escaping import for_screen
from ctcore.render.screen import figure
from ctcore.render.theme import STATUS_COLOURS
from ctcore.review.sections import STATUS_WORDS, Block, Chart, HeatMap, Section, Table, Verdict
from ctcore.wording import FORMATS, shown
from ctcore.workspace.log import digest

STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 4rem 3rem; max-width: 84rem; }
table.words { width: 100%; border-collapse: collapse; font-size: 0.95rem; }
table.words :is(th, td) { text-align: left; vertical-align: top; padding: 0.45rem 1rem 0.45rem 0; }
table.words :is(th, td) { border-bottom: 1px solid #8884; white-space: pre-line; overflow-wrap: break-word; }
table.words .verdict { color: #fff; border-radius: 0.3rem; padding: 0.15rem 0.5rem; white-space: nowrap; }
table.words .number { text-align: right; font-variant-numeric: tabular-nums; }
table.words .number:first-child { text-align: left; }
table.words .number + :not(.number) { padding-left: 1rem; }
table.words .long { min-width: 13rem; }
table.words a { color: inherit; text-decoration: underline #8888; text-underline-offset: 0.2em; }
table.words caption, p.title { caption-side: top; text-align: left; font-weight: 700; color: inherit; }
table.words caption, p.title { padding: 0.5rem 0; margin: 0; }
p.title { margin-bottom: -1.2rem; }
div.fitted { container-type: inline-size; overflow-x: auto; }
/* A table that is wider than the screen fades at its edge, until it has been scrolled to the end. */
@keyframes more { from, 95% { mask: linear-gradient(to left, #0000, #000 3rem); } }
@supports (animation-timeline: scroll()) { div.fitted { animation: more both; animation-timeline: scroll(self x); } }
table.verdicts td:first-child { width: 7.5rem; }
table.verdicts th { width: 15.5rem; }
@container (max-width: 44rem) {
  table.verdicts tr { display: grid; grid-template-columns: auto 1fr; border-bottom: 1px solid #8884; }
  table.words.verdicts :is(th, td) { width: auto; border: 0; }
  table.words.verdicts td:last-child { grid-column: 1 / -1; padding: 0 0 0.6rem; }
}
div.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)); gap: 0.75rem; }
div.figures div { border: 1px solid #8884; border-radius: 0.5rem; padding: 0.6rem 0.8rem; }
div.figures :is(b, span) { display: block; }
div.figures b { font-size: 1.6rem; line-height: 1.3; font-variant-numeric: tabular-nums; }
div.figures span { font-size: 0.85rem; opacity: 0.75; }
[class*="st-key-wide-chart"] { overflow-x: auto; }
[class*="st-key-wide-chart"] > * { min-width: 44rem; }
p.basis { opacity: 0.7; font-size: 0.9rem; margin: 0; }
.st-key-bar { position: fixed; top: 0.5rem; right: 4rem; width: auto !important; z-index: 999991; }
:is(button, label, a) code { font: inherit !important; color: inherit !important; background: none !important; }
:is(button, label, a) code { padding: 0 !important; white-space: normal !important; }
:is(a, button, summary, [role="tab"], div.fitted):focus-visible { outline: 2px solid #1B7FC4 !important; }
:is([role="tab"], [data-testid="stSidebarNavLink"]):focus-visible { outline-offset: -2px; }
/* Figures that an edit changes stay on a large screen while its form is used. */
@media (min-width: 1200px) and (min-height: 700px) {
  :has(> .st-key-in-view) { position: sticky; top: 3.75rem; z-index: 99; background: light-dark(#fff, #171614); }
  [data-testid="stMain"]:has(.st-key-in-view) { scroll-padding-top: 11rem; }
}
@media (min-width: 1800px) { html { font-size: 18px !important; } }
@media (max-width: 1000px) {
  [data-testid="stMainBlockContainer"] { padding: 4rem 1.2rem; }
  [data-testid="stColumn"] { min-width: min(11rem, 100%); }
  .st-key-abreast [data-testid="stColumn"] { min-width: 100%; }
  [role="tablist"] { flex-wrap: wrap; row-gap: 0; }
}
@media (max-width: 767px) {
  [data-testid="stMainBlockContainer"] { padding: 3.75rem 1rem; }
  [data-testid="stColumn"] { min-width: 100%; }
  .st-key-bar { position: static; z-index: auto; }
  .st-key-bar > :has([data-testid="stCaptionContainer"]) { display: none; }
  .st-key-bar .st-key-name-box { width: 13rem; flex: none; }
}
</style>"""
# Streamlit may disable a tab for a moment while it draws the page again, which takes the keyboard's focus away.
_REFOCUS = """<script>
window.refocus ??= ({target}) => {
  if (target.role !== "tab" || target.hasAttribute("tabindex")) return;
  new MutationObserver((_, observer) => {
    if (!target.hasAttribute("tabindex")) return;
    observer.disconnect();
    if (document.activeElement === document.body) target.focus({preventScroll: true});
  }).observe(target, {attributes: true});
};
document.addEventListener("focusout", window.refocus);
</script>"""
_NO_MARKDOWN = re.compile(r"[A-Za-z]([A-Za-z0-9%(),]|:? (?! )|(?<=[A-Za-z0-9])_(?=[A-Za-z0-9]))*")
_TEMPLATES = jinja2.Environment(autoescape=True)
_VERDICTS = _TEMPLATES.from_string(
    """<div class="fitted"><table class="words verdicts">
    {% if title %}<caption>{{ title }}</caption>{% endif %}{% for v in verdicts %}<tr>
    <td><b class="verdict" style="background: {{ colours[v.status] }}">{{ words[v.status] }}</b></td><th>
    {%- if v.section in links %}<a href="{{ links[v.section] }}">{{ v.title }}</a>{% else %}{{ v.title }}{% endif -%}
    </th><td>{{ v.finding }}</td></tr>{% endfor %}</table></div>"""
)
_TABLE = _TEMPLATES.from_string(
    """{% macro row(tag, cells) %}<tr>{% for cell in cells %}
    <{{ tag }} class="{{ 'number' if table.columns[loop.index0][1] != 'text' else 'long' if cell | length > 30 }}">
    {%- if loop.first and cell in links %}<a href="{{ links[cell] }}">{{ cell }}</a>{% else %}{{ cell }}{% endif -%}
    </{{ tag }}>{% endfor %}</tr>{% endmacro %}<div class="fitted"><table class="words">
    {% if table.title and not table.detail %}<caption>{{ table.title }}</caption>{% endif %}
    {{ row("th", table.columns | map("first") | list) }}
    {% for cells in table.cells() %}{{ row("td", cells) }}{% endfor %}</table></div>"""
)
_FIGURES = _TEMPLATES.from_string(
    """<div class="figures">{% for title, figure, beside in figures %}
    <div><span>{{ title }}</span><b>{{ figure }}</b><span>{{ beside }}</span></div>{% endfor %}</div>"""
)
_BASIS = _TEMPLATES.from_string('<p class="basis">{{ text }}</p>')
_TITLE = _TEMPLATES.from_string('<p class="title">{{ text }}</p>')
_HEADING = _TEMPLATES.from_string('<h3 style="font-size: 1.3rem; margin: 0">{{ text }}</h3>')
MOST_PLAIN_ROWS = 30  # longer tables of figures get a grid that scrolls and sorts
MOST_NARROW_COLUMNS = 4  # of a heat map, that fit across a phone
MOST_DOWNLOADS_KEPT = 4  # in memory
_downloads = count()
# A download is made outside any run, which Streamlit would warn of in the terminal each time.
logging.getLogger("streamlit.runtime.scriptrunner_utils.script_run_context").addFilter(
    lambda record: "missing ScriptRunContext" not in record.getMessage()
)
_CHART_TOOLS = {"displayModeBar": False}
OnClick = Callable[[Chart | HeatMap, Any], None] | None
Links = Mapping[str, str] | None  # addresses, by the words that lead to them


def literal(text: str) -> str:
    """Keep text literal in a label that is always read as Markdown, by putting it in a code span.

    Plain words go without, since a screen reader would read the span's marks out.
    """
    if _NO_MARKDOWN.fullmatch(text):
        return text
    return "`" + re.sub(r"[`\s]+", " ", for_screen(text)).replace(":material/", ":material /") + "`"


def keep_focus_on_tabs() -> None:
    st.html(_REFOCUS, unsafe_allow_javascript=True, width="content")


def problem(message: str) -> None:
    """Say why something was not done."""
    flagged("Not done", without_options(message), "red")


def note(message: str) -> None:
    """Draw a message that the command line prints too."""
    st.text(for_screen(without_options(message)))


def flagged(label: str, message: str, colour: Literal["red", "orange"]) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.badge(label, color=colour)
        st.text(for_screen(message), width="stretch")


def download(label: str, content: Any, file_name: str, **more: Any) -> None:
    """Draw a download button. `content` is bytes, or what makes them on request."""
    kind = mimetypes.guess_type(file_name)[0] or "application/octet-stream"

    def made_and_held() -> bytes:
        """Make a download, and keep it.

        Streamlit clears such a file away once anyone's next two runs have ended, fetched or not.
        """
        made: bytes = content()
        place = f"download {next(_downloads) % MOST_DOWNLOADS_KEPT}"
        runtime.get_instance().media_file_mgr.add(made, kind, place, file_name, is_for_static_download=True)
        return made

    st.download_button(
        label, made_and_held if callable(content) else content, file_name, kind, on_click="ignore", **more
    )


def verdicts(listed_verdicts: Sequence[Verdict], links: Links = None, title: str = "") -> None:
    """Draw some verdicts. `links` gives the address of the evidence on each topic."""
    st.html(
        _VERDICTS.render(
            verdicts=for_screen(listed_verdicts),
            links=links or {},
            title=title,
            colours=STATUS_COLOURS,
            words=STATUS_WORDS,
        )
    )


def figures(headlines: Sequence[tuple[str, str, str]]) -> None:
    """Draw some headline figures. Each is a title, a figure, and what to set it against."""
    st.html(_FIGURES.render(figures=for_screen(headlines)))


def caption(text: str) -> None:
    st.html(_BASIS.render(text=for_screen(text)))


def name(text: str) -> None:
    """Draw a heading that may hold a user's text."""
    st.html(_HEADING.render(text=for_screen(text)))


def section(part: Section, *, heading: bool = True, on_click: OnClick = None, links: Links = None) -> None:
    """Draw a section. `on_click` hears of a click on the first chart. `links` are for tables' first columns."""
    if heading:
        st.subheader(part.title, anchor=False)  # so it must hold no user's text
    if part.verdicts:
        verdicts(part.verdicts)
    finding = list(takewhile(lambda block: isinstance(block, str), part.blocks))[:1]
    blocks(finding, part.title)
    if part.caption:
        caption(part.caption)
    blocks(part.blocks[len(finding) :], part.title, on_click, links)


def blocks(parts: Sequence[Block], key: str, on_click: OnClick = None, links: Links = None) -> None:
    for place, part in enumerate(parts):
        if isinstance(part, str):
            st.text(for_screen(part))
        elif isinstance(part, Table):
            table(part, links)
        else:
            chart(part, f"{key} {place} {part.title}", on_click)
            on_click = None


def chart(part: Chart | HeatMap, key: str, on_click: OnClick = None) -> None:
    """Draw a chart under its title. `on_click` hears of the point that is clicked."""
    # Plotly would cut a title off at the edge of a narrow screen.
    st.html(_TITLE.render(text=for_screen(part.title)))
    drawn = figure(part, dark=st.context.theme.type == "dark")
    # There, each series also takes a line of the legend.
    height = 330 + 25 * len(part.series) if isinstance(part, Chart) else 400
    drawn.update_layout(title_text="", margin_t=30, height=height)
    # A wide heat map keeps its cells legible on a phone, and scrolls.
    is_wide = isinstance(part, HeatMap) and len(part.x) > MOST_NARROW_COLUMNS
    place = st.container(key=f"wide-chart-{digest(key)[:12]}") if is_wide else st
    if on_click is None:
        place.plotly_chart(drawn, key=key, config=_CHART_TOOLS)
        return

    def clicked() -> None:
        if points := st.session_state[key].selection.points:
            on_click(part, points[0])

    # The whole height of a bar's place answers to a click.
    drawn.update_layout(hovermode="x unified" if isinstance(part, Chart) else "closest", hoverdistance=60)
    place.plotly_chart(drawn, key=key, config=_CHART_TOOLS, on_select=clicked, selection_mode="points")


def table(part: Table, links: Links = None) -> None:
    """Draw a table: as plain rows or, if it is a long one of figures, as a grid."""
    with st.expander("The figures") if part.detail else st.container():
        if len(part.rows) <= MOST_PLAIN_ROWS or all(style == "text" for _, style in part.columns):
            st.html(_TABLE.render(table=for_screen(part), links=links or {}))
            return
        if not part.detail:
            st.text(part.title)
        _grid(part)


def _grid(part: Table) -> None:
    columns, config = {}, {}
    for place, (heading, style) in enumerate(part.columns):
        key, values = str(place), pd.Series([row[place] for row in part.rows])
        if style != "text" and values.dtype.kind in "fiu":
            columns[key] = 100 * values if "%" in FORMATS[style] or style == "per 100" else values
            config[key] = st.column_config.NumberColumn(heading, format=f"%{FORMATS[style].replace('%', 'f%%')}")
        else:
            if style != "text":  # figures beside blanks or words
                values = values.map(partial(shown, style=style))
            columns[key], config[key] = values.astype("str"), st.column_config.Column(heading)
    st.dataframe(pd.DataFrame(columns), hide_index=True, column_config=config, placeholder="n/a")
