"""Shows where the model stands on little evidence: P, the prior and individual estimates, and attention."""

import numpy as np
import pandas as pd

from ctcore.analysis.layout import Sample
from ctcore.review import exhibits
from ctcore.review.exhibits import MOST_BARS, ROWS, WEIGHT, P, one_way_chart, segment_table
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.review.topics.credibility.tables import WeightTables
from ctcore.wording import rounded_money

NO_WEIGHTS = "This model has no credibility weights, and no networks."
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
    """Say what P means for this kind of model."""
    return results.words.reworded(_FROM_VARIANCES if results.layout.terms else _FROM_ATTENTION)


def rows_used(results: Results) -> Sample:
    """Say which rows P by segment is from. An older review has only the holdout's totals with intervals."""
    tables = results.find(WeightTables)
    return "all" if tables and tables.weight_on_all_rows is not None else "holdout"


def most_on_the_prior(results: Results, title: str) -> Section:
    """Write a section on the segments of highest P, for a review that has no measure of the doubt in their prices."""
    if not results.has(WeightTables) or (table := highest_weights(results)).empty:
        return Section(title, [])
    words, first, sample = results.words, table.iloc[0], rows_used(results)
    whole = _by_segment(results, int(first["column"]))
    at_stake = words.claims(first["expected"])
    if results.response.is_money:
        at_stake = rounded_money(first["expected"], words.currency) + " of claims"
    finding = (
        f"{first['segment']} has the highest P, the weight on the prior: {first['prior_weight']:.2f} against "
        f"{np.average(whole['prior_weight'], weights=whole['exposure']):.2f} for the whole book. The model expects "
        f"{at_stake} on its {words.exposure(first['exposure'])}."
    )
    if first.get("learned") == 0:
        finding += " None of it was in the learning data."
    model = "Fitted" if results.layout.is_proposal else "Model"
    columns: Columns = {
        "segment": ("Segment", "text"),
        "prior_weight": ("P", "2"),
        "exposure": (words.exposure_heading, "count"),
        "learned": ("In the learning data", "count"),
        "expected": exhibits.expected(words)["expected"],
        **exhibits.with_ends("price", *words.rate_column(f"{model} {words.measure}")),
    }
    least = results.layout.least_policies
    few = f", and none of under {least} rows" if least > 1 else ""
    return Section(
        title,
        [finding, Table.of("Segments of highest P", table, columns)],
        caption=f"{_ROWS[sample]} At most {MOST_OF_A_FACTOR} segments of any one factor are listed{few}. "
        "They overlap, so their figures do not add up.",
    )


def highest_weights(results: Results) -> pd.DataFrame:
    """Return the segments of highest P, first. They are priced as fitted, like P and the interval."""
    tables = [_by_segment(results, j).assign(column=j) for j in results.layout.in_role("factor")]
    every = pd.concat(tables, ignore_index=True)
    ranked = every[every["rows"] >= results.layout.least_policies].sort_values(
        ["prior_weight", "exposure"], ascending=False
    )
    # A factor of many levels would otherwise fill the list.
    kept = ranked.groupby("column").head(MOST_OF_A_FACTOR).head(THINNEST).reset_index(drop=True)
    names = [f"{results.name(j)}: {label}" for j, label in zip(kept["column"], kept["segment"], strict=True)]
    fitted = kept[results.layout.estimate]
    return kept.assign(segment=names, price=fitted, expected=fitted * kept["exposure"])


def _by_segment(results: Results, j: int, most: int | None = None) -> pd.DataFrame:
    """Return estimates with small levels pooled, beside the classical Z and the exposure `learned` from."""
    tables = results.tables(WeightTables)
    totals = results.one_way_totals(j) if tables.weight_on_all_rows is None else tables.weight_on_all_rows
    totals = totals[totals["column"] == j]
    learning = tables.weight_by_segment[tables.weight_by_segment["column"] == j]
    learning = learning.set_index("band").reindex(totals["band"]).set_axis(totals.index)
    z = (learning["z"] / learning["exposure"]).where(learning["exposure"].notna(), 0)
    totals = totals.assign(z=z * totals["exposure"])
    if _has_learning_rows(tables):
        totals["learned"] = learning["exposure"].fillna(0)
    table = results.pooled_estimates(totals, totals["band"].isin(results.small_bands(j, rows_used(results))), most)
    return table.assign(z=table["z"] / table["exposure"])


