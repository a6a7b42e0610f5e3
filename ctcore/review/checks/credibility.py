"""Where does the model stand on little evidence?"""

import numpy as np
import pandas as pd

from ctcore.review.checks.check import Check, Judgement
from ctcore.review.credibility import NO_WEIGHTS
from ctcore.review.results import Results
from ctcore.wording import listed, shown

RISES_WHEN_THIN = -0.5  # rank correlation of P with a segment's exposure
AGREEMENT = 0.7  # mean rank correlation of P between members
LEAST_ROWS = 10


def _thin_data(results: Results) -> Judgement:
    if "weight_behaviour" not in results.evidence:
        return "not tested", NO_WEIGHTS
    summary = results.evidence["weight_behaviour"].iloc[0]
    volume, members = summary["with_volume"], summary["between_members"]
    if np.isnan(volume):
        return "grey", "There are too few segments to tell whether P rises where data is thin."
    rises, agree = volume <= RISES_WHEN_THIN, members >= AGREEMENT
    finding = (
        f"P {'rises' if rises else 'does not clearly rise'} where data is thin (rank correlation with exposure "
        f"{volume:+.2f} over {summary['segments']:,.0f} segments of {summary['crossed']}). "
    )
    if np.isnan(members):
        finding += "With one member, agreement cannot be tested."
    else:
        finding += f"Members {'agree' if agree else 'disagree'} on it ({members:+.2f})."
    if rises and np.isnan(members):
        return "grey", finding
    if rises and agree:
        return "green", finding
    return "amber", f"{finding} Do not read P as a measure of evidence."


def _members_agree(results: Results) -> Judgement:
    if "spread" not in results.layout.measures:
        return "not tested", NO_WEIGHTS
    segments = pd.concat(results.segments("one_way", j) for j in results.layout.in_role("factor"))
    segments = segments[segments["rows"] >= LEAST_ROWS]
    if segments["spread"].isna().all():
        return "not tested", "The model has one member, or no segment has ten rows."
    limit = results.thresholds.spread
    wide = segments[segments["spread"] > limit].sort_values("exposure", ascending=False)
    if wide.empty:
        most = shown(segments["spread"].max(), "percent")
        return "green", f"Members' prices differ by at most {most} on average in any segment."
    names = (f"{results.label(row['column'], row['band'])} ({row['spread']:.0%})" for _, row in wide.iterrows())
    return "amber", (
        f"Members' prices differ by over {limit:.0%} on average in {len(wide):,} of {len(segments):,} segments: "
        f"{listed(names, 3)}."
    )


THIN_DATA = Check("thin_data", "P as a measure of thin data", _thin_data, "weights")
MEMBERS_AGREE = Check("members_agree", "Agreement between members", _members_agree, "estimates")
