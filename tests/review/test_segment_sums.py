"""One scan for every column gives what a query for each does."""

import pandas as pd
import pytest

from ctcore.workflows.modelling import assessing


@pytest.mark.parametrize("sample", ["holdout", "all"])
def test_a_surveyed_table_gives_the_same_totals_and_errors(workspace, review, monkeypatch, sample):
    monkeypatch.setattr("ctcore.analysis.chunks.BATCH", 30_000)
    monkeypatch.setattr("ctcore.analysis.segment_sums.MOST_SAMPLED", 1000)
    monkeypatch.setattr("ctcore.analysis.segment_sums.SEGMENTS_AT_ONCE", 16)
    scored = assessing.scored_of(workspace, review).within(sample)
    surveyed = scored.surveyed()
    for j in scored.layout.segments:
        pd.testing.assert_frame_equal(surveyed.totals(j, errors=True), scored.totals(j, errors=True), rtol=1e-6)
    assert surveyed.within(sample, {0: [1]}).totals(0)["band_0"].tolist() == [1]