def _has_learning_rows(tables: WeightTables) -> bool:
    return bool(tables.weight_behaviour["sample"].iloc[0] == "learning")


def weights(results: Results) -> Section:
    """Write the section on how P is spread, and how it falls as segments grow."""
    if not (tables := results.find(WeightTables)):
        return Section("Credibility", [])
    summary, histogram, volume = tables.weight_behaviour.iloc[0], tables.weight_histogram, tables.weight_by_volume
    volume = volume.assign(
        segment=[f"{10.0**p:,.0f} to {10.0 ** (p + 1):,.0f}" if p >= 0 else "Under 1" for p in volume["power"]]
    )
    if tables.weight_range_by_volume is not None:
        volume = volume.merge(tables.weight_range_by_volume, on="power")
    sizes: Columns = {
        "segment": (f"{results.words.exposure_heading} in segment", "text"),
        "segments": ("Segments", "count"),
    }
    finding = f"{meaning(results)} It averages {summary['mean']:.3f} by {results.words.volume}. "
    if results.response.sets_prices:
        finding += (
            "It does not depend on a policy's own exposure, and the price is not a P-weighted blend of two estimates."
        )
    else:
        finding += "It is of the tables alone: the sensitivity has a Z of its own."
    if results.layout.history:
        finding += " It is of the factors alone: a risk's own history has a weight of its own."
    blocks: list[Block] = [
        finding,
        Chart(
            "How P is spread" if results.layout.has_refit else "How P is spread over the holdout",
            list(histogram["middle"]),
            WEIGHT,
            f"Share of {results.words.volume}",
            "percent",
            [Series(f"Share of {results.words.volume}", "prior_weight", "bar", list(histogram["share"]))],
            x_style="2",
        ),
        _weight_chart(
            results,
            f"P by size of segment ({summary['crossed']})",
            f"{results.words.exposure_heading} in the segment",
            volume,
        ),
        Table.of("P by size of segment", volume, sizes | exhibits.claims(results.words) | _WEIGHTS, detail=True),
        "Classical Z (Bühlmann-Straub) treats each segment alone, whereas the model borrows from similar policies. So "
        "1 - Z and P should move the same way, but need not be equal.",
    ]
    return Section("Credibility", blocks, caption=_caption(results, tables))


def weights_by(results: Results, j: int, ranges: pd.DataFrame | None = None) -> list[Block]:
    """Chart and tabulate P by one column. `ranges` has the `low` and `high` of the policies' P in each band."""
    name = results.name(j)
    few, every = (_by_segment(results, j, most) for most in (MOST_BARS, None))
    if ranges is not None:
        few, every = (table.join(ranges, on="band") for table in (few, every))
    columns: Columns = {"segment": (name, "text"), **ROWS, **exhibits.volume(results.words)}
    columns |= {"learned": ("In the learning data", "count"), **_WEIGHTS}
    chart = _weight_chart(results, f"P by {name}", name, few, ordered=results.is_ordered(j))
    return [chart, Table.of(f"P by {name}", every, columns, detail=True)]


def prior_and_individual(results: Results) -> Section:
    """Write the section on how far prices spread from the prior, and where attention goes."""
    prior, words = results.layout.prior, results.words
    if prior is None:
        return Section("Prior and individual estimates", [])
    tables = results.tables(WeightTables)
    histogram = tables.price_histogram
    start = f"The prior estimate is {words.rate(prior)}: the {words.estimate} before any factor is known."
    if results.layout.tariff:
        start = f"A policy's prior estimate is its rate in the current tariff, which averages {words.rate(prior)}."
    finding = f"{start} The individual estimate is the {words.estimate}."
    if tables.price_range is not None:
        low, high = map(words.figure, tables.price_range.iloc[0])
        finding += f" For nine-tenths of {words.volume} it lies between {low} and {high}."
    blocks: list[Block] = [
        finding,
        Chart(
            f"Individual estimates, around a mean prior of {words.figure(prior)}",
            words.scaled(histogram["middle"]),
            words.axis,
            f"Share of {words.volume}",
            "percent",
            [Series(f"Share of {words.volume}", "price", "bar", list(histogram["share"]))],
            x_style=exhibits.coarse_style(words),
        ),
    ]
    blocks.append(attention_chart("Where the model's attention goes", overall_attention(results)))
    return Section("Prior and individual estimates", blocks, caption=results.holdout_caption)


