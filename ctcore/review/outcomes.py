"""Whose price moves, and is any group treated worse?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ctcore.analysis.evidence import Evidence
from ctcore.analysis.impact import LEAST_SHARE
from ctcore.analysis.rivals import PREMIUM
from ctcore.analysis.segments import LEAST_EXPECTED
from ctcore.review import exhibits
from ctcore.review.exhibits import AE, MOST_BARS, one_way_chart
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.wording import capitalised, counted, shown, with_interval

RENEWING = "The latest policies, each against what it pays now. It assumes that the same policies renew."
STRONG_PROXY = 0.8  # area under the ROC curve
MOST_MOVING = 8  # segments each way


def movement(tables: Evidence, against: str) -> tuple[float, str]:
    """The share of exposure that moves by over 10%, and a sentence that says so."""
    tenth = tables["impact_shares"].set_index("move").loc[0.10]
    moved = tenth["up"] + tenth["down"]
    if not tenth.get("rebased", 1):
        return moved, (
            f"At renewal, {moved:.1%} of exposure moves by over 10%: {tenth['up']:.1%} up and {tenth['down']:.1%} down."
        )
    return moved, (
        f"Against {against}, {moved:.1%} of exposure moves by over 10% after rebasing: {tenth['up']:.1%} up and "
        f"{tenth['down']:.1%} down."
    )


def impact(results: Results) -> Section:
    baseline = results.layout.impact_baseline
    if "proposal" in results.evidence:
        return Section("Impact", dislocation(results, results.evidence, ""), basis=RENEWING)
    blocks = dislocation(results, results.evidence, baseline.phrase) if baseline else []
    return Section("Impact", blocks, basis=results.basis)


def impact_against(results: Results, tables: Evidence, against: str) -> Section:
    """A comparison of the user's own choosing, which gets no verdict."""
    return Section(
        "Impact", [movement(tables, against)[1], *dislocation(results, tables, against)], basis=results.basis
    )


def dislocation(results: Results, tables: Evidence, against: str) -> list[Block]:
    shares, histogram, movers = tables["impact_shares"], tables["impact_histogram"], tables["impact_movers"]
    response, segments = results.response, _moving_most(results, tables)
    if factors := [j for j in results.layout.in_role("factor") if f"band_{j}" in movers]:
        described = [
            "; ".join(results.label(j, row[f"band_{j}"]) for j in factors) for row in movers.to_dict("records")
        ]
        movers = movers.assign(factors=described)
    middle, share = histogram["middle"], histogram["share"]
    bars = [
        Series("Falls", "down", "bar", list(share.where(middle < -0.01))),
        Series("Within 2.5%", "flat", "bar", list(share.where(middle.abs() < 0.01))),
        Series("Rises", "up", "bar", list(share.where(middle > 0.01))),
    ]
    named = segments.assign(segment=[results.label(j, band) for j, band in segments[["column", "band"]].to_numpy()])
    change: Columns = {"change": ("Change", "change")}
    rebased, said = bool(shares.get("rebased", [1])[0]), []
    if rebased:
        said.append(f"These are changes in predicted {response.words.name}, at the same total as {against}.")
    if rebased and against != PREMIUM.phrase:
        said.append(f"Before rebasing, this model's total is {shares['level'].iloc[0]:+.1%} from it.")
    return [
        *filter(None, [" ".join(said)]),
        Chart(
            f"Change in {f'predicted {response.words.measure}' if rebased else 'price'} (the end bars hold all larger "
            "moves)",
            list(middle),
            "Change",
            "Share of exposure",
            "percent",
            bars,
            x_style="change",
        ),
        Table.of(
            "Share of exposure by size of move",
            shares,
            {"move": ("Moves by more than", "percent"), "up": ("Up", "percent"), "down": ("Down", "percent")},
        ),
        Table.of(
            "Segments that rise and fall most",
            named,
            {"segment": ("Segment", "text"), "share": ("Share of exposure", "percent"), **change},
        ),
        Table.of(
            "Largest movers",
            movers,
            {
                "row": ("Row", "count"),
                "factors": ("Rating factors", "text"),
                "old": (response.words.heading("Before"), response.words.rate_style),
                "new": (response.words.heading("After, rebased" if rebased else "After"), response.words.rate_style),
                **change,
            },
        ),
    ]


