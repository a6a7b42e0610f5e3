"""Where does the model stand on little evidence?"""

import numpy as np
import pandas as pd

from ctcore.review import exhibits
from ctcore.review.exhibits import MOST_BARS, ROWS, WEIGHT, P, one_way_chart, segment_table
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table

NO_WEIGHTS = "This model has no credibility weights or members."
_FROM_VARIANCES = (
    "P is the weight on the prior: the share of the difference between risks that the claims leave in doubt for a "
    "policy. Near 0 its price is well known; at 1 the model knows no more than the prior did. The higher it is, the "
    "wider the price's interval."
)
_FROM_ATTENTION = (
    "P is the weight on the prior: the share of attention that the model pays to the portfolio as a whole, and not to "
    "a policy's own factors. In this architecture it is no measure of a price's error."
)
_WEIGHTS: Columns = {**P, "z": ("Classical Z (weight on own data)", "3")}


def weights(results: Results) -> Section:
    if "weight_histogram" not in results.evidence:
        return Section("Credibility", [])
    behaviour, histogram, volume = (
        results.evidence[f"weight_{name}"] for name in ("behaviour", "histogram", "by_volume")
    )
    summary = behaviour.iloc[0]
    volume = volume.assign(
        segment=[f"{10.0**p:,g} to {10.0 ** (p + 1):,.0f}" if p >= 0 else "Under 1" for p in volume["power"]]
    )
    meaning = _FROM_VARIANCES if results.layout.terms else _FROM_ATTENTION
    sizes: Columns = {
        "segment": (f"{results.response.exposure_heading} in segment", "text"),
        "segments": ("Segments", "count"),
    }
    blocks: list[Block] = [
        f"{meaning} It averages {summary['mean']:.3f} by exposure. "
        "It does not depend on a policy's own exposure, and the price is not a P-weighted blend of two estimates.",
        Chart(
            "How P is spread over the holdout",
            list(histogram["middle"]),
            WEIGHT,
            "Share of exposure",
            "percent",
            [Series("Share of exposure", "prior_weight", "bar", list(histogram["share"]))],
            x_style="2",
        ),
        _weight_chart(
            results,
            f"P by size of segment ({summary['crossed']})",
            f"{results.response.exposure_heading} in the segment",
            volume,
        ),
        Table.of("P by size of segment", volume, sizes | exhibits.claims(results.response) | _WEIGHTS),
        "Classical Z (Bühlmann-Straub) treats each segment alone, whereas the model borrows from similar policies. So "
        "1 - Z and P should move the same way, but need not be equal.",
    ]
    return Section("Credibility", blocks, basis=_basis(results))


def weights_by_factor(results: Results) -> Section:
    if "weight_by_segment" not in results.evidence:
        return Section("P by factor", [])
    columns = [*results.layout.in_role("factor"), results.layout.segments[-1]]
    return Section("P by factor", [block for j in columns for block in weights_by(results, j)], basis=_basis(results))


def weights_by(results: Results, j: int) -> list[Block]:
    name = results.name(j)
    sample = results.evidence["weight_behaviour"]["sample"].iloc[0]
    few, every = (
        results.shown_segments("weight_by_segment", j, most, sample).eval("z = z / exposure")
        for most in (MOST_BARS, None)
    )
    columns: Columns = {"segment": (name, "text"), **ROWS, **exhibits.volume(results.response), **_WEIGHTS}
    return [_weight_chart(results, f"P by {name}", name, few), Table.of(f"P by {name}", every, columns, detail=True)]


