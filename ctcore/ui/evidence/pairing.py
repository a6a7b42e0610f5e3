"""Lets a reader choose two segments to set side by side."""

from threading import Lock

import pandas as pd
import streamlit as st
from cachetools import LRUCache, cached

from ctcore.review.topics.credibility.side_by_side import Segment, side_by_side
from ctcore.review.topics.credibility.thinnest import thin_segments
from ctcore.ui import session, show
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.pricing import policies


def two_segments(findings: Findings) -> None:
    """Draw the pair: at first, the thinnest segment and the largest of the same factor."""
    thin = thin_segments(findings.results).query("band >= 0")
    j, band = (int(thin[name].iloc[0]) for name in ("column", "band")) if len(thin) else (0, -1)
    left, right = st.columns(2)
    with left:
        first = _segment(findings, "First", j, band)
    with right:
        second = _segment(findings, "Second", first[0], other_than=first)
    pair = first, second
    with st.spinner(f"Splitting their {findings.results.words.estimate}s among the factors"):
        contributions = pd.concat([_contributions(findings, segment) for segment in pair], axis=1)
    show.section(side_by_side(findings.results, findings.scored, pair, contributions), heading=False)


def _segment(findings: Findings, side: str, column: int, band: int = -1, other_than: Segment | None = None) -> Segment:
    results = findings.results
    with st.container(horizontal=True):
        j = session.choose_column(results, f"{side} factor", results.layout.in_role("factor"), column)
        totals = findings.scored.within("all").by_segment(j)
        offered = totals[[(j, each) != other_than for each in totals["band"]]]
        if j != column or band not in totals["band"].to_numpy():
            band = int((offered if len(offered) else totals).set_index("band")["exposure"].idxmax())
        titles = {f"{j}-{each}": label for each, label in zip(totals["band"], totals["segment"], strict=True)}
        chosen = session.kept_choice(f"{side} segment", titles, default=f"{j}-{band}")
    return j, int(chosen.partition("-")[2])


@cached(LRUCache(64), key=lambda findings, segment: (findings.scored.source, segment), lock=Lock())
def _contributions(findings: Findings, segment: Segment) -> "pd.Series":
    return policies.contributions(findings.workspace, findings.review, findings.scored, segment)