def _moving_most(results: Results, tables: Evidence) -> pd.DataFrame:
    """Of the rating factors, where there are any: moves by a column such as the premium only restate themselves."""
    segments = tables.get("impact_by_segment", tables["impact_segments"])
    if factors := results.layout.in_role("factor"):
        segments = segments[segments["column"].isin(factors)]
    ranked = segments.sort_values("change", ascending=False, kind="stable")
    return pd.concat([ranked[ranked["change"] > 0].head(MOST_MOVING), ranked[ranked["change"] < 0].tail(MOST_MOVING)])


def moves_by(results: Results, by_segment: pd.DataFrame, j: int) -> list[Block]:
    """For the screen alone."""
    name, table = results.name(j), by_segment[by_segment["column"] == j]
    labels = results.layout.bandings[j].labels
    table = table.assign(
        label=[labels[int(band)] for band in table["band"]],
        segment=[results.full_label(j, band) for band in table["band"]],
        up=table["up"] / table["share"],
        down=table["down"] / table["share"],
    )
    said = f"Segments of under {LEAST_SHARE:.1%} of exposure are left out."
    if len(table) > MOST_BARS:
        said = f"These are the {MOST_BARS} of {len(table):,} segments that move most. {said}"
        table = table.loc[table["change"].abs().nlargest(MOST_BARS).index]
    table = table.sort_values("band") if results.is_ordered(j) else table.sort_values("change", ascending=False)
    change = table["change"]
    bars = [
        Series("Rises", "up", "bar", list(change.where(change >= 0))),
        Series("Falls", "down", "bar", list(change.where(change < 0))),
    ]
    columns: Columns = {"segment": ("Segment", "text"), "share": ("Share of exposure", "percent")}
    columns |= {"change": ("Change", "change"), "up": ("Up over 10%", "percent"), "down": ("Down over 10%", "percent")}
    return [
        Chart(f"Change by {name}", list(table["label"]), name, "Change", "change", bars),
        Table.of("", table, columns),
        said,
    ]


def large_groups(results: Results, j: int) -> pd.DataFrame:
    """A gap is the plain ratio of the A/Es that are shown. The stored one is steadied, for the sake of its interval."""
    every = results.segments("groups", j)
    claims, expected = every["claims"], every["expected"]
    others = ((claims.sum() - claims) / (expected.sum() - expected)).where(lambda ae: ae > 0)
    gap = claims / expected / others - 1
    every = every.assign(
        gap=gap, gap_low=np.minimum(every["gap_low"], gap), gap_high=np.maximum(every["gap_high"], gap)
    )
    return every[every["policies"] >= results.thresholds.least_group]


def group_outcomes(results: Results) -> Section:
    if "groups" not in results.evidence:
        return Section("Group outcomes", [])
    audited, in_force = results.layout.in_role("audit"), results.layout.rivals_in("in force")[:1]
    blocks: list[Block] = ["\n\n".join(who_pays_more(results, j) for j in audited)]
    for j in audited:
        name, table = results.name(j), _with_rival_gap(results, j)
        columns: Columns = {
            "segment": (name, "text"),
            **exhibits.volume(results.response),
            **exhibits.price(results.response),
            **AE,
        }
        columns |= {"gap": ("Gap", "change"), "gap_low": ("Gap from", "change"), "gap_high": ("Gap to", "change")}
        if in_force:
            columns["rival_gap"] = (f"Gap under {in_force[0].phrase}", "change")
        bars, models = table.nlargest(MOST_BARS, "exposure").sort_index(), ["price", *(rival.id for rival in in_force)]
        chart = one_way_chart(results.response, f"Outcomes by {name}", name, bars, models)
        blocks += [replace(chart, ordered=results.is_ordered(j)), Table.of(f"Outcomes by {name}", table, columns)]
        if hidden := len(results.segments("groups", j)) - len(table):
            blocks.append(f"Not shown: {counted(hidden, 'group')} of under {results.thresholds.least_group} policies.")
        blocks += _proxies(results, j)
    blocks.append(
        "No model trained here sees these columns. A gap is a group's A/E relative to everyone else's: below zero, "
        "the group is charged more for its claims than others are. These figures are evidence to weigh, not a finding "
        "in law, and a check by tenure on a risk model is no test of the rules on renewal prices."
    )
    return Section("Group outcomes", blocks, basis=results.basis)


