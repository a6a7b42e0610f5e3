"""How Home and the Scorecard open: the figures, the decision and the money, and a chart or two."""

from collections.abc import Callable

import streamlit as st

from ctcore.review.documents import headlines, scorecard
from ctcore.review.sections import Block, Chart
from ctcore.ui import show
from ctcore.workflows.documents.editions import Findings


def opening(findings: Findings, after_figures: Callable[[], None] = lambda: None) -> None:
    """Draw a version's opening: as it was signed, or else by today's code.

    `after_figures` draws whatever should come before the charts.
    """
    if signed := findings.signed:
        # Only what was stored. An earlier release's edition opens with its decision.
        text, charts = _text_and_charts((signed.sections.get("opening") or signed.sections["decision"]).blocks)
        show.caption(signed.status)
        show.blocks(text, "opening")
        after_figures()
        _abreast(charts)
        return
    (decision, *text), charts = _text_and_charts(scorecard.opening(findings.results, findings.verdicts))
    show.blocks([decision], "decision")
    show.figures(headlines.figures(findings.results))
    after_figures()
    _abreast(charts)
    show.blocks(text, "opening")


def _text_and_charts(blocks: list[Block]) -> tuple[list[Block], list[Chart]]:
    return [b for b in blocks if not isinstance(b, Chart)], [b for b in blocks if isinstance(b, Chart)]


def _abreast(charts: list[Chart]) -> None:
    for place, column in enumerate(st.container(key="abreast").columns(len(charts)) if charts else []):
        with column:
            show.chart(charts[place], f"opening chart {place}")
