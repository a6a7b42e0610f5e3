"""Is the model right on data that it has not seen, and does it beat what we run?"""

from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis.banding import EXPOSURE_BANDS
from ctcore.analysis.segments import FEW_CLAIMS, distinct, merged
from ctcore.review import exhibits
from ctcore.review.exhibits import MOST_BARS, one_way_chart, segment_table
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.wording import listed


def accuracy(results: Results) -> Section:
    bands, measure = results.estimates(results.evidence["calibration"]), results.words.measure
    bands["segment"] = [str(place + 1) for place in range(len(bands))]
    scatter = f"claims whose variance is {results.dispersion:,.2f} times their mean"
    if results.words.currency:
        scatter = "the scatter of claims' amounts"
    off = int(((bands["ae_low"] > 1) | (bands["ae_high"] < 1)).sum())
    blocks: list[Block] = [
        f"In {len(bands) - off} of {len(bands)} bands of predicted {measure}, the prediction lies within the interval "
        f"of the actual {measure}. Intervals allow for {scatter}.",
        one_way_chart(
            results.response, "Actual against predicted", f"Band of predicted {measure}, lowest first", bands, ["price"]
        ),
        segment_table(results.response, "Calibration by band", "Band", bands),
    ]
    return Section("Actual against expected", blocks, basis=results.basis)


def one_way(results: Results, j: int) -> list[Block]:
    name = results.name(j)
    title = f"By {name} (not a factor)" if results.layout.bandings[j].role == "other" else f"By {name}"
    return [
        one_way_chart(
            results.response,
            title,
            name,
            results.shown_segments("one_way", j, MOST_BARS),
            results.layout.models,
            ordered=results.layout.bandings[j].kind != "levels",
        ),
        segment_table(results.response, title, name, results.shown_segments("one_way", j)),
    ]


def one_ways(results: Results) -> Section:
    return Section(
        "One-way results",
        [
            block
            for j in results.layout.segments
            if results.is_printed(j) and len(results.segments("one_way", j)) > 1
            for block in one_way(results, j)
        ],
        basis=results.basis,
    )


def segment_names(results: Results, table: pd.DataFrame, *, on_screen: bool = False) -> list[str]:
    label = results.full_label if on_screen else results.label
    return [
        " and ".join(label(j, band) for j, band in ((a, a_band), (b, b_band)) if j >= 0)
        for a, a_band, b, b_band in table[["first", "first_band", "second", "second_band"]].to_numpy()
    ]


def flagged_segments(results: Results) -> pd.DataFrame:
    errors = results.evidence["errors"]
    flagged = errors[errors["q"] <= results.thresholds.false_discovery]
    return flagged.assign(segment=segment_names(results, flagged))


def mispriced(results: Results) -> pd.DataFrame:
    """The few findings behind the flagged segments, largest first."""
    return merged(flagged_segments(results)).sort_values("excess", key=abs, ascending=False, kind="stable")


def worth_a_look(results: Results) -> pd.DataFrame:
    """The flagged segments or, if there are none, those least likely under the model; then the bold prices."""
    flagged, bold = mispriced(results), distinct(results.evidence["departures"])
    wrong = flagged.head(8) if len(flagged) else distinct(results.evidence["errors"].sort_values("p")).head(4)
    found = pd.concat(
        [
            wrong.assign(why="Flagged as mispriced" if len(flagged) else "Furthest from expected, but within chance"),
            bold.head(4).assign(why="Bold prices on few claims"),
        ]
    )
    return found.assign(segment=segment_names(results, found, on_screen=True))


def where_to_look(results: Results) -> Section:
    blocks: list[Block] = []
    if all(results.name(j) == EXPOSURE_BANDS for j in results.layout.segments):
        return Section("Where to look", blocks)
    if len(flagged := mispriced(results)):
        columns: Columns = {
            "segment": ("Segment", "text"),
            **exhibits.claims(results.response),
            **exhibits.expected(results.response),
        }
        columns["excess"] = (results.words.heading("Excess claims"), "count")
        columns["overlap"] = ("Flagged segments that overlap it", "count")
        blocks += [
            "Expected claims are rebased to the actual total. Flagged segments that share a band and err the same way "
            "are one finding, named by the clearest.",
            Table.of("Segments that the model gets wrong, largest first", flagged.head(20), columns),
        ]
    bold = distinct(results.evidence["departures"])
    anchor = "the prior" if results.layout.prior else "the mean prediction"
    in_force = results.layout.rivals_in("in force")[:1]
    anchors = listed([anchor, *(rival.phrase for rival in in_force)])
    few = results.words.claims(FEW_CLAIMS * results.claim_size)
    if bold.empty:
        blocks.append(f"No segment with under {few} in the holdout has a bold price: one far from {anchors}.")
    else:
        moves: Columns = {"segment": ("Segment", "text"), **exhibits.volume(results.response)}
        moves |= {
            "price": exhibits.expected(results.response)["expected"],
            "from_prior": (f"From {anchor}", "change"),
            "from_incumbent": (f"From {in_force[0].phrase}" if in_force else "", "change"),
        }
        blocks += [
            f"These segments are priced far from {anchors}, and have under {few} in the holdout to confirm it. "
            "Slices of a segment that is listed, or of a larger one that is priced alike, are left out.",
            Table.of("Bold prices on few claims", bold.assign(segment=segment_names(results, bold)), moves),
        ]
    return Section("Where to look", blocks, basis=results.basis)


def tail_name(results: Results, row: Any) -> str:
    return f"{results.name(row['column'])} {row['value']:.6g} {'and above' if row['side'] > 0 else 'and below'}"


def tail_exhibits(results: Results) -> list[Block]:
    table = results.evidence["tails"]
    if table.empty:
        return []
    table = table.assign(off=np.abs(table["claims"] - table["expected"]) / np.sqrt(table["expected"]))
    worst = table.sort_values("off", ascending=False).drop_duplicates(["column", "side"]).head(8)
    columns: Columns = {
        "tail": ("Tail", "text"),
        **exhibits.volume(results.response),
        **exhibits.expected(results.response),
    }
    named = worst.assign(tail=[tail_name(results, row) for row in worst.to_dict("records")])
    return [Table.of("The tails furthest from expected, on learning and holdout rows together", named, columns)]
