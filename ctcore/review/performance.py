"""Is the model right on data that it has not seen, and does it beat what we run?"""

import pandas as pd

from ctcore.analysis.banding import EXPOSURE_BANDS
from ctcore.analysis.rivals import RIVALS, Rival, title_of
from ctcore.analysis.segments import FEW_CLAIMS, distinct, merged
from ctcore.review import exhibits
from ctcore.review.exhibits import MOST_BARS, observed, one_way_chart, segment_table
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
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


def challengers(results: Results) -> Section:
    overall = results.evidence["overall"].set_index("model", drop=False)
    overall["name"] = overall["model"].map(title_of)
    scores: Columns = {
        "name": ("Model", "text"),
        "deviance": ("Deviance", "3"),
        "ae": ("A/E", "3"),
    }
    scores |= {"gini": ("Gini", "3"), "gini_low": ("95% from", "3"), "gini_high": ("95% to", "3")}
    leads: Columns = {"name": ("Against", "text")}
    for measure, title in (("deviance_lead", "Deviance lead"), ("gini_lead", "Gini lead")):
        leads |= {
            measure: (title, "signed"),
            f"{measure}_low": ("95% from", "signed"),
            f"{measure}_high": ("95% to", "signed"),
        }
    lorenz = results.evidence["lorenz"]
    curves = [
        Series(title_of(name), name, "line", list(lorenz[name]))
        for name in reversed(results.layout.models)
        if name in lorenz
    ]
    shares = list(lorenz["exposure_share"])
    blocks: list[Block] = [
        f"Deviance is 100 times the mean {results.layout.family.name} deviance per row; lower is better. Gini "
        "measures how well a model ranks risks, weighted by exposure; higher is better. A lead above zero "
        "favours this model.",
        Table.of("Scores", overall, scores),
        Table.of("This model's lead, paired policy by policy", overall.iloc[1:], leads),
        Chart(
            "Lorenz curves: the lower, the better",
            shares,
            f"Share of exposure, lowest predicted {results.words.measure} first",
            "Share of claims",
            "percent",
            [Series("No ranking", "flat", "line", shares), *curves],
            x_style="percent",
        ),
    ]
    if len(lifts := results.evidence["double_lift"]):
        blocks += [
            _double_lift(results, RIVALS[str(rival)], table) for rival, table in lifts.groupby("rival", sort=False)
        ]
    return Section("Against challengers", blocks, basis=results.basis)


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


def _double_lift(results: Results, rival: Rival, totals: pd.DataFrame) -> Chart:
    table, response = results.estimates(totals), results.response
    series = [
        Series(rival.title, rival.id, "line", response.words.scaled(totals["other"] / totals["exposure"])),
        Series(title_of("price"), "price", "line", response.words.scaled(table["price"])),
        observed(response, table),
    ]
    bands = [f"{low:.2f} to {high:.2f}" for low, high in zip(table["lowest"], table["highest"], strict=True)]
    title = f"Double lift against {rival.phrase}: the better model follows the actual"
    ratio = f"This model's {response.words.measure} over that of {rival.phrase}, both rebased"
    return Chart(title, bands, ratio, response.words.axis, "count" if response.words.currency else "1", series)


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
