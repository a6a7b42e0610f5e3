"""How Home and the Scorecard open: the figures, the decision and the money, and a chart or two."""

import streamlit as st

from ctcore.review import headlines, scorecard
from ctcore.review.sections import Block, Chart
from ctcore.ui import show
from ctcore.workflows.editions import Findings


def opening(findings: Findings) -> None:
    blocks: list[Block]
    if signed := findings.signed:
        # Only what was stored. An earlier release's edition opens with its decision.
        blocks = (signed.sections.get("opening") or signed.sections["decision"]).blocks
        show.basis(signed.status)
    else:
        blocks = scorecard.opening(findings.results, findings.verdicts)
        show.figures(headlines.figures(findings.results))
    show.blocks([block for block in blocks if not isinstance(block, Chart)], "opening")
    if charts := [block for block in blocks if isinstance(block, Chart)]:
        for place, column in enumerate(st.container(key="abreast").columns(len(charts))):
            with column:
                show.chart(charts[place], f"opening chart {place}")
