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
        # Only what was stored, which has no headline figures. An earlier release's edition has only its decision.
        blocks = (signed.sections.get("opening") or signed.sections["decision"]).blocks
        show.caption(signed.status)
    else:
        blocks = scorecard.opening(findings.results, findings.verdicts)
    text: list[Block] = [block for block in blocks if not isinstance(block, Chart)]
    leading = 2 if signed else 1  # the decision sought and, for want of figures, the money
    show.blocks(text[:leading], "decision")
    if not signed:
        show.figures(headlines.figures(findings.results))
    after_figures()
    _abreast([block for block in blocks if isinstance(block, Chart)])
    show.blocks(text[leading:], "opening")


def _abreast(charts: list[Chart]) -> None:
    for place, column in enumerate(st.container(key="abreast").columns(len(charts)) if charts else []):
        with column:
            show.chart(charts[place], f"opening chart {place}")
