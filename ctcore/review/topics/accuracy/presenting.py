"""Shows actual against expected claims, and the segments where a committee should look."""

from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis.segments import FEW_CLAIMS, distinct, merged, sides_of
from ctcore.families import BINOMIAL
from ctcore.review import exhibits
from ctcore.review.exhibits import MOST_BARS, one_way_chart, segment_table
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.review.topics.accuracy import level
from ctcore.review.topics.accuracy.tables import CalibrationTables, SearchTables, TailTables
from ctcore.wording import in_full


def accuracy(results: Results) -> Section:
    """Write the section on calibration: actual against expected, in bands of price."""
    bands = results.estimates(exhibits.without_slivers(results.tables(CalibrationTables).calibration))
    measure = results.words.measure
    bands["segment"] = [str(place + 1) for place in range(len(bands))]
    scatter = f"claims whose variance is {results.dispersion:,.2f} times their mean"
    if results.response.is_money:
        scatter = "the scatter of claims' amounts"
    elif results.layout.family is BINOMIAL:
        scatter = "chance, and for any policy that has several rows"
    off = int(((bands["ae_low"] > 1) | (bands["ae_high"] < 1)).sum())
    decided = ""
    if abs(change := level.decided_change(results)) >= level.LEAST_SHOWN:
        decided = f" These predictions include the proposal's overall change, of {change:+.1%} on the model's level."
    blocks: list[Block] = [
        f"In {len(bands) - off} of {len(bands)} bands of predicted {measure}, the prediction lies within the interval "
        f"of the actual {measure}. Intervals allow for {scatter}.{decided}",
        one_way_chart(
            results.words, "Actual against predicted", f"Band of predicted {measure}, lowest first", bands, ["price"]
        ),
        segment_table(results.words, "Calibration by band", "Band", bands),
    ]
    return Section("Actual against expected", blocks, caption=results.holdout_caption)


def one_way(results: Results, j: int) -> list[Block]:
    """Chart and tabulate the holdout by one column."""
    name = results.name(j)
    title = f"By {name} (not a factor)" if results.layout.bandings[j].role == "other" else f"By {name}"
    return [
        one_way_chart(
            results.words,
            title,
            name,
            results.pooled_one_way(j, MOST_BARS),
            results.layout.models,
            ordered=results.is_ordered(j),
        ),
        segment_table(results.words, title, name, results.pooled_one_way(j)),
    ]


def one_ways(results: Results) -> Section:
    """Write the section of one-way results, for every column that documents may show."""
    columns = [j for j in results.layout.segments if results.is_printed(j) and len(results.one_way_totals(j)) > 1]
    blocks = [block for j in columns for block in one_way(results, j)]
    return Section("One-way results", blocks, caption=results.holdout_caption)


def segment_names(results: Results, table: pd.DataFrame, *, on_screen: bool = False) -> list[str]:
    """Name each segment of a search, as a document may print it or in full."""
    label = results.full_label if on_screen else results.label
    return [" and ".join(label(j, band) for j, band in sides) for sides in sides_of(table)]


def flagged_segments(results: Results) -> pd.DataFrame:
    """Return the segments that are flagged at the review's false-discovery rate, with their names."""
    errors = results.tables(SearchTables).errors
    flagged = errors[errors["q"] <= results.thresholds.false_discovery]
    return flagged.assign(segment=segment_names(results, flagged))


def mispriced(results: Results) -> pd.DataFrame:
    """Return the few findings behind the flagged segments, largest first."""
    return merged(flagged_segments(results)).sort_values("excess", key=abs, ascending=False, kind="stable")


def worth_a_look(results: Results) -> pd.DataFrame:
    """Suggest the flagged segments or, if there are none, those least likely under the model; then the bold prices."""
    search, words = results.tables(SearchTables), results.words
    wrong = mispriced(results).head(8).assign(why=f"Flagged as mis{words.estimated}")
    if wrong.empty:
        wrong = distinct(search.errors.sort_values("p")).head(4).assign(why="Furthest from expected, but within chance")
    bold = distinct(search.departures).head(4).assign(why=f"Bold {words.estimate}s on few {words.events}")
    suggested = pd.concat([wrong, bold])
    return suggested.assign(segment=segment_names(results, suggested, on_screen=True))


def where_to_look(results: Results) -> Section:
    """Write the section on mispriced segments and bold prices."""
    if not results.layout.has_segments:
        return Section("Where to look", [])
    blocks = [*_mispriced_blocks(results), *_bold_prices(results)]
    return Section("Where to look", blocks, caption=results.holdout_caption)


def _mispriced_blocks(results: Results) -> list[Block]:
    if (flagged := mispriced(results)).empty:
        return []
    words = results.words
    columns: Columns = {"segment": ("Segment", "text"), **exhibits.claims(words), **exhibits.expected(words)}
    columns["excess"] = (words.heading(f"Excess {words.events}"), "count")
    columns["overlap"] = ("Flagged segments that overlap it", "count")
    return [
        f"Expected {words.events} are rebased to the actual total. Flagged segments that share a band and err the "
        "same way are one finding, named by the clearest.",
        Table.of("Segments that the model gets wrong, largest first", flagged.head(20), columns),
    ]


def _bold_prices(results: Results) -> list[Block]:
    words, in_force = results.words, results.layout.in_force
    anchor = "the prior" if results.layout.prior else "the mean prediction"
    anchors = f"{anchor} and {in_force.phrase}" if in_force else anchor
    few = words.claims(FEW_CLAIMS * results.claim_size)
    if (bold := distinct(results.tables(SearchTables).departures)).empty:
        return [f"No segment with under {few} in the holdout has a bold {words.estimate}: one far from {anchors}."]
    columns: Columns = {"segment": ("Segment", "text"), **exhibits.volume(words)}
    columns |= {"price": exhibits.expected(words)["expected"], "from_prior": (f"From {anchor}", "change")}
    if in_force:
        columns["from_incumbent"] = (f"From {in_force.phrase}", "change")
    named = bold.assign(segment=segment_names(results, bold))
    return [
        f"These segments are {words.estimated} far from {anchors}, and have under {few} in the holdout to confirm it. "
        f"Slices of a segment that is listed, or of a larger one that is {words.estimated} alike, are left out.",
        Table.of(f"Bold {words.estimate}s on few {words.events}", named, columns),
    ]


def tail_name(results: Results, row: Any) -> str:
    """Name a row of the table of tails."""
    side = "and above" if row["side"] > 0 else "and below"
    return f"{results.name(row['column'])} {in_full(row['value'])} {side}"


def tail_exhibits(results: Results) -> list[Block]:
    """Tabulate the tails that are furthest from expected."""
    table = results.tables(TailTables).tails
    if table.empty:
        return []
    table = table.assign(off=np.abs(table["claims"] - table["expected"]) / np.sqrt(table["expected"]))
    worst = table.sort_values("off", ascending=False).drop_duplicates(["column", "side"]).head(8)
    columns: Columns = {"tail": ("Tail", "text"), **exhibits.volume(results.words), **exhibits.expected(results.words)}
    named = worst.assign(tail=[tail_name(results, row) for row in worst.to_dict("records")])
    return [Table.of("The tails furthest from expected, on learning and holdout rows together", named, columns)]