def prior_and_individual(results: Results) -> Section:
    prior, response = results.layout.prior, results.response
    if prior is None:
        return Section("Prior and individual estimates", [])
    histogram = results.evidence["price_histogram"]
    meaning = f"The prior estimate is {response.rate(prior)}: the price before any factor is known."
    if results.layout.tariff:
        meaning = f"A policy's prior estimate is its rate in the current tariff, which averages {response.rate(prior)}."
    low, high = np.interp([0.05, 0.95], histogram["share"].cumsum() - histogram["share"] / 2, histogram["middle"])
    blocks: list[Block] = [
        f"{meaning} The individual estimate is the price. For nine-tenths of exposure it lies between about "
        f"{response.figure(low)} and {response.figure(high)}.",
        Chart(
            f"Individual estimates, around a mean prior of {response.figure(prior)}",
            response.scaled(histogram["middle"]),
            response.axis,
            "Share of exposure",
            "percent",
            [Series("Share of exposure", "price", "bar", list(histogram["share"]))],
            x_style="count" if response.currency else "1",
        ),
    ]
    blocks.append(attention_chart("Where the model's attention goes", overall_attention(results)))
    return Section("Prior and individual estimates", blocks, basis=results.basis)


def leading_factor(results: Results) -> Section:
    title = "The factor that gets most attention"
    if not results.layout.factors:
        return Section(title, [])
    attention = overall_attention(results)
    leading = max(results.layout.in_role("factor"), key=lambda j: attention[results.name(j)])
    return Section(title, estimates_by(results, leading), basis=results.basis)


def overall_attention(results: Results) -> "pd.Series":
    return mean_attention(results, results.segments("one_way", results.layout.segments[0], 1))


def estimates_by(results: Results, j: int) -> list[Block]:
    name = results.name(j)
    few, every = (results.shown_segments("one_way", j, most) for most in (MOST_BARS, None))
    attention = overall_attention(results).drop(WEIGHT)
    models = ["price", *filter(None, [results.layout.tariff])]
    places = {factor: t for t, factor in enumerate(results.layout.factors)}
    lines = [
        Series(str(f), f"series {rank}", "line", list(few[f"attention_{places[str(f)]}"]))
        for rank, f in enumerate(attention.index[:5])
    ]
    columns: Columns = {"segment": (name, "text"), **P}
    columns |= {f"attention_{t}": (factor, "3") for factor, t in places.items()}
    return [
        one_way_chart(
            results.response, f"Prior and individual estimates by {name}", name, few, models, results.layout.flat_prior
        ),
        segment_table(results.response, f"Estimates by {name}", name, every),
        Chart(
            f"Attention to the leading factors, by {name}",
            list(few["segment"]),
            name,
            "Share of attention",
            "percent",
            lines,
        ),
        Table.of(f"Attention by {name}", every, columns, detail=True),
    ]


def mean_attention(results: Results, whole: pd.DataFrame) -> "pd.Series":
    """From a one-row table of estimates. With P, it sums to 1."""
    row = whole.iloc[0]
    shares = pd.Series({factor: row[f"attention_{t}"] for t, factor in enumerate(results.layout.factors)})
    return pd.concat([shares.sort_values(ascending=False), pd.Series({WEIGHT: row["prior_weight"]})])


def attention_chart(title: str, attention: "pd.Series") -> Chart:
    is_prior = attention.index == WEIGHT
    series = [
        Series("A factor", "price", "bar", list(attention.mask(is_prior))),
        Series(WEIGHT, "prior_weight", "bar", list(attention.where(is_prior))),
    ]
    return Chart(title, [*map(str, attention.index[:-1]), "Prior (P)"], "", "Share of attention", "percent", series)


def _basis(results: Results) -> str:
    if results.evidence["weight_behaviour"]["sample"].iloc[0] == "learning":
        return "Learning data, because P reflects the evidence that the model learned from."
    return "Holdout data."


def _weight_chart(results: Results, title: str, column: str, table: pd.DataFrame) -> Chart:
    series = [
        Series("1 - classical Z", "classical", "line", list(1 - table["z"])),
        Series(WEIGHT, "prior_weight", "line", list(table["prior_weight"])),
    ]
    return Chart(
        title,
        list(table["segment"]),
        column,
        "Weight on the prior",
        "2",
        series,
        list(table["exposure"]),
        exposure_title=results.response.exposure_heading,
    )
