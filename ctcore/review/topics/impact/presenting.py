"""Shows whose price moves, and how far."""

import pandas as pd

from ctcore.analysis.rivals import GBM, Rival
from ctcore.responses.words import Words
from ctcore.review.exhibits import MOST_BARS
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.review.topics.impact.measuring import LEAST_SHARE
from ctcore.review.topics.impact.tables import ImpactTables
from ctcore.review.topics.rates.tables import ProposalTables

MOVERS = "Largest movers"
MOST_MOVING = 8  # segments each way
SEGMENT_MOVES: Columns = {
    "segment": ("Segment", "text"),
    "share": ("Share of exposure", "percent"),
    "change": ("Change", "change"),
}


def movement(tables: ImpactTables, against: str = "") -> str:
    """Say what share of exposure moves by over 10%. `against` names the old prices, unless the moves are at renewal."""
    tenth, moved = tables.over_a_tenth, tables.share_moved
    if not tables.is_rebased:
        opening = "At renewal"
        if isinstance(tables, ProposalTables) and not tables.summary["in_premium"]:
            opening = f"Against {tables.measured_from}"
        return (
            f"{opening}, {moved:.1%} of exposure moves by over 10%: {tenth['up']:.1%} up and {tenth['down']:.1%} down."
        )
    return (
        f"Against {against}, {moved:.1%} of exposure moves by over 10% after rebasing: {tenth['up']:.1%} up and "
        f"{tenth['down']:.1%} down."
    )


def renewal_baseline(results: Results) -> str:
    """Name the price that a proposal's move on each policy is from."""
    tables = results.tables(ProposalTables)
    return "what it pays now" if tables.summary["in_premium"] else f"its rate under {tables.measured_from}"


def renewal_caption(results: Results) -> str:
    """Say which policies a proposal's moves are measured on, and against what."""
    policies = "The latest policies" if results.layout.basis and results.portfolio.money.as_at else "All rows"
    return f"{policies}, each against {renewal_baseline(results)}. These figures assume that the same policies renew."


def impact(results: Results) -> Section:
    """Write the section on moves from the usual rival or, for a proposal, from the current prices."""
    if not (tables := results.find(ImpactTables)):
        return Section("Impact", [], caption=results.holdout_caption)
    if results.layout.is_proposal:
        return Section("Impact", dislocation(results, tables), caption=renewal_caption(results))
    return Section("Impact", dislocation(results, tables, results.layout.impact_baseline), caption=_caption(results))


def _caption(results: Results, against: Rival | None = None) -> str:
    if not results.layout.has_refit:
        return results.holdout_caption
    return "The refit's prices, on " + ("the rows that the GBM prices." if against == GBM else "all rows.")


def impact_against(results: Results, tables: ImpactTables, against: Rival) -> Section:
    """Write the section for a comparison of the user's own choosing, which gets no verdict."""
    blocks = [movement(tables, against.phrase), *dislocation(results, tables, against)]
    return Section("Impact", blocks, caption=_caption(results, against))


def dislocation(results: Results, tables: ImpactTables, against: Rival | None = None) -> list[Block]:
    """Chart and tabulate the moves. `against` is whose the old prices are, unless the moves are at renewal."""
    words, shares, segments = results.words, tables.impact_shares, _moving_most(results, tables)
    blocks: list[Block] = []
    if against and tables.is_rebased:
        note = f"These are changes in predicted {words.name}, at the same total as {against.phrase}."
        if not against.rebased:
            note += f" Before rebasing, this model's total is {shares['level'].iloc[0]:+.1%} from it."
        blocks.append(note)
    named = segments.assign(segment=[results.label(j, band) for j, band in segments[["column", "band"]].to_numpy()])
    by_size: Columns = {"move": ("Moves by more than", "percent"), "up": ("Up", "percent"), "down": ("Down", "percent")}
    return [
        *blocks,
        histogram(words, tables),
        Table.of("Share of exposure by size of move", shares, by_size),
        Table.of("Segments that rise and fall most", named, SEGMENT_MOVES),
    ]


