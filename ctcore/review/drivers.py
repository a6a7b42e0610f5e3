"""Why this price?"""

import numpy as np
import pandas as pd
from natsort import natsort_keygen

from ctcore.analysis.statistics import rank_correlation
from ctcore.review.credibility import overall_attention
from ctcore.review.exhibits import MOST_BARS
from ctcore.review.paper import RegisterEntry
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.wording import listed, shown

CLEAR_DIRECTION = 0.5  # every member's curve must correlate with the factor's rank at least this strongly
_OWN = (
    "These are the model's own tables: each relativity multiplies the prior, before any interaction. Z is the "
    "credibility of a value's own experience."
)
_ON_TARIFF = (
    "These are the model's own tables: each relativity multiplies the current tariff's rate, before any interaction."
)
_BLENDED = "Tables of frequency and severity, and of different perils, are put together as for an average policy."
_PARTIAL = (
    "Where the model has no table for a factor, a relativity is the mean price of a sample of the holdout if every "
    "policy had that value, over its mean price."
)


def importance(results: Results) -> Section:
    if "importance" not in results.evidence:
        return Section(
            "Drivers", ["Drivers need a model that can price changed policies; a column of predictions cannot."]
        )
    table = results.evidence["importance"].sort_values("shap", ascending=False)
    measures = {"shap": "Mean size of SHAP value", "permutation": "Permutation importance"}
    moved = "moved from the current tariff" if results.layout.tariff else "moved"
    finding = f"By SHAP, the price is {moved} most by {listed(table['factor'].head(3))}."
    if results.layout.factors:
        table["attention"] = table["factor"].map(overall_attention(results))
        measures = {"attention": "Attention"} | measures
        finding += f" {_attention_as_a_guide(table)}"
    shares = table[list(measures)].clip(lower=0).pipe(lambda t: t / t.sum())
    columns: Columns = {
        "factor": ("Factor", "text"),
        "attention": ("Attention", "3"),
        "shap": (
            f"Mean SHAP size ({results.words.currency.strip() or results.words.measure})",
            results.words.rate_style,
        ),
    }
    columns |= {
        "permutation": ("Deviance rise if shuffled", "3"),
        "permutation_low": ("95% from", "3"),
        "permutation_high": ("95% to", "3"),
    }
    blocks: list[Block] = [
        finding,
        Chart(
            "Each factor's part, by each measure",
            list(table["factor"]),
            "",
            "Share of the measure's total",
            "percent",
            [
                Series(title, f"series {i}", "bar", list(shares[name]))
                for i, (name, title) in enumerate(measures.items())
            ],
        ),
        Table.of("Importance", table, columns),
    ]
    return Section("Drivers", blocks, basis="Samples of the holdout, before any in-context learning.")


def _attention_as_a_guide(table: pd.DataFrame) -> str:
    with_shap, with_permutation = (
        rank_correlation(table["attention"], table[name]) for name in ("shap", "permutation")
    )
    least = np.min([with_shap, with_permutation])
    reading = "a good guide" if least >= 0.8 else "a rough guide" if least >= 0.5 else "not shown to be a guide"
    return (
        f"For this model attention is {reading} to what drives the price: its rank correlation is "
        f"{shown(with_shap, '2')} with SHAP and {shown(with_permutation, '2')} with permutation importance. The latter "
        f"two correlate at {shown(rank_correlation(table['shap'], table['permutation']), '2')}."
    )


def factors_of(results: Results) -> list[str]:
    return [results.name(j) for j in results.layout.in_role("factor")]


def relativities(results: Results, factors: list[str] | None = None) -> Section:
    """The model's own tables where it has them, and otherwise its partial dependence."""
    if not {"relativities", "own_tables"} & results.evidence.keys():
        return Section("Relativities", [])
    own = results.with_pooled_tables().evidence.get("own_tables", pd.DataFrame(columns=["factor"]))
    names = factors or list(dict.fromkeys([*factors_of(results), *own["factor"]]))
    blocks: list[Block] = []
    notes = []
    for name in names:
        if len(table := own[own["factor"] == name]):
            blocks += _own_table(results, name, table)
            notes.append(_ON_TARIFF if results.layout.tariff else _OWN)
            if len(results.layout.terms) > 1:
                notes.append(_BLENDED)
        elif "relativities" in results.evidence:
            blocks += _partial_dependence(results, name)
            notes.append(_PARTIAL)
    note = " ".join([*dict.fromkeys(notes), f"A large factor's chart shows its {MOST_BARS} largest levels."])
    return Section("Relativities", [note, *blocks] if blocks else [])


