"""Why this price?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from natsort import natsort_keygen

from ctcore.analysis.statistics import rank_correlation
from ctcore.review.case import FREQUENCY, Case, per_hundred
from ctcore.review.credibility import mean_attention
from ctcore.review.paper import MISSING, RegisterEntry
from ctcore.review.sections import Block, Chart, Section, Series, Style, Table, Verdict, shown
from ctcore.wording import listed

CLEAR_DIRECTION = 0.5  # every member's curve must correlate with the factor's rank at least this strongly


def importance(case: Case) -> Section:
    if "importance" not in case.evidence:
        return Section(
            "Drivers", ["Drivers need a model that can price changed policies; a column of predictions cannot."]
        )
    table = case.evidence["importance"].sort_values("shap", ascending=False)
    table["attention"] = table["factor"].map(mean_attention(case, case.segments("one_way", case.layout.segments[0], 1)))
    with_shap, with_permutation = (
        rank_correlation(table["attention"], table[name]) for name in ("shap", "permutation")
    )
    least = np.min([with_shap, with_permutation])
    reading = "a good guide" if least >= 0.8 else "a rough guide" if least >= 0.5 else "not shown to be a guide"
    measures = {"attention": "Attention", "shap": "Mean size of SHAP value", "permutation": "Permutation importance"}
    shares = table[list(measures)].clip(lower=0).pipe(lambda t: t / t.sum())
    columns: dict[str, tuple[str, Style]] = {
        "factor": ("Factor", "text"),
        "attention": ("Attention", "3"),
        "shap": ("Mean SHAP size (frequency)", "rate"),
    }
    columns |= {
        "permutation": ("Deviance rise if shuffled", "3"),
        "permutation_low": ("95% from", "3"),
        "permutation_high": ("95% to", "3"),
    }
    blocks: list[Block] = [
        f"By SHAP, the price is moved most by {listed(table['factor'].head(3))}. For this model attention is "
        f"{reading} to what drives the price: its rank correlation is {shown(with_shap, '2')} with SHAP and "
        f"{shown(with_permutation, '2')} with permutation importance. The latter two correlate at "
        f"{shown(rank_correlation(table['shap'], table['permutation']), '2')}.",
        Chart(
            "Three measures of each factor's part",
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


def relativities(case: Case, factors: list[str] | None = None) -> Section:
    blocks: list[Block] = []
    for factor in (case.layout.factors if factors is None else factors) if "relativities" in case.evidence else ():
        curve = case.evidence["relativities"].pipe(lambda t, f=factor: t[t["factor"] == f])
        numeric = curve["value"].notna().all() and len(curve) > 1
        curve = curve if numeric else curve.sort_values("level", key=natsort_keygen())
        values, low, high = (list(curve[name]) for name in ("relativity", "low", "high"))
        series = Series(
            "Relativity, with the members' range", "price", "line" if numeric else "point", values, low, high
        )
        x, title = list(curve["value" if numeric else "level"]), f"Relativity by {factor}"
        columns: dict[str, tuple[str, Style]] = {"level": (factor, "text"), "relativity": ("Relativity", "3")}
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


def register(case: Case, entries: Mapping[str, RegisterEntry]) -> Section:
    curves = case.evidence.get("relativities", pd.DataFrame(columns=["factor", "slope_low", "slope_high"]))
    slopes = curves.groupby("factor")[["slope_low", "slope_high"]].first().dropna()
    rows, tested, against = [], 0, []
    for factor in case.portfolio.mapping.factors or []:
        entry, found = entries.get(factor, RegisterEntry()), "Not tested"
        if factor in slopes.index:
            low, high = slopes.loc[factor].to_numpy(float)
            found = "Rising" if low >= CLEAR_DIRECTION else "Falling" if high <= -CLEAR_DIRECTION else "Mixed"
            if entry.direction in ("Rising", "Falling"):
                tested += 1
                against += [f"{factor} (expected {entry.direction.lower()}, found {found.lower()})"] * (
                    found != entry.direction
                )
        rows.append([factor, entry.rationale or MISSING, entry.source or MISSING, entry.direction, found])
    check = "Factors move as expected"
    if not tested:
        verdict = Verdict(check, "not tested", "The factor register gives no expected direction that could be tested.")
    elif against:
        verdict = Verdict(check, "amber", f"Not as expected: {listed(against)}.")
    else:
        verdict = Verdict(check, "green", f"All expected directions hold in every member ({tested} tested).")
    table = Table.of_text("Factor register", ["Factor", "Rationale", "Source", "Expected direction", "Found"], rows)
    return Section("Factor register", [table], [verdict])


def one_policy(steps: pd.DataFrame, prior: float, prior_weight: float, as_written: float) -> Section:
    """`steps` has `name`, `value`, `effect`, `z` and `attention`. The prior plus the effects is the price."""
    reached = prior + steps["effect"].cumsum()
    price, gap = float(reached.iloc[-1]), [np.nan]
    base = per_hundred([0, *(reached - steps["effect"]), 0])
    series = [
        Series("Prior and price", "price", "bar", per_hundred([prior, *gap * len(steps), price]), base),
        Series(
            "Raises the price",
            "up",
            "bar",
            per_hundred([*gap, *steps["effect"].where(steps["effect"] >= 0), *gap]),
            base,
        ),
        Series(
            "Lowers the price",
            "down",
            "bar",
            per_hundred([*gap, *steps["effect"].where(steps["effect"] < 0), *gap]),
            base,
        ),
    ]
    rows = [
        [name, value, 100 * effect, z, a]
        for name, value, effect, z, a in steps[["name", "value", "effect", "z", "attention"]].to_numpy()
    ]
    rows = [["Prior estimate", "", 100 * prior, "", prior_weight], *rows, ["Price", "", 100 * price, "", 1.0]]
    columns: list[tuple[str, Style]] = [
        ("Step", "text"),
        ("Value", "text"),
        (FREQUENCY, "3"),
        ("Z (credibility of the value)", "3"),
        ("Attention", "3"),
    ]
    blocks: list[Block] = [
        f"This policy is priced at {100 * price:.2f} claims per 100 policy-years, against a prior of "
        f"{100 * prior:.2f}. P, the weight on the prior, is {prior_weight:.3f}. The steps are Shapley values, and add "
        "up to the price.",
        Chart("From the prior to the price", ["Prior", *steps["name"], "Price"], "", FREQUENCY, "2", series),
        Table("The steps", columns, rows),
    ]
    if not np.isclose(price, as_written):
        blocks.insert(
            0,
            f"Your changes move the price by {price / as_written - 1:+.1%}, from {100 * as_written:.2f} claims per "
            "100 policy-years.",
        )
    return Section("Why this price", blocks)