def histogram(words: Words, tables: ImpactTables) -> Chart:
    """Chart the share of exposure by size of move."""
    middle, share = tables.impact_histogram["middle"], tables.impact_histogram["share"]
    bars = [
        Series("Falls", "down", "bar", list(share.where(middle < -0.01))),
        Series("Within 2.5%", "flat", "bar", list(share.where(middle.abs() < 0.01))),
        Series("Rises", "up", "bar", list(share.where(middle > 0.01))),
    ]
    what = f"predicted {words.measure}" if tables.is_rebased else "price"
    title = f"Change in {what} (the end bars hold all larger moves)"
    return Chart(title, list(middle), "Change", "Share of exposure", "percent", bars, x_style="change")


def movers(results: Results, tables: ImpactTables, against: Rival | None = None) -> Table:
    """Tabulate the rows that move most, with one of any that are alike. Each is a person, so no document has it."""
    words, rows = results.words, tables.impact_movers
    if factors := [j for j in results.layout.in_role("factor") if f"band_{j}" in rows]:
        described = ["; ".join(results.label(j, row[f"band_{j}"]) for j in factors) for row in rows.to_dict("records")]
        rows = rows.assign(factors=described).drop_duplicates(["factors", "change"])
    before = "Before, scaled to this model's level" if against and against.rebased else "Before"
    columns: Columns = {
        "row": ("Row", "count"),
        "old": words.rate_column(before),
        "new": words.rate_column("After, rebased" if tables.is_rebased else "After"),
        "change": ("Change", "change"),
        "factors": ("Rating factors", "text"),
    }
    return Table.of(MOVERS, rows, columns)


def _moving_most(results: Results, tables: ImpactTables) -> pd.DataFrame:
    """Pick from the rating factors, if there are any: moves by a column such as the premium only restate themselves."""
    segments = tables.impact_segments if tables.impact_by_segment is None else tables.impact_by_segment
    columns = results.layout.in_role("factor") or [j for j in results.layout.segments if results.is_printed(j)]
    segments = segments[segments["column"].isin(columns)]
    ranked = segments.sort_values("change", ascending=False, kind="stable")
    return pd.concat([ranked[ranked["change"] > 0].head(MOST_MOVING), ranked[ranked["change"] < 0].tail(MOST_MOVING)])


def moves_by(results: Results, by_segment: pd.DataFrame, j: int) -> list[Block]:
    """Chart and tabulate the moves by one column. It names every level, so it is for the screen alone."""
    name, table = results.name(j), by_segment[by_segment["column"] == j]
    labels = results.layout.bandings[j].labels
    table = table.assign(
        label=[labels[int(band)] for band in table["band"]],
        segment=[results.full_label(j, band) for band in table["band"]],
        up=table["up"] / table["share"],
        down=table["down"] / table["share"],
    )
    note = f"Segments of under {LEAST_SHARE:.1%} of exposure are left out."
    if len(table) > MOST_BARS:
        note = f"These are the {MOST_BARS} of {len(table):,} segments that move most. {note}"
        table = table.loc[table["change"].abs().nlargest(MOST_BARS).index]
    table = table.sort_values("band") if results.is_ordered(j) else table.sort_values("change", ascending=False)
    change = table["change"]
    bars = [
        Series("Rises", "up", "bar", list(change.where(change >= 0))),
        Series("Falls", "down", "bar", list(change.where(change < 0))),
    ]
    columns: Columns = {**SEGMENT_MOVES, "up": ("Up over 10%", "percent"), "down": ("Down over 10%", "percent")}
    return [
        Chart(f"Change by {name}", list(table["label"]), name, "Change", "change", bars),
        Table.of("", table, columns),
        note,
    ]
