"""Shows one level of the drill-down: the same view on screen and, once pinned, in the documents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from ctcore.analysis.layout import Sample
from ctcore.analysis.scored import Scored
from ctcore.analysis.segments import LEAST_EXPECTED
from ctcore.portfolio.summary import LEAST_POLICIES
from ctcore.review.exhibits import MOST_BARS, one_way_chart, segment_table
from ctcore.review.paper import Pin, View
from ctcore.review.results import Results
from ctcore.review.sections import Block, HeatMap, Section
from ctcore.review.topics.credibility.presenting import attention_chart, mean_attention
from ctcore.wording import counted, listed, with_interval

MOST_CELLS = 14
SAMPLES: dict[Sample, str] = {
    "holdout": "Holdout data",
    "learning": "Learning data, which flatters the model",
    "all": "Learning and holdout data together",
}
_TESTED_FIT = "The prices are the tested fit's."
_REFIT = "The prices are the refit's, which learned from these rows and is what ships."


def crumb(results: Results, j: int, bands: list[int]) -> str:
    """Name one filter of a view."""
    return f"{results.name(j)}: {listed(results.layout.bandings[j].labels[band] for band in bands)}"


def bands_behind(results: Results, j: int, drawn: Sequence[int], place: int) -> list[int]:
    """Return the bands that a place on a chart stands for: its own or, for the pooled bar, all that have no bar."""
    if drawn[place] >= 0:
        return [drawn[place]]
    return [band for band in range(len(results.layout.bandings[j].labels)) if band not in drawn]


def level(results: Results, scored: Scored, view: View) -> Section:
    """Write the section for one view: a sentence on its rows, and then their breakdown."""
    scored = scored.within(view.sample, dict(view.filters))
    results, caption = replace(results, layout=results.layout.on_rows(view.sample)), f"{SAMPLES[view.sample]}."
    if results.layout.has_refit:
        caption += f" {results.words.reworded(_REFIT if view.sample == 'all' else _TESTED_FIT)}"
    title = "; ".join(crumb(results, j, bands) for j, bands in view.filters) or "The whole portfolio"
    (totals, together), name, prior = scored.with_whole(view.by), results.name(view.by), results.layout.flat_prior
    if totals.empty:
        return Section(title, ["No policy matches. Step back, or choose other rows."], caption=caption)
    whole, words = results.estimates(together), results.words
    blocks: list[Block] = [_summary(results, whole.iloc[0])]
    small = totals["band"].isin(scored.small_bands(view.by))
    if view.across is None or view.across == view.by:
        bars = results.pooled_estimates(totals, small, MOST_BARS)
        chart = one_way_chart(words, f"By {name}", name, bars, scored.models, prior)
        blocks.append(replace(chart, ordered=results.is_ordered(view.by), bands=list(map(int, bars["band"]))))
    else:
        blocks.append(_heat_map(results, scored, view.by, view.across))
    blocks.append(segment_table(results.words, f"By {name}", name, results.pooled_estimates(totals, small)))
    if results.layout.factors:
        blocks.append(attention_chart("Where the model's attention goes here", mean_attention(results, whole)))
    return Section(title, blocks, caption=caption)


def _summary(results: Results, row: "pd.Series") -> str:
    words, prior = results.words, results.layout.flat_prior
    rows = "" if words.rate_unit.is_offer else f"{counted(row['rows'], 'row')} and "
    summary = (
        f"{words.claims(row['claims'])} against {words.total(row['expected'])} expected: A/E "
        f"{with_interval(row, 'ae', '2')}, on {rows}{words.exposure(row['exposure'])}. "
        f"The model predicts {words.rate(row['price'])}"
    )
    if "price_low" in row:
        of = "the fitted model's 95% interval is" if results.layout.is_proposal else "95% interval"
        summary += f" ({of} {words.figure(row['price_low'])} to {words.figure(row['price_high'])})"
    if results.layout.tariff:
        summary += f", against {words.figure(row[results.layout.tariff])} in the current tariff"
    if prior is not None:
        summary += f", against a prior of {words.figure(prior)}"
    if "prior_weight" in row:
        summary += f". P, the weight on the prior, is {row['prior_weight']:.3f}"
    if row.get("spread", 0) > 1e-9:
        summary += f", and the networks' prices differ by {row['spread']:.1%}"
    return f"{summary}."


@dataclass(frozen=True)
class PinnedView:
    """A pinned level of the drill-down, as documents may print it."""

    place: str  # which segment it is
    comment: str  # with its author
    section: Section


def pinned_view(whole: Results, results: Results, scored: Scored, pin: Pin) -> PinnedView:
    """Write a pinned level without the values that only the screen may show.

    `results` and `scored` are of the part that was pinned. What may be printed goes by the `whole` review.
    """
    view, comment = pin.view, f"{pin.author}: {pin.comment}"
    section = level(results, scored, view)
    place, blocks = f"{section.title} ({results.words.name})" if view.part else section.title, section.blocks
    if any(not whole.is_printed(j) or whole.small_bands(j) & set(bands) for j, bands in view.filters):
        place = listed(dict.fromkeys(whole.label(j, band) for j, bands in view.filters for band in bands), 6)
    if unprinted := [whole.name(j) for j in (view.by, view.across) if j is not None and not whole.is_printed(j)]:
        note = f"The breakdown is on the Drill-down page alone, because {unprinted[0]} is neither modelled nor audited."
        blocks = [blocks[0], note]
    return PinnedView(place, comment, replace(section, title=f"Pinned: {place}", blocks=[comment, *blocks]))


def _heat_map(results: Results, scored: Scored, by: int, across: int) -> Block:
    cells = results.estimates(scored.totals(by, across))
    for j in (by, across):
        cells = cells[~cells[f"band_{j}"].isin(scored.small_bands(j))]
    if cells.empty:
        return f"No level here is held by {LEAST_POLICIES} policies, so the two columns are not crossed."
    x, y = (sorted(cells.groupby(f"band_{j}")["exposure"].sum().nlargest(MOST_CELLS).index) for j in (by, across))
    cells["note"] = [
        f"A/E {with_interval(row, 'ae', '2')}, {results.words.claims(row['claims'])}"
        for row in cells.to_dict("records")
    ]
    # A cell's colour would otherwise shout on a claim or two.
    cells["ae"] = cells["ae"].where(cells["expected"] >= LEAST_EXPECTED * results.claim_size)

    def grid(name: str) -> pd.DataFrame:
        return cells.pivot(index=f"band_{across}", columns=f"band_{by}", values=name).reindex(index=y, columns=x)

    x_labels, y_labels = (
        [results.layout.bandings[j].labels[band] for band in bands] for j, bands in ((by, x), (across, y))
    )
    title = f"A/E in the largest segments (blank where too few {results.words.events} are expected)"
    return HeatMap(
        title,
        x_labels,
        y_labels,
        results.name(by),
        results.name(across),
        grid("ae").to_numpy().tolist(),
        grid("note").fillna("").to_numpy().tolist(),
        list(map(int, x)),
        list(map(int, y)),
    )
