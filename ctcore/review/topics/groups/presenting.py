"""Shows outcomes by audit-only group, and how far the factors stand in for each."""

import numpy as np
import pandas as pd

from ctcore.analysis.segments import LEAST_EXPECTED
from ctcore.review import exhibits
from ctcore.review.exhibits import AE, MOST_BARS, one_way_chart
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.review.topics.groups.tables import GroupTables
from ctcore.wording import capitalised, counted, shown, with_interval

PARTIAL_PROXY, STRONG_PROXY = 0.6, 0.8  # areas under the ROC curve


def every_group(results: Results, j: int) -> pd.DataFrame:
    """Return the estimates for each group of an audit-only column, however small."""
    totals = results.tables(GroupTables).groups
    return results.estimates(totals[totals["column"] == j])


def large_groups(results: Results, j: int) -> pd.DataFrame:
    """Return the groups that are large enough to show.

    Each gap is the plain ratio of the A/Es that are shown. The stored one is steadied, for the sake of its interval.
    """
    every = every_group(results, j)
    claims, expected = every["claims"], every["expected"]
    others = ((claims.sum() - claims) / (expected.sum() - expected)).where(lambda ae: ae > 0)
    gap = claims / expected / others - 1
    every = every.assign(
        gap=gap, gap_low=np.minimum(every["gap_low"], gap), gap_high=np.maximum(every["gap_high"], gap)
    )
    return every[every["policies"] >= results.thresholds.least_group]


def group_outcomes(results: Results) -> Section:
    """Write the section on outcomes by each audit-only column."""
    if not results.has(GroupTables):
        return Section("Group outcomes", [])
    audited, in_force = results.layout.in_role("audit"), results.layout.in_force
    models = ["price", in_force.id] if in_force else ["price"]
    blocks: list[Block] = ["\n\n".join(who_pays_more(results, j) for j in audited)]
    for j in audited:
        name, table = results.name(j), _with_rival_gap(results, j)
        columns: Columns = {
            "segment": (name, "text"),
            **exhibits.volume(results.words),
            **exhibits.price(results.words),
            **AE,
        }
        columns |= {"gap": ("Gap", "change"), "gap_low": ("Gap from", "change"), "gap_high": ("Gap to", "change")}
        if in_force:
            columns["rival_gap"] = (f"Gap under {in_force.phrase}", "change")
        bars = table.nlargest(MOST_BARS, "exposure").sort_index()
        chart = one_way_chart(results.words, f"Outcomes by {name}", name, bars, models, ordered=results.is_ordered(j))
        blocks += [chart, Table.of(f"Outcomes by {name}", table, columns)]
        if hidden := len(every_group(results, j)) - len(table):
            blocks.append(f"Not shown: {counted(hidden, 'group')} of under {results.thresholds.least_group} policies.")
        blocks += _proxies(results, j)
    blocks.append(
        "No model trained here sees these columns. A gap is a group's A/E relative to everyone else's: below zero, "
        "the group is charged more for its claims than others are. These figures are evidence to weigh, not a finding "
        "in law, and a check by tenure on a risk model is no test of the rules on renewal prices."
    )
    return Section("Group outcomes", blocks, caption=results.holdout_caption)


def who_pays_more(results: Results, j: int) -> str:
    """Name the group that is most clearly overcharged, and say whether the rival in force does the same."""
    table = _with_rival_gap(results, j)
    table = table[(table["expected"] >= LEAST_EXPECTED * results.claim_size) & table["gap"].notna()]
    if table.empty:
        return f"By {results.name(j)}, there are too few claims to say whether any group is overcharged."
    row = table.loc[table["gap_high"].idxmin()]
    label = results.label(j, row["band"])
    gap = f"its A/E gap to everyone else is {with_interval(row, 'gap', 'change')}."
    is_clear = row["gap_high"] < 0
    if is_clear:
        finding = f"{label} is overcharged, since it claims less for its price: {gap}"
        if len(table) > 2:
            finding += f" Of {len(table)} groups, one can stand out by chance."
    else:
        finding = f"By {results.name(j)}, no group is clearly overcharged. The nearest is {label}, and {gap}"
    if rival := results.layout.in_force:
        if (1 + row["gap_high"]) * row["rival_shift"] < 1:
            verb = "overcharges it too" if is_clear else "does overcharge it"
        else:
            verb = "is not shown to do so" if is_clear else "is not shown to overcharge it either"
        finding += f" {capitalised(rival.phrase)} {verb} (a gap of {shown(row['rival_gap'], 'change')})."
    return finding


def _with_rival_gap(results: Results, j: int) -> pd.DataFrame:
    """Add each group's gap under the rival in force. The claims are the same, so only its share of prices differs."""
    table, every = large_groups(results, j), every_group(results, j)
    if rival := results.layout.in_force:
        ours, theirs = (every[model] * every["exposure"] for model in ("price", rival.id))
        shift = (ours / (ours.sum() - ours)) / (theirs / (theirs.sum() - theirs))
        table = table.assign(rival_gap=(1 + table["gap"]) * shift[table.index] - 1, rival_shift=shift[table.index])
    return table


def _proxies(results: Results, j: int) -> list[Block]:
    table, name = results.tables(GroupTables).proxies.query(f"column == {j}"), results.name(j)
    if table.empty:
        return [f"Whether the factors stand in for {name} was not tested: there are too few rows, or no factors."]
    together = table.loc[table["factor"] < 0, "auc"].iloc[0]
    single = table[table["factor"] >= 0].sort_values("auc", ascending=False)
    strength = "reveal little of"
    if together >= PARTIAL_PROXY:
        strength = "largely reveal" if together >= STRONG_PROXY else "partly reveal"
    rows = [["All factors together", together]]
    rows += [[results.name(k), auc] for k, auc in single[["factor", "auc"]].to_numpy()]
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