def _own_table(results: Results, name: str, table: pd.DataFrame) -> list[Block]:
    columns: Columns = {
        "level": (name, "text"),
        "relativity": ("Relativity", "3"),
        "lower": ("95% from", "3"),
        "upper": ("95% to", "3"),
    }
    title = f"Relativity by {name}"
    if table["exposure"].isna().all():  # a two-way table
        clearest = table.loc[
            (np.log(table["relativity"]) / np.log(table["upper"] / table["lower"])).abs().nlargest(12).index
        ]
        return [Table.of(f"{title}: the clearest entries", clearest, columns)]
    curve = table.dropna(subset="value")
    is_curve = len(curve) > 2
    drawn = curve if is_curve else table[table["exposure"] > 0].nlargest(MOST_BARS, "exposure")
    drawn = drawn if is_curve else drawn.sort_values("level", key=natsort_keygen())
    values, low, high = (list(drawn[column]) for column in ("relativity", "lower", "upper"))
    series = Series("Relativity, with 95% interval", "price", "line" if is_curve else "point", values, low, high)
    # A cost model's tables all hold the book's exposure, those of severity too.
    heading = "Policy-years" if results.layout.basis else results.words.exposure_heading
    columns |= {"credibility": ("Z", "2"), "exposure": (heading, "count")}
    return [_chart(name, drawn, series, heading), Table.of(title, table, columns, detail=True)]


def _partial_dependence(results: Results, name: str) -> list[Block]:
    curves = results.evidence["relativities"]
    curve = curves[curves["factor"] == name]
    j = next(j for j in results.layout.in_role("factor") if results.name(j) == name)
    curve = curve[~curve["level"].isin(results.small_levels(j, curve["level"]))]
    if curve.empty:
        return [f"No level of {name} is held by enough policies to be shown."]
    is_curve = curve["value"].notna().all() and len(curve) > 2
    curve = curve if is_curve else curve.sort_values("level", key=natsort_keygen())
    if results.layout.bandings[j].kind == "levels":
        held = results.segments("one_way", j).set_index("segment")["exposure"]
        curve = curve.assign(exposure=curve["level"].map(held).fillna(0))
    values, low, high = (list(curve[column]) for column in ("relativity", "low", "high"))
    series = Series("Relativity, with the members' range", "price", "line" if is_curve else "point", values, low, high)
    columns: Columns = {"level": (name, "text"), "relativity": ("Relativity", "3")}
    columns |= {"low": ("Lowest member", "3"), "high": ("Highest member", "3")}
    heading = f"Holdout {results.words.exposure_unit}"
    columns["exposure"] = (heading, "count")
    return [_chart(name, curve, series, heading), Table.of(f"Relativity by {name}", curve, columns, detail=True)]


def _chart(name: str, table: pd.DataFrame, series: Series, exposure_title: str) -> Chart:
    is_curve = series.mark == "line"
    x = list(table["value" if is_curve else "level"])
    return Chart(
        f"Relativity by {name}",
        x,
        name,
        "Relativity",
        "2",
        [series],
        list(table["exposure"]) if "exposure" in table and table["exposure"].any() else None,
        reference=(1, "No effect"),
        x_style="plain" if is_curve else "text",
        exposure_title=exposure_title,
        ordered=is_curve,
    )


def directions_found(results: Results) -> dict[str, str]:
    """Rising, Falling or Mixed, for each factor that has a curve."""
    if "relativities" not in results.evidence:
        return {}
    slopes = (
        results.evidence["relativities"].groupby("factor", sort=False)[["slope_low", "slope_high"]].first().dropna()
    )
    found = {
        factor: "Rising" if low >= CLEAR_DIRECTION else "Falling" if high <= -CLEAR_DIRECTION else "Mixed"
        for factor, low, high in slopes.itertuples()
    }
    if "own_tables" in results.evidence:  # an enforced direction holds even where the curve is flat
        enforced = results.evidence["own_tables"].query("direction != 0")
        found |= dict(zip(enforced["factor"], enforced["direction"].map({1: "Rising", -1: "Falling"}), strict=True))
    return found


def register(results: Results) -> Section:
    found, entries = directions_found(results), results.paper.register_entries
    factors, rows = results.portfolio.schema.factors, []
    for factor in factors:
        if (
            (entry := entries.get(factor, RegisterEntry())).rationale
            or entry.source
            or entry.direction != "None expected"
        ):
            written = [entry.rationale or "Not written", entry.source or "Not written", entry.direction]
            rows.append([factor, *written, found.get(factor, "Not tested")])
    headings = ["Factor", "Rationale", "Source", "Expected direction", "Found"]
    blocks: list[Block] = [Table.of_text("", headings, rows)] if rows else []
    if bare := [factor for factor in factors if factor not in [row[0] for row in rows]]:
        blocks.append(f"No rationale, source or expected direction has been written for {listed(bare, len(bare))}.")
    return Section("Factor register", blocks)
