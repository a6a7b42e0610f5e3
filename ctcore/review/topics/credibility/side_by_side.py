"""Sets two segments beside each other: what each is priced at, on what evidence, and which factors part them."""

from collections.abc import Sequence

import pandas as pd

from ctcore.analysis.scored import Scored
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Section, Series, Table
from ctcore.review.topics.credibility.presenting import mean_attention
from ctcore.wording import capitalised, shown

Segment = tuple[int, int]  # a column, and one of its bands
REST = "The rest"
SAMPLED = 80  # policies in each, from which factors' contributions are worked out


def side_by_side(results: Results, scored: Scored, pair: Sequence[Segment], contributions: pd.DataFrame) -> Section:
    """Write the section on a pair of segments. `contributions` has a row per factor and a column per segment."""
    words, names = results.words, [results.full_label(*segment) for segment in pair]
    sides = [results.estimates(scored.within("all", {j: [band]}).totals(errors=True)) for j, band in pair]
    first, second = (side.iloc[0] for side in sides)
    apart = (contributions.iloc[:, 0] - contributions.iloc[:, 1]).abs().sort_values(ascending=False, kind="stable")
    finding = (
        f"{names[0]} is {words.estimated} at {words.rate(first['price'])}, with a P of {first['prior_weight']:.2f}. "
        f"{names[1]} is {words.estimated} at {words.figure(second['price'])}, with a P of {second['prior_weight']:.2f}."
    )
    if apart.iloc[0] > 0:
        finding += f" The factor that parts them most is {apart.index[0]}."
    figures = [_figures(results, side.iloc[0]) for side in sides]
    attention = pd.concat([mean_attention(results, side) for side in sides], axis=1).iloc[:-1].reindex(apart.index)

    added = contributions.loc[apart.index].set_axis([0, 1], axis=1)
    added.loc[REST] = [row["price"] - _prior(results, row) for row in (first, second)] - added.sum().to_numpy()

    def bars(title: str, axis: str, table: pd.DataFrame, *, shares: bool) -> Chart:
        columns = [list(table.iloc[:, k]) if shares else words.scaled(table.iloc[:, k]) for k in range(len(names))]
        series = [Series(name, f"series {k}", "bar", columns[k]) for k, name in enumerate(names)]
        return Chart(title, list(table.index), "", axis, "percent" if shares else "2", series)

    start = "start from a policy with every cover, and " if results.response.sets_prices else ""
    blocks: list[Block] = [
        finding,
        Table.of_text("", ["", *names], ([name, *(side[name] for side in figures)] for name in figures[0])),
        bars(f"From the prior to the {words.estimate}, by factor", words.axis, added, shares=False),
        f"These are mean Shapley values over up to {SAMPLED} policies of each segment. The last bar is what they leave "
        f"of the way from the prior to the {words.estimate}: they {start}carry the chance in that sample.",
        bars("Attention to each factor", "Share of attention", attention, shares=True),
    ]
    return Section("Side by side", blocks, caption="All rows. The learning data among them flatters the model.")


def _prior(results: Results, row: "pd.Series") -> float:
    layout = results.layout
    return float(row[layout.tariff] if layout.tariff else layout.on_rows("all").prior or 0.0)


def _figures(results: Results, row: "pd.Series") -> dict[str, str]:
    words, layout = results.words, results.layout

    def between(name: str) -> str:
        return f"{words.figure(row[f'{name}_low'])} to {words.figure(row[f'{name}_high'])}"

    prior = _prior(results, row)
    figures = {"Prior estimate": words.figure(prior), "Individual estimate": words.figure(row["price"])}
    if layout.is_proposal:
        figures["As fitted"] = words.figure(row[layout.estimate])
    if "price_low" in row:
        figures["As fitted, 95% interval" if layout.is_proposal else "Its 95% interval"] = between("price")
    return figures | {
        "Observed": words.figure(row["observed"]),
        "Observed, 95% interval": between("observed"),
        "P (weight on the prior)": shown(row["prior_weight"], "2"),
        capitalised(words.volume): words.exposure(row["exposure"]),
        capitalised(words.events): words.claims(row["claims"]),
    }
