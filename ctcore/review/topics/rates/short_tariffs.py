"""Shows how long a tariff is, what each length costs in accuracy, and any two-way tables."""

import numpy as np
import pandas as pd

from ctcore.review import disclosure
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Series, Table
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.wording import counted, listed

MOST_NAMED = 8  # levels, beyond which the largest group of a two-way table is called the rest
REST = "The rest"
LEAST_KEPT = 0.8  # of the accuracy, for a length to be charted: shorter ones would flatten the rest
_KINDS = {0: "One table for each factor", 1: "With two-way tables"}


def _kept(length: "pd.Series") -> str:
    kept, margin = length["kept"], length["margin"]
    return f"{kept:.1%} (95% interval {kept - margin:.1%} to {kept + margin:.1%})"


def _measured_on(lengths: pd.DataFrame) -> str:
    return "On validation data" if lengths["on_claims"].all() else "If the fitted model is right,"


def _every_row(lengths: pd.DataFrame) -> float:
    return float(lengths.loc[lengths["is_every_row"] > 0, "rows"].iloc[0])


def _accuracy(lengths: pd.DataFrame, length: "pd.Series") -> str:
    if pd.isna(length["kept"]):
        return "The claims are too few to show that any length of tariff ranks risks better than having no tables."
    return f"{_measured_on(lengths)} it keeps {_kept(length)} of the accuracy that tables with every row add."


def _two_way_offer(lengths: pd.DataFrame) -> str:
    offered = lengths[(lengths["two_way"] > 0) & (lengths["within_noise"] > 0)]
    if offered.empty:
        return "No two-way table earns a place."
    best = offered.iloc[0]
    accuracy = "" if pd.isna(best["kept"]) else f", for {_kept(best)}"
    return f"Two-way tables would earn their place: with them it takes {counted(best['rows'], 'row')}{accuracy}."


def to_choose_from(lengths: pd.DataFrame) -> list[Block]:
    """Say which tariff is the shortest within noise, and chart the others beside it."""
    shortest = lengths[lengths["chosen"] > 0].iloc[0]
    finding = (
        f"A tariff of {counted(shortest['rows'], 'row')}, in place of {_every_row(lengths):,.0f}, is the shortest that "
        f"is within noise of the best short tariff. {_accuracy(lengths, shortest)} {_two_way_offer(lengths)}"
    )
    return [finding, *_chart(lengths, "Shortest within noise")]


def finding(tables: ProposalTables) -> str:
    """Say how long a proposal's tariff is, and what that costs. Only one that was shortened has anything to say."""
    if (lengths := tables.tariff_lengths) is None:
        return ""
    chosen, rows = lengths[lengths["chosen"] > 0].iloc[0], tables.summary["tariff_rows"]
    sentences = [f"The tariff has {counted(rows, 'row')}."]
    if not chosen["is_every_row"]:
        sentences = [f"The tariff has {counted(rows, 'row')}, in place of {_every_row(lengths):,.0f}."]
        sentences.append(_accuracy(lengths, chosen))
        if tables.summary["changed_since"] and pd.notna(chosen["kept"]):
            sentences.append(f"That was measured before the later changes, on {counted(chosen['rows'], 'row')}.")
        sentences += dropping_out(tables, 6)
    if (pairs := tables.rate_pairs) is not None:
        names = (pairs["first_factor"] + " x " + pairs["second_factor"]).unique()
        sentences.append(f"It has {counted(len(names), 'two-way table')}: {listed(names, 5)}.")
    elif not chosen["two_way"]:
        sentences.append(_two_way_offer(lengths))
    return " ".join(sentences)


def dropping_out(tables: ProposalTables, most: int) -> list[str]:
    """Name at most so many of the factors that no longer set a price, and any that now sets only the commission."""
    sentences = [f"{name} now sets only the commission." for name in tables.only_for_commission]
    if dropped := [name for name in tables.dropped_out if name not in tables.only_for_commission]:
        sentences.insert(0, f"{listed(dropped, most)} {'drops' if len(dropped) == 1 else 'drop'} out.")
    return sentences