def overall_attention(results: Results) -> "pd.Series":
    """Return `mean_attention` over the whole holdout."""
    return mean_attention(results, results.whole_holdout)


def shipped_attention(results: Results) -> "pd.Series":
    """Return `mean_attention` of the fit that ships: over all rows for a refit, or else over the holdout."""
    if not results.layout.has_refit:
        return overall_attention(results)
    totals = results.tables(WeightTables).weight_by_segment
    return mean_attention(results, results.estimates(totals[totals["column"] == results.layout.segments[0]], 1))


def estimates_by(results: Results, j: int) -> list[Block]:
    """Chart and tabulate the prior and individual estimates, and attention, by one column."""
    name = results.name(j)
    few, every = (results.pooled_one_way(j, most) for most in (MOST_BARS, None))
    models = ["price", results.layout.tariff] if results.layout.tariff else ["price"]
    places = {factor: t for t, factor in enumerate(results.layout.factors)}
    shares = pd.DataFrame({factor: few[f"attention_{t}"] for factor, t in places.items()})
    differing = (shares.max() - shares.min()).sort_values(ascending=False, kind="stable").index[:4]
    lines = [Series(str(f), f"series {rank}", "line", list(shares[f])) for rank, f in enumerate(differing)]
    title, ordered = f"Prior and individual estimates by {name}", results.is_ordered(j)
    columns: Columns = {"segment": (name, "text"), **P}
    columns |= {f"attention_{t}": (factor, "3") for factor, t in places.items()}
    return [
        one_way_chart(results.words, title, name, few, models, results.layout.flat_prior, ordered=ordered),
        segment_table(results.words, f"Estimates by {name}", name, every),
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
    """Return each factor's attention, largest first, and then P, from a one-row table of estimates. They sum to 1."""
    row = whole.iloc[0]
    shares = pd.Series({factor: row[f"attention_{t}"] for t, factor in enumerate(results.layout.factors)})
    return pd.concat([shares.sort_values(ascending=False), pd.Series({WEIGHT: row["prior_weight"]})])


def attention_chart(title: str, attention: "pd.Series") -> Chart:
    """Chart what `mean_attention` gives."""
    attention = pd.concat([exhibits.largest_factors(attention.iloc[:-1]), attention.iloc[-1:]])
    is_prior = np.arange(len(attention)) == len(attention) - 1
    series = [
        Series("A factor", "price", "bar", list(attention.mask(is_prior))),
        Series(WEIGHT, "prior_weight", "bar", list(attention.where(is_prior))),
    ]
    return Chart(title, [*map(str, attention.index[:-1]), "Prior (P)"], "", "Share of attention", "percent", series)


def _caption(results: Results, tables: WeightTables) -> str:
    if results.layout.has_refit:
        return (
            "All rows, by the refit. It has learned from more rows than the tested fit, whose P on the holdout can "
            "be higher."
        )
    if _has_learning_rows(tables):
        return "Learning data, because P reflects the evidence learned from. Its spread is shown over the holdout."
    return "Holdout data."


def _weight_chart(results: Results, title: str, column: str, table: pd.DataFrame, *, ordered: bool = True) -> Chart:
    weight = Series(WEIGHT, "prior_weight", "line", list(table["prior_weight"]))
    if "low" in table:
        # A skewed spread can leave the mean outside its percentiles.
        ends = table[["low", "prior_weight", "high"]]
        name = f"Mean P, and the range of nine-tenths of {results.words.volume}"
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
