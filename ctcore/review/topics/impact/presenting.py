"""Whose price moves, and is any group treated worse?"""

import pandas as pd

from ctcore.analysis.evidence import Evidence
from ctcore.analysis.rivals import PREMIUM
from ctcore.review.exhibits import MOST_BARS
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.review.topics.impact.measuring import LEAST_SHARE

RENEWING = "The latest policies, each against what it pays now. It assumes that the same policies renew."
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
