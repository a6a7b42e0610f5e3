"""Shows the cap, and the loadings by which what it takes out comes back."""

from itertools import pairwise

import numpy as np

from ctcore.indication.basis import Basis, ExcessTable
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.tables import LargeLossTables, RestatingTables
from ctcore.wording import Style, counted, in_full

LEAST_SHOWN = 0.005  # by which a segment's loading differs from its peril's


def large_loss_finding(results: Results) -> str:
    """Say how many claims exceed the cap, what loading that makes, and how uncertain it is."""
    indication, words = Indication(results), results.words
    basis, claims, largest = indication.basis, indication.claims, results.tables(LargeLossTables).largest_claims
    verb = "returns" if basis.sources["loading"] == "estimated" else "is replaced by the preparer's figure, and returns"
    if basis.sees_each_claim:
        above = f"{counted(claims['above'], 'claim')} of {claims['count']:,.0f}"
        finding = f"{above} exceed{'s' if claims['above'] == 1 else ''} the large-loss cap of {_cap(results, basis)}."
    else:
        finding = _how_totals_are_capped(results, basis)
    finding += f" The excess {verb} as a loading of {claims['excess'] / claims['capped']:.1%}."
    if len(largest) and not basis.hides_large_claims:
        entry, top = "claim" if basis.has_counts else "cost on one row", largest.iloc[0]
        finding += f" The largest {entry}, {words.total(top['incurred'])}, is {top['share']:.1%} of all cost."
    if doubt := large_loss_doubt(basis):
        finding += f" Large losses leave the level of cost in doubt by about {doubt:.0%}."
    if claims["without_cover"]:
        finding += (
            f" Apart from that, {words.total(claims['without_cover'])} was claimed on policies without that "
            f"cover, and adds {claims['uncovered'] / claims['capped']:.1%}."
        )
    return finding


def _cap(results: Results, basis: Basis) -> str:
    """Write the cap, with the date of its money if it is taken back to each loss with inflation."""
    cap = results.words.total(basis.cap)
    if basis.as_at and any(peril.timing and peril.timing.cap_trend for peril in basis.perils):
        return f"{cap} (in the money of {basis.as_at:%B} {basis.as_at.year + 1})"
    return cap


def _how_totals_are_capped(results: Results, basis: Basis) -> str:
    cap = _cap(results, basis)
    if basis.has_counts:
        return f"Some rows give only the total of many claims, which is capped at {cap} for each of them."
    return f"With no claim counts, a row's cost is capped at {cap}, or more in step with the size of a large row."


def large_loss_doubt(basis: Basis) -> float:
    """Return the uncertainty that large losses leave, as a share of cost.

    Where the basis has dates but no outlook, it cannot be told from the other causes.
    """
    if basis.outlook:
        return float(np.expm1(basis.outlook.reach_of("large_losses")))
    return 0.0 if basis.as_at else float(np.expm1(basis.doubt.above))


def _by_segment(results: Results, basis: Basis) -> Table:
    rows, places = [], results.factor_columns
    for peril in basis.perils:
        for table in peril.excess_tables:
            small = set(table.levels)
            if table.factor in places:
                small = results.small_levels(places[table.factor], table.levels)
            for name, relativity in zip(_row_names(table), table.relativities, strict=False):
                if peril.excess * abs(relativity - 1) > LEAST_SHOWN and name not in small:
                    rows.append([peril.name, f"{table.factor}: {name}", peril.excess * relativity, peril.excess])
    columns: list[tuple[str, Style]] = [("Peril", "text"), ("Segment", "text"), ("Its loading", "percent")]
    return Table("Where the large-loss loading differs", [*columns, ("The peril's", "percent")], rows)


def _row_names(table: ExcessTable) -> list[str]:
    if table.levels:
        return table.levels
    cuts = list(map(in_full, table.cuts))
    return [f"under {cuts[0]}", *(f"{low} to under {high}" for low, high in pairwise(cuts)), f"{cuts[-1]} or more"]


def large_losses(results: Results) -> Section:
    """Write the section on the cap, the loadings and the largest claims."""
    if not results.has(RestatingTables):
        return Section("Large losses", [])
    basis, words = Indication(results).basis, results.words
    names = np.array([peril.name for peril in basis.perils], dtype=object)
    perils = results.tables(RestatingTables).restating.groupby("peril").sum()
    perils["name"] = names[perils.index]
    for share in ("excess", "credits", "uncovered", "loading"):
        perils[share] = [getattr(basis.perils[k], share) for k in perils.index]
    columns: Columns = {"name": ("Peril", "text"), "count": ("Claims", "count"), "nil": ("Nil", "count")}
    columns |= {"incurred": (words.heading("Incurred"), "count"), "above": ("Above the cap", "count")}
    columns |= {
        "excess": ("Large-loss loading", "change"),
        "credits": ("Recoveries and other", "change"),
        **({"uncovered": ("Claims without cover", "change")} if perils["uncovered"].any() else {}),
        "loading": ("In all", "3"),
    }
    if not basis.has_counts:
        columns = {name: column for name, column in columns.items() if name not in ("count", "nil", "above")}
    suggested = f"The suggestion was {words.total(basis.suggested_cap)}:"
    if basis.cap == basis.suggested_cap:
        suggested = "It is the one suggested:"
    method = (
        f"Each claim counts in severity for at most {_cap(results, basis)}. {suggested} a round sum that "
        "few claims exceed. Nil claims and recoveries count as claims of no amount, in frequency and in severity "
        "alike. What the cap and they leave out returns in each peril's loading."
    )
    if not basis.sees_each_claim:
        method = f"{_how_totals_are_capped(results, basis)} What the cap leaves out returns in each peril's loading."
    blocks: list[Block] = [
        method,
        Table.of("The loading for each peril", perils, columns),
        _by_segment(results, basis),
    ]
    if len(curve := results.tables(LargeLossTables).mean_excess) > 2:
        blocks.append(
            Chart(
                "Mean excess over each threshold: the steeper it rises, the heavier the tail",
                list(curve["threshold"]),
                words.heading("Threshold"),
                words.heading("Mean excess"),
                "count",
                [Series("Mean excess", "price", "line", list(curve["mean_excess"]))],
                x_style="count",
            )
        )
    largest = results.tables(LargeLossTables).largest_claims
    largest = largest.assign(name=names[largest["peril"]], year=[str(year or "n/a") for year in largest["year"]])
    columns = {"row": ("Row of the policy file", "count"), "name": ("Peril", "text"), "year": ("Year of loss", "text")}
    columns |= {"incurred": (words.heading("Incurred"), "count"), "share": ("Share of all cost", "percent")}
    title = "The largest claims" if basis.sees_each_claim else "The largest costs on rows that hold few claims"
    return Section(
        "Large losses", [*blocks, Table.of(title, largest, columns, screen_only=["row"])], caption="All rows."
    )
