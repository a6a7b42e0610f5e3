"""One level of the drill-down: the same view on screen and, once pinned, in the pack."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ctcore.analysis.scored import Sample, Scored, estimates, largest
from ctcore.review.case import MOST_BARS, Case, one_way_chart, segment_table
from ctcore.review.credibility import attention_chart, mean_attention
from ctcore.review.paper import View
from ctcore.review.sections import Block, HeatMap, Section, with_interval
from ctcore.wording import counted, listed

MOST_CELLS = 14
SAMPLES: dict[Sample, str] = {
    "holdout": "Holdout data",
    "learning": "Learning data, which flatters the model",
    "all": "Learning and holdout data together",
}


def crumb(case: Case, j: int, bands: list[int]) -> str:
    return f"{case.name(j)}: {listed(case.layout.bandings[j].labels[band] for band in bands)}"


def bands_behind(case: Case, j: int, label: str, drawn: Sequence[object]) -> list[int]:
    """The bands that a bar stands for: its own, or for the bar of all the others, every one that has no bar."""
    labels = case.layout.bandings[j].labels
    return [labels.index(label)] if label in labels else [band for band, name in enumerate(labels) if name not in drawn]


def level(case: Case, scored: Scored, view: View) -> Section:
    scored = scored.within(view.sample, dict(view.filters))
    title = "; ".join(crumb(case, j, bands) for j, bands in view.filters) or "The whole portfolio"
    totals, name, prior = scored.by_segment(view.by), case.name(view.by), case.layout.prior
    if totals.empty:
        return Section(title, ["No policy matches. Step back, or choose other rows."], basis=f"{SAMPLES[view.sample]}.")
    whole = estimates(largest(totals, 1), case.dispersion)
    row = whole.iloc[0]
    summary = (
        f"{counted(row['claims'], 'claim')} against {row['expected']:,.1f} expected: A/E "
        f"{with_interval(row, 'ae', '2')}, on {counted(row['rows'], 'row')} and {row['exposure']:,.0f} policy-years. "
        f"The model predicts {100 * row['price']:.2f} claims per 100 policy-years"
    )
    if prior is not None:
        summary += f", against a prior of {100 * prior:.2f}. P, the weight on the prior, is {row['prior_weight']:.3f}"
        summary += "" if np.isnan(row["spread"]) else f", and members' prices differ by {row['spread']:.1%}"
    blocks: list[Block] = [f"{summary}."]
    if view.across is None or view.across == view.by:
        blocks.append(
            one_way_chart(
                f"By {name}", name, estimates(largest(totals, MOST_BARS), case.dispersion), case.layout.models, prior
            )
        )
    else:
        blocks.append(_heat_map(case, scored, view.by, view.across))
    blocks.append(segment_table(f"By {name}", name, estimates(totals, case.dispersion)))
    if prior is not None:
        blocks.append(attention_chart("Where the model's attention goes here", mean_attention(case, whole)))
    return Section(title, blocks, basis=f"{SAMPLES[view.sample]}.")


def _heat_map(case: Case, scored: Scored, by: int, across: int) -> HeatMap:
    cells = estimates(scored.totals(by, across), case.dispersion)
    x, y = (sorted(cells.groupby(f"band_{j}")["exposure"].sum().nlargest(MOST_CELLS).index) for j in (by, across))
    cells["note"] = [
        f"A/E {with_interval(row, 'ae', '2')}, {counted(row['claims'], 'claim')}" for row in cells.to_dict("records")
    ]
    # A cell's colour would otherwise shout on a claim or two.
    cells["ae"] = cells["ae"].where(cells["expected"] >= 5)

    def grid(name: str) -> pd.DataFrame:
        return cells.pivot(index=f"band_{across}", columns=f"band_{by}", values=name).reindex(index=y, columns=x)

    x_labels, y_labels = (
        [case.layout.bandings[j].labels[band] for band in bands] for j, bands in ((by, x), (across, y))
    )
    title = "A/E in the largest segments (blank where under 5 claims are expected)"
    return HeatMap(
        title,
        x_labels,
        y_labels,
        case.name(by),
        case.name(across),
        grid("ae").to_numpy().tolist(),
        grid("note").fillna("").to_numpy().tolist(),
    )
