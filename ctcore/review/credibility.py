"""Where does the model stand on little evidence?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ctcore.analysis.scored import Sample
from ctcore.portfolio.summary import LEAST_POLICIES
from ctcore.review import exhibits
from ctcore.review.exhibits import MOST_BARS, ROWS, WEIGHT, P, one_way_chart, segment_table
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.wording import rounded_money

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
_WEIGHTS: Columns = {
    **P,
    "low": ("P, 5th percentile", "3"),
    "high": ("P, 95th percentile", "3"),
    "z": ("Classical Z (weight on own data)", "3"),
}
_ROWS = {"all": "All rows, learning and holdout together.", "holdout": "Holdout data."}
THINNEST, MOST_OF_A_FACTOR = 10, 3


def meaning(results: Results) -> str:
    return _FROM_VARIANCES if results.layout.terms else _FROM_ATTENTION


def rows_used(results: Results) -> Sample:
    """For P by segment. A review scored before all rows were used has only the holdout's totals with intervals."""
    return "all" if "weight_on_all_rows" in results.evidence else "holdout"


def thinnest(results: Results) -> Section:
    """The segments that lean most on the prior, across all factors."""
    title = "The thinnest evidence"
    if "weight_by_segment" not in results.evidence or (table := thin_segments(results)).empty:
        return Section(title, [])
    response, first, sample = results.response, table.iloc[0], rows_used(results)
    whole = _by_segment(results, int(first["column"]))
    at_stake = response.words.claims(first["expected"])
    if response.words.currency:
        at_stake = rounded_money(first["expected"], response.words.currency) + " of claims"
    said = (
        f"{first['segment']} leans most on the prior, with a P of {first['prior_weight']:.2f} against "
        f"{np.average(whole['prior_weight'], weights=whole['exposure']):.2f} for the whole book. The model expects "
        f"{at_stake} on its {response.words.exposure(first['exposure'])}."
    )
    if first.get("learned") == 0:
        said += " None of it was in the learning data."
    model = "Model" if results.layout.estimate == "price" else "Fitted"
    columns: Columns = {
        "segment": ("Segment", "text"),
        "prior_weight": ("P", "2"),
        "exposure": (response.words.exposure_heading, "count"),
        "learned": ("In the learning data", "count"),
        "expected": exhibits.expected(response)["expected"],
        "price": (response.words.heading(f"{model} {response.words.measure}"), response.words.rate_style),
        "price_low": ("95% from", response.words.rate_style),
        "price_high": ("95% to", response.words.rate_style),
    }
    return Section(
        title,
        [said, Table.of("Segments that lean most on the prior", table, columns)],
        basis=f"{_ROWS[sample]} At most {MOST_OF_A_FACTOR} segments of any one factor are listed, and none of "
        f"under {LEAST_POLICIES} rows. They overlap, so their figures do not add up.",
    )


def thin_segments(results: Results) -> pd.DataFrame:
    """Highest P first, and priced as fitted, since P and the interval are the fitted model's."""
    tables = [_by_segment(results, j).assign(column=j) for j in results.layout.in_role("factor")]
    every = pd.concat(tables, ignore_index=True)
    ranked = every[every["rows"] >= LEAST_POLICIES].sort_values(["prior_weight", "exposure"], ascending=False)
    # A factor of many levels would otherwise fill the list.
    kept = ranked.groupby("column").head(MOST_OF_A_FACTOR).head(THINNEST).reset_index(drop=True)
    names = [f"{results.name(j)}: {label}" for j, label in zip(kept["column"], kept["segment"], strict=True)]
    fitted = kept[results.layout.estimate]
    return kept.assign(segment=names, price=fitted, expected=fitted * kept["exposure"])


def _by_segment(results: Results, j: int, most: int | None = None) -> pd.DataFrame:
    """Estimates with small levels pooled, beside the classical Z and the exposure that the model `learned` from."""
    sample = rows_used(results)
    totals = results.evidence["weight_on_all_rows" if sample == "all" else "one_way"]
    totals, learning = totals[totals["column"] == j], results.evidence["weight_by_segment"]
    own = learning[learning["column"] == j].set_index("band").reindex(totals["band"]).set_axis(totals.index)
    z = (own["z"] / own["exposure"]).where(own["exposure"].notna(), 0)
    totals = totals.assign(z=z * totals["exposure"])
    if results.evidence["weight_behaviour"]["sample"].iloc[0] == "learning":
        totals["learned"] = own["exposure"].fillna(0)
    table = results.pooled_estimates(totals, totals["band"].isin(results.small_bands(j, sample)), most)
    return table.assign(z=table["z"] / table["exposure"])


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
    if "weight_range_by_volume" in results.evidence:
        volume = volume.merge(results.evidence["weight_range_by_volume"], on="power")
    sizes: Columns = {
        "segment": (f"{results.words.exposure_heading} in segment", "text"),
        "segments": ("Segments", "count"),
    }
    blocks: list[Block] = [
        f"{meaning(results)} It averages {summary['mean']:.3f} by exposure. "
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
            f"{results.words.exposure_heading} in the segment",
            volume,
        ),
        Table.of("P by size of segment", volume, sizes | exhibits.claims(results.response) | _WEIGHTS, detail=True),
        "Classical Z (Bühlmann-Straub) treats each segment alone, whereas the model borrows from similar policies. So "
        "1 - Z and P should move the same way, but need not be equal.",
    ]
    return Section("Credibility", blocks, basis=_basis(results))