def length_of(tables: ProposalTables) -> list[Block]:
    """Say how long a proposal's tariff is, and chart the other lengths beside it."""
    if tables.tariff_lengths is None:
        return []
    return [finding(tables), *_chart(tables.tariff_lengths, "Chosen")]


def _chart(lengths: pd.DataFrame, chosen_name: str) -> list[Block]:
    if lengths["kept"].isna().all():
        return []
    drawn = lengths[((lengths["kept"] >= LEAST_KEPT) | (lengths["chosen"] > 0)) & (lengths["rows"] > 0)]
    places, series = np.unique(drawn["rows"]), []
    for two_way, curve in drawn.groupby("two_way"):
        # The two kinds have different lengths, so each is drawn straight between its own.
        kept, margin = (
            np.interp(np.log(places), np.log(curve["rows"]), curve[name], np.nan, np.nan) for name in ("kept", "margin")
        )
        if two_way:
            series.append(Series(_KINDS[1], "gbm", "line", list(kept)))
        else:
            name = f"{_KINDS[0]}, 95% band"
            series.append(Series(name, "price", "line", list(kept), list(kept - margin), list(kept + margin)))
    chosen = lengths[lengths["chosen"] > 0].iloc[0]
    series.append(
        Series(chosen_name, "actual", "point", list(np.where(places == chosen["rows"], chosen["kept"], np.nan)))
    )
    table = lengths.assign(
        kind=lengths["two_way"].map(_KINDS).mask(lengths["is_every_row"] > 0, "Every row"),
        low=lengths["kept"] - lengths["margin"],
        high=lengths["kept"] + lengths["margin"],
        note=np.where(lengths["chosen"] > 0, chosen_name, ""),
    )
    columns: Columns = {"kind": ("Tariff", "text"), "rows": ("Rows", "count"), "kept": ("Accuracy", "percent")}
    columns |= {"low": ("95% from", "percent"), "high": ("95% to", "percent")}
    columns["note"] = ("Note", "text")
    title = "Rows against accuracy"
    chart = Chart(
        title,
        [float(place) for place in places],
        "Rows in the tariff",
        "Accuracy, against every row",
        "percent",
        series,
        reference=(1, "Every row"),
        x_style="count",
        log_from=1.0,
    )
    return [chart, Table.of(title, table, columns, detail=True)]


def group_name(results: Results, factor: str, members: pd.DataFrame) -> str:
    """Name a group of a factor's rows as a document may: the levels that few policies hold are only counted."""
    levels, is_small = members["level"], results.is_small_row(results.factor_columns[factor], members)
    return ", ".join([*levels[~is_small], *[disclosure.pooled_name(is_small.sum())] * bool(is_small.any())])


def two_way_tables(results: Results, tables: ProposalTables, factor: str | None = None) -> list[Block]:
    """Tabulate a proposal's two-way tables, or those of one factor."""
    if tables.rate_pairs is None or tables.rate_pair_groups is None:
        return []
    blocks: list[Block] = []
    for pair, cells in tables.rate_pairs.groupby("pair"):
        factors = [cells[side].iloc[0] for side in ("first_factor", "second_factor")]
        if factor is not None and factor not in factors:
            continue
        grid = cells.pivot(index="first_group", columns="second_group", values="relativity")
        groups = tables.rate_pair_groups[tables.rate_pair_groups["pair"] == pair]
        down, across = (_side(results, name, groups[groups["factor"] == name]) for name in factors)
        # The longer names go down the side, where there is room for them.
        if sum(map(len, across)) > sum(map(len, down)):
            grid, down, across, factors = grid.T, across, down, factors[::-1]
        rows = [[name, *values] for name, values in zip(down, grid.to_numpy().tolist(), strict=True)]
        rows.sort(key=lambda row: row[0] == REST)
        title = f"Two-way relativities: {factors[0]} down, and {factors[1]} across"
        blocks.append(Table(title, [(factors[0], "text"), *((name, "3") for name in across)], rows))
    return blocks


def _side(results: Results, factor: str, members: pd.DataFrame) -> list[str]:
    """Name the groups along one side of a two-way table."""
    by_group = members.groupby("group")
    rest = by_group.size().idxmax() if by_group.size().max() > MOST_NAMED else None
    return [REST if group == rest else group_name(results, factor, rows) for group, rows in by_group]
