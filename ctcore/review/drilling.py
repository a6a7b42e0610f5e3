"""One level of the drill-down: the same view on screen and, once pinned, in the pack."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ctcore.analysis.scored import Sample, Scored
from ctcore.portfolio.summary import LEAST_POLICIES
from ctcore.review.credibility import attention_chart, mean_attention
from ctcore.review.exhibits import MOST_BARS, one_way_chart, segment_table
from ctcore.review.paper import View
from ctcore.review.results import Results
from ctcore.review.sections import Block, HeatMap, Section
from ctcore.wording import counted, listed, with_interval

MOST_CELLS = 14
SAMPLES: dict[Sample, str] = {
    "holdout": "Holdout data",
    "learning": "Learning data, which flatters the model",
    "all": "Learning and holdout data together",
}


def crumb(results: Results, j: int, bands: list[int]) -> str:
    return f"{results.name(j)}: {listed(results.layout.bandings[j].labels[band] for band in bands)}"


def bands_behind(results: Results, j: int, label: str, drawn: Sequence[object]) -> list[int]:
    """The bands that a bar stands for: its own, or for the bar of all the others, every one that has no bar."""
    labels = results.layout.bandings[j].labels
    return [labels.index(label)] if label in labels else [band for band, name in enumerate(labels) if name not in drawn]


def level(results: Results, scored: Scored, view: View) -> Section:
    scored = scored.within(view.sample, dict(view.filters))
    title = "; ".join(crumb(results, j, bands) for j, bands in view.filters) or "The whole portfolio"
    (totals, together), name, prior = scored.with_whole(view.by), results.name(view.by), results.layout.flat_prior
    if totals.empty:
        return Section(title, ["No policy matches. Step back, or choose other rows."], basis=f"{SAMPLES[view.sample]}.")
    whole, response = results.estimates(together), results.response
    row = whole.iloc[0]
    summary = (
        f"{response.words.claims(row['claims'])} against {response.words.total(row['expected'])} expected: A/E "
        f"{with_interval(row, 'ae', '2')}, on {counted(row['rows'], 'row')} and "
        f"{response.words.exposure(row['exposure'])}. "
        f"The model predicts {response.words.rate(row['price'])}"
    )
    if "price_low" in row:
        of = "95% interval" if results.layout.estimate == "price" else "the fitted model's 95% interval is"
        summary += f" ({of} {response.words.figure(row['price_low'])} to {response.words.figure(row['price_high'])})"
    if results.layout.tariff:
        summary += f", against {response.words.figure(row[results.layout.tariff])} in the current tariff"
    if prior is not None:
        summary += f", against a prior of {response.words.figure(prior)}"
    if "prior_weight" in row:
        summary += f". P, the weight on the prior, is {row['prior_weight']:.3f}"
    if row.get("spread", 0) > 1e-9:
        summary += f", and members' prices differ by {row['spread']:.1%}"
    blocks: list[Block] = [f"{summary}."]
    small = totals["band"].isin(_small_bands(scored, view.by))
    if view.across is None or view.across == view.by:
        bars = results.pooled_estimates(totals, small, MOST_BARS)
        chart = one_way_chart(response, f"By {name}", name, bars, scored.models, prior)
        blocks.append(replace(chart, ordered=results.is_ordered(view.by)))
    else:
        blocks.append(_heat_map(results, scored, view.by, view.across))
    blocks.append(segment_table(results.response, f"By {name}", name, results.pooled_estimates(totals, small)))
    if results.layout.factors:
        blocks.append(attention_chart("Where the model's attention goes here", mean_attention(results, whole)))
    return Section(title, blocks, basis=f"{SAMPLES[view.sample]}.")


def for_documents(results: Results, view: View, pinned: Section) -> Section:
    """A pinned level, without the values that only the screen may show. Its comment and summary come first."""
    if any(not results.is_printed(j) or results.small_bands(j) & set(bands) for j, bands in view.filters):
        labels = dict.fromkeys(results.label(j, band) for j, bands in view.filters for band in bands)
        pinned = replace(pinned, title=f"Pinned: {listed(labels, 6)}")
    if unprinted := [results.name(j) for j in (view.by, view.across) if j is not None and not results.is_printed(j)]:
        note = f"The breakdown is on the Drill-down page alone, because {unprinted[0]} is neither modelled nor audited."
        pinned = replace(pinned, blocks=[*pinned.blocks[:2], note])
    return pinned


def _small_bands(scored: Scored, j: int) -> list[int]:
    if scored.layout.bandings[j].kind != "levels":
        return []
    policies = scored.policies(j)
    return list(policies.index[policies < LEAST_POLICIES])


def _heat_map(results: Results, scored: Scored, by: int, across: int) -> Block:
    cells = results.estimates(scored.totals(by, across))
    for j in (by, across):
        cells = cells[~cells[f"band_{j}"].isin(_small_bands(scored, j))]
    if cells.empty:
        return f"No level here is held by {LEAST_POLICIES} policies, so the two columns are not crossed."
    x, y = (sorted(cells.groupby(f"band_{j}")["exposure"].sum().nlargest(MOST_CELLS).index) for j in (by, across))
    cells["note"] = [
        f"A/E {with_interval(row, 'ae', '2')}, {results.words.claims(row['claims'])}"
        for row in cells.to_dict("records")
    ]
    # A cell's colour would otherwise shout on a claim or two.
    cells["ae"] = cells["ae"].where(cells["expected"] >= 5 * results.claim_size)

    def grid(name: str) -> pd.DataFrame:
        return cells.pivot(index=f"band_{across}", columns=f"band_{by}", values=name).reindex(index=y, columns=x)

    x_labels, y_labels = (
        [results.layout.bandings[j].labels[band] for band in bands] for j, bands in ((by, x), (across, y))
    )
    title = "A/E in the largest segments (blank where too few claims are expected)"
    return HeatMap(
        title,
        x_labels,
        y_labels,
        results.name(by),
        results.name(across),
        grid("ae").to_numpy().tolist(),
        grid("note").fillna("").to_numpy().tolist(),
    )