def weights_by_factor(results: Results) -> Section:
    if "weight_by_segment" not in results.evidence:
        return Section("P by factor", [])
    columns = [*results.layout.in_role("factor"), results.layout.segments[-1]]
    blocks = [block for j in columns for block in weights_by(results, j)]
    return Section("P by factor", blocks, basis=f"{_ROWS[rows_used(results)]} Z is from the rows learned from.")


def weights_by(results: Results, j: int, ranges: pd.DataFrame | None = None) -> list[Block]:
    """`ranges` has the `low` and `high` of the policies' P in each band."""
    name = results.name(j)
    few, every = (_by_segment(results, j, most) for most in (MOST_BARS, None))
    if ranges is not None:
        few, every = (table.join(ranges, on="band") for table in (few, every))
    columns: Columns = {"segment": (name, "text"), **ROWS, **exhibits.volume(results.response)}
    columns |= {"learned": ("In the learning data", "count"), **_WEIGHTS}
    chart = _weight_chart(results, f"P by {name}", name, few, ordered=results.is_ordered(j))
    return [chart, Table.of(f"P by {name}", every, columns, detail=True)]


def prior_and_individual(results: Results) -> Section:
    prior, response = results.layout.prior, results.response
    if prior is None:
        return Section("Prior and individual estimates", [])
    histogram = results.evidence["price_histogram"]
    start = f"The prior estimate is {response.words.rate(prior)}: the price before any factor is known."
    if results.layout.tariff:
        start = (
            f"A policy's prior estimate is its rate in the current tariff, which averages {response.words.rate(prior)}."
        )
    low, high = np.interp([0.05, 0.95], histogram["share"].cumsum() - histogram["share"] / 2, histogram["middle"])
    blocks: list[Block] = [
        f"{start} The individual estimate is the price. For nine-tenths of exposure it lies between about "
        f"{response.words.figure(low)} and {response.words.figure(high)}.",
        Chart(
            f"Individual estimates, around a mean prior of {response.words.figure(prior)}",
            response.words.scaled(histogram["middle"]),
            response.words.axis,
            "Share of exposure",
            "percent",
            [Series("Share of exposure", "price", "bar", list(histogram["share"]))],
            x_style="count" if response.words.currency else "1",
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
    models = ["price", *filter(None, [results.layout.tariff])]
    places = {factor: t for t, factor in enumerate(results.layout.factors)}
    shares = pd.DataFrame({factor: few[f"attention_{t}"] for factor, t in places.items()})
    differing = (shares.max() - shares.min()).sort_values(ascending=False, kind="stable").index[:4]
    lines = [Series(str(f), f"series {rank}", "line", list(shares[f])) for rank, f in enumerate(differing)]
    ordered = results.is_ordered(j)
    columns: Columns = {"segment": (name, "text"), **P}
    columns |= {f"attention_{t}": (factor, "3") for factor, t in places.items()}
    return [
        replace(
            one_way_chart(
                results.response,
                f"Prior and individual estimates by {name}",
                name,
                few,
                models,
                results.layout.flat_prior,
            ),
            ordered=ordered,
        ),
        segment_table(results.response, f"Estimates by {name}", name, every),
        Chart(
            f"The factors whose attention differs most, by {name}",
            list(few["segment"]),
            name,
            "Share of attention",
            "percent",
            lines,
            list(few["exposure"]),
            exposure_title=results.words.exposure_heading,
            ordered=ordered,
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


def _weight_chart(results: Results, title: str, column: str, table: pd.DataFrame, *, ordered: bool = True) -> Chart:
    weight = Series(WEIGHT, "prior_weight", "line", list(table["prior_weight"]))
    if "low" in table:
        # A skewed spread can leave the mean outside its percentiles.
        ends = table[["low", "prior_weight", "high"]]
        name = "Mean P, and the range of nine-tenths of exposure"
        weight = Series(name, "prior_weight", "point", weight.values, list(ends.min(axis=1)), list(ends.max(axis=1)))
    series = [Series("1 - classical Z", "classical", "line", list(1 - table["z"])), weight]
    return Chart(
        title,
        list(table["segment"]),
        column,
        "Weight on the prior",
        "2",
        series,
        list(table["exposure"]),
        exposure_title=results.words.exposure_heading,
        ordered=ordered,
    )
