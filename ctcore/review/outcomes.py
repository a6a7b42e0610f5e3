"""Whose price moves, and is any group treated worse?"""

import pandas as pd

from ctcore.analysis.evidence import Evidence
from ctcore.analysis.rivals import PREMIUM
from ctcore.review import exhibits
from ctcore.review.exhibits import AE, MOST_BARS, one_way_chart
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.wording import counted

RENEWING = "The latest policies, each against what it pays now. It assumes that the same policies renew."
STRONG_PROXY = 0.8  # area under the ROC curve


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
    shares, histogram, segments = tables["impact_shares"], tables["impact_histogram"], tables["impact_segments"]
    response = results.response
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
        said.append(f"These are changes in predicted {response.name}, at the same total as {against}.")
    if rebased and against != PREMIUM.phrase:
        said.append(f"Before rebasing, this model's total is {shares['level'].iloc[0]:+.1%} from it.")
    return [
        *filter(None, [" ".join(said)]),
        Chart(
            f"Change in {f'predicted {response.measure}' if rebased else 'price'} (the end bars hold all larger moves)",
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
            tables["impact_movers"],
            {
                "row": ("Row", "count"),
                "old": (response.heading("Before"), response.rate_style),
                "new": (response.heading("After, rebased" if rebased else "After"), response.rate_style),
                **change,
            },
        ),
    ]


def large_groups(results: Results, j: int) -> pd.DataFrame:
    every = results.segments("groups", j)
    return every[every["policies"] >= results.thresholds.least_group]


def group_outcomes(results: Results) -> Section:
    if "groups" not in results.evidence:
        return Section("Group outcomes", [])
    blocks: list[Block] = [
        "No model trained here sees these columns. A gap is a group's A/E relative to everyone else's: above zero, "
        "the group claims more than it is charged for. These figures are evidence to weigh, not a finding in law, "
        "and a check by tenure on a risk model is no test of the rules on renewal prices."
    ]
    for j in results.layout.in_role("audit"):
        name, table = results.name(j), large_groups(results, j)
        columns: Columns = {
            "segment": (name, "text"),
            **exhibits.volume(results.response),
            **exhibits.price(results.response),
            **AE,
        }
        columns |= {"gap": ("Gap", "change"), "gap_low": ("Gap from", "change"), "gap_high": ("Gap to", "change")}
        blocks += [
            one_way_chart(
                results.response,
                f"Outcomes by {name}",
                name,
                table.nlargest(MOST_BARS, "exposure").sort_index(),
                ["price"],
            ),
            Table.of(f"Outcomes by {name}", table, columns),
        ]
        if hidden := len(results.segments("groups", j)) - len(table):
            blocks.append(f"Not shown: {counted(hidden, 'group')} of under {results.thresholds.least_group} policies.")
        blocks += _proxies(results, j)
    return Section("Group outcomes", blocks, basis=results.basis)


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
