"""Why this price?"""

import numpy as np
import pandas as pd
from natsort import natsort_keygen

from ctcore.analysis.statistics import rank_correlation
from ctcore.review.credibility import overall_attention
from ctcore.review.paper import MISSING, RegisterEntry
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.wording import listed, shown

CLEAR_DIRECTION = 0.5  # every member's curve must correlate with the factor's rank at least this strongly


def importance(results: Results) -> Section:
    if "importance" not in results.evidence:
        return Section(
            "Drivers", ["Drivers need a model that can price changed policies; a column of predictions cannot."]
        )
    table = results.evidence["importance"].sort_values("shap", ascending=False)
    measures = {"shap": "Mean size of SHAP value", "permutation": "Permutation importance"}
    finding = f"By SHAP, the price is moved most by {listed(table['factor'].head(3))}."
    if results.layout.factors:
        table["attention"] = table["factor"].map(overall_attention(results))
        measures = {"attention": "Attention"} | measures
        finding += f" {_attention_as_a_guide(table)}"
    shares = table[list(measures)].clip(lower=0).pipe(lambda t: t / t.sum())
    columns: Columns = {
        "factor": ("Factor", "text"),
        "attention": ("Attention", "3"),
        "shap": (f"Mean SHAP size ({results.response.measure})", results.response.rate_style),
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
    blocks: list[Block] = []
    for factor in (factors or factors_of(results)) if "relativities" in results.evidence else ():
        curve = results.evidence["relativities"].pipe(lambda t, f=factor: t[t["factor"] == f])
        numeric = curve["value"].notna().all() and len(curve) > 1
        curve = curve if numeric else curve.sort_values("level", key=natsort_keygen())
        values, low, high = (list(curve[name]) for name in ("relativity", "low", "high"))
        series = Series(
            "Relativity, with the members' range", "price", "line" if numeric else "point", values, low, high
        )
        x, title = list(curve["value" if numeric else "level"]), f"Relativity by {factor}"
        columns: Columns = {"level": (factor, "text"), "relativity": ("Relativity", "3")}
        blocks += [
            Chart(
                title,
                x,
                factor,
                "Relativity",
                "2",
                [series],
                reference=(1, "Average"),
                x_style="plain" if numeric else "text",
            ),
            Table.of(
                title, curve, columns | {"low": ("Lowest member", "3"), "high": ("Highest member", "3")}, detail=True
            ),
        ]
    note = (
        "A relativity is the mean price if every policy had that value, over the mean price. Large factors show "
        "their 24 largest levels."
    )
    return Section("Relativities", [note, *blocks] if blocks else [], basis="A sample of the holdout.")


def directions_found(results: Results) -> dict[str, str]:
    """Rising, Falling or Mixed, for each factor that has a curve."""
    if "relativities" not in results.evidence:
        return {}
    slopes = (
        results.evidence["relativities"].groupby("factor", sort=False)[["slope_low", "slope_high"]].first().dropna()
    )
    return {
        factor: "Rising" if low >= CLEAR_DIRECTION else "Falling" if high <= -CLEAR_DIRECTION else "Mixed"
        for factor, low, high in slopes.itertuples()
    }


def register(results: Results) -> Section:
    found, rows = directions_found(results), []
    for factor in results.portfolio.mapping.factors or []:
        entry = results.paper.register_entries.get(factor, RegisterEntry())
        written = [entry.rationale or MISSING, entry.source or MISSING, entry.direction]
        rows.append([factor, *written, found.get(factor, "Not tested")])
    table = Table.of_text("Factor register", ["Factor", "Rationale", "Source", "Expected direction", "Found"], rows)
    return Section("Factor register", [table])