def who_pays_more(results: Results, j: int) -> str:
    """The group of a column that is most clearly overcharged, and whether the rival in force does the same."""
    table = _with_rival_gap(results, j)
    table = table[(table["expected"] >= LEAST_EXPECTED * results.claim_size) & table["gap"].notna()]
    if table.empty:
        return f"By {results.name(j)}, there are too few claims to say whether any group is overcharged."
    row = table.loc[table["gap_high"].idxmin()]
    label = results.label(j, row["band"])
    own = f"its A/E gap to everyone else is {with_interval(row, 'gap', 'change')}."
    is_clear = row["gap_high"] < 0
    if is_clear:
        said = f"{label} is overcharged, since it claims less for its price: {own}"
        if len(table) > 2:
            said += f" Of {len(table)} groups, one can stand out by chance."
    else:
        said = f"By {results.name(j)}, no group is clearly overcharged. The nearest is {label}, and {own}"
    for rival in results.layout.rivals_in("in force")[:1]:
        if (1 + row["gap_high"]) * row["rival_shift"] < 1:
            verb = "overcharges it too" if is_clear else "does overcharge it"
        else:
            verb = "is not shown to do so" if is_clear else "is not shown to overcharge it either"
        said += f" {capitalised(rival.phrase)} {verb} (a gap of {shown(row['rival_gap'], 'change')})."
    return said


def _with_rival_gap(results: Results, j: int) -> pd.DataFrame:
    """The claims are the same under the rival in force, so its gap differs only by the group's share of each total."""
    table, every = large_groups(results, j), results.segments("groups", j)
    for rival in results.layout.rivals_in("in force")[:1]:
        ours, theirs = (every[model] * every["exposure"] for model in ("price", rival.id))
        shift = (ours / (ours.sum() - ours)) / (theirs / (theirs.sum() - theirs))
        table = table.assign(rival_gap=(1 + table["gap"]) * shift[table.index] - 1, rival_shift=shift[table.index])
    return table


def _proxies(results: Results, j: int) -> list[Block]:
    table, name = results.evidence["proxies"].query(f"column == {j}"), results.name(j)
    if table.empty:
        return [f"Whether the factors stand in for {name} was not tested: there are too few rows, or no factors."]
    together, single = (
        table.loc[table["factor"] < 0, "auc"].iloc[0],
        table[table["factor"] >= 0].sort_values("auc", ascending=False),
    )
    strength = (
        "largely reveal" if together >= STRONG_PROXY else "partly reveal" if together >= 0.6 else "reveal little of"
    )
    rows = [
        ["All factors together", together],
        *([results.name(k), auc] for k, auc in single[["factor", "auc"]].to_numpy()),
    ]
    return [
        f"Together the factors {strength} {name}, scoring {together:.2f} where 0.5 is chance and 1 is certainty. The "
        f"strongest single proxy is {rows[1][0]} ({rows[1][1]:.2f}).",
        Table(
            f"How well the factors stand in for {name}",
            [("Factor", "text"), ("Area under the ROC curve", "2")],
            rows,
            detail=True,
        ),
    ]
