"""Shows why a price is what it is: each factor's importance, its relativities, and the factor register."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
from natsort import natsort_keygen

from ctcore.analysis.evidence import in_part
from ctcore.analysis.statistics import rank_correlation
from ctcore.families import LOG
from ctcore.models.manual.factors import Standardiser
from ctcore.responses.parts import Part
from ctcore.review import disclosure
from ctcore.review.exhibits import MOST_BARS, with_ends
from ctcore.review.paper import RegisterEntry
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.review.topics.accuracy import perils
from ctcore.review.topics.accuracy.tables import PerilTables
from ctcore.review.topics.credibility.presenting import shipped_attention
from ctcore.review.topics.drivers.tables import DriverTables, RelativityTables
from ctcore.wording import capitalised, listed, shown

NO_EFFECT = 0.0005  # a relativity this near to 1 is printed as 1
CLEAR_DIRECTION = 0.5  # every member's curve must correlate with the factor's rank at least this strongly
_MODELS_TABLES = (
    "These are the model's own tables: each relativity multiplies the prior, before any interaction. Z is the "
    "credibility of a value's own experience."
)
_ON_TARIFF = (
    "These are the model's own tables: each relativity multiplies the current tariff's rate, before any interaction."
)
_BLENDED = "Tables of frequency and severity, and of different perils, are put together as for an average policy."
_PARTIAL = (
    "Where the model has no table for a factor, a relativity is the mean price of a sample of policies if every "
    "policy had that value, over its mean price."
)


def importance(results: Results) -> Section:
    """Write the section that ranks the factors by SHAP, permutation importance and attention."""
    if not (tables := results.find(DriverTables)):
        return Section(
            "Drivers", ["Drivers need a model that can price changed policies; a column of predictions cannot."]
        )
    table, words = tables.importance.sort_values("shap", ascending=False), results.words
    measures = {"shap": "Mean size of SHAP value", "permutation": "Permutation importance"}
    moved = "moved from the current tariff" if results.layout.tariff else "moved"
    finding = f"By SHAP, the {words.estimate} is {moved} most by {listed(table['factor'].head(3))}."
    if results.layout.factors:
        table["attention"] = table["factor"].map(shipped_attention(results))
        measures = {"attention": "Attention"} | measures
        finding += f" {results.words.reworded(_attention_as_a_guide(table))}"
    shares = table[list(measures)].clip(lower=0).pipe(lambda t: t / t.sum()).head(MOST_BARS)
    leading = f" (the leading {len(shares)} of {len(table)})" if len(shares) < len(table) else ""
    columns: Columns = {
        "factor": ("Factor", "text"),
        "attention": ("Attention", "3"),
        "shap": words.rate_column("Mean SHAP size"),
    }
    columns |= with_ends("permutation", "Deviance rise if shuffled", "3")
    blocks: list[Block] = [
        finding,
        Chart(
            f"Each factor's part, by each measure{leading}",
            list(table["factor"].head(MOST_BARS)),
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
    caption = "Samples of the holdout, before any in-context learning."
    if results.layout.has_refit:
        caption = (
            "Permutation importance is the tested fit's, on the holdout. SHAP and attention are the refit's. All are "
            "before any in-context learning."
        )
    if not results.response.sets_prices:
        caption = f"{results.holdout_caption} The price change has no attention, since it has no table."
    return Section("Drivers", blocks, caption=caption)


def _attention_as_a_guide(table: pd.DataFrame) -> str:
    with_shap, with_permutation = (
        rank_correlation(table["attention"], table[name]) for name in ("shap", "permutation")
    )
    if np.isnan(least := np.min([with_shap, with_permutation])):
        return "Too few factors differ to show whether attention is a guide to what drives the price."
    reading = "a good guide" if least >= 0.8 else "a rough guide" if least >= 0.5 else "not shown to be a guide"
    return (
        f"For this model attention is {reading} to what drives the price: its rank correlation is "
        f"{shown(with_shap, '2')} with SHAP and {shown(with_permutation, '2')} with permutation importance. The latter "
        f"two correlate at {shown(rank_correlation(table['shap'], table['permutation']), '2')}."
    )


def pooled_tables(results: Results) -> dict[str, pd.DataFrame]:
    """Return each of the model's own tables, by name, as a document may show it: with no small level named."""
    if not (stored := results.find(RelativityTables)):
        return {}
    tables = {str(name): table for name, table in stored.own_tables.groupby("factor", sort=False)}
    small_levels: dict[str, set[str]] = {name: set() for name in results.factor_columns}
    for name, j in results.factor_columns.items():
        if name in tables:
            is_small = results.is_small_row(j, tables[name])
            small_levels[name] = set(tables[name]["level"][is_small])
            tables[name] = disclosure.pooled_relativities(tables[name], is_small)
    for first, second in permutations(small_levels, 2):
        if (name := f"{first} x {second}") in tables and name not in small_levels:
            labels = disclosure.without_levels(tables[name]["level"], small_levels[first] | small_levels[second])
            tables[name] = tables[name].assign(level=labels)
    return tables


def relativities(results: Results, factors: list[str] | None = None) -> Section:
    """Write the section of relativities: the model's own tables where it has them, or else its partial dependence."""
    tables, repriced = pooled_tables(results), results.find(DriverTables)
    blocks: list[Block] = []
    notes = []
    for name in factors or dict.fromkeys([*results.factor_columns, *tables]):
        if name in tables:
            blocks += own_table(results, name, tables[name])
            notes.append(_what_tables_multiply(results))
            if len(results.layout.terms) > 1:
                notes.append(_BLENDED)
        elif repriced:
            blocks += _partial_dependence(results, name, repriced.relativities)
            notes.append(results.words.reworded(_PARTIAL))
    note = " ".join([*dict.fromkeys(notes), f"A large factor's chart shows its {MOST_BARS} largest levels."])
    return Section("Relativities", [note, *blocks] if blocks else [])


def _what_tables_multiply(results: Results) -> str:
    if results.layout.tariff:
        return _ON_TARIFF
    if results.response.link == LOG:
        return _MODELS_TABLES
    return (
        f"These are the model's own tables: each relativity multiplies the odds of a {results.words.noun}. Z is the "
        "credibility of a value's own experience."
    )


def relativities_by_peril(results: Results) -> Section:
    """Write the section of each peril's tables of frequency and severity. One that changes no price is only named."""
    blocks: list[Block] = []
    for part in perils.scores(results).index if results.has(PerilTables) else ():
        stored = RelativityTables.from_stored(in_part(part, results.evidence))
        if stored and Part.named(part).measure != "cost":
            blocks += _of_one_part(replace(results, layout=results.layout.of_part(part)).with_tables(stored))
    return Section("Relativities by peril", blocks)


def _of_one_part(results: Results) -> list[Block]:
    name, prior = capitalised(results.words.name), results.layout.on_rows("all").prior
    rows = results.tables(RelativityTables).own_tables
    reach = (rows["relativity"] - 1).abs().groupby(rows["factor"], sort=False).max()
    flat, moving = list(reach.index[reach < NO_EFFECT]), list(reach.index[reach >= NO_EFFECT])
    sentences = [f"{name} has a prior of {results.words.rate(prior)}."] if prior else []
    if flat:
        sentences.append(f"Every relativity is 1.000 for {listed(flat, len(flat))}." if moving else f"{name} is flat.")
    blocks: list[Block] = [" ".join(sentences)] if sentences else []
    tables = pooled_tables(results)
    for factor in moving:
        shown_as = own_table(results, factor, tables[factor], f"{name}: relativity by {factor}")
        blocks += [replace(block, detail=False) for block in shown_as if isinstance(block, Table)]
    return blocks


def own_table(results: Results, name: str, table: pd.DataFrame, title: str = "") -> list[Block]:
    """Chart and tabulate one of `pooled_tables`. A two-way table has only its clearest entries, and no chart."""
    columns: Columns = {
        "level": (name, "text"),
        "relativity": ("Relativity", "3"),
        "lower": ("95% from", "3"),
        "upper": ("95% to", "3"),
    }
    title = title or f"Relativity by {name}"
    if table["exposure"].isna().all():  # a two-way table
        clarity = (np.log(table["relativity"]) / np.log(table["upper"] / table["lower"])).abs()
        clearest = table.loc[clarity.nlargest(12).index]
        return [Table.of(f"{title}: the clearest entries", clearest, columns)]
    curve = table.dropna(subset="value")
    is_curve = len(curve) > 2
    drawn = curve
    if not is_curve:
        drawn = table[table["exposure"] > 0].nlargest(MOST_BARS, "exposure").sort_values("level", key=natsort_keygen())
    values, low, high = (list(drawn[column]) for column in ("relativity", "lower", "upper"))
    series = Series("Relativity, with 95% interval", "price", "line" if is_curve else "point", values, low, high)
    # A cost model's tables all hold the book's exposure, those of severity too.
    heading = results.words.book_exposure_heading
    columns |= {"credibility": ("Z", "2"), "exposure": (heading, "count")}
    return [_chart(name, drawn, series, heading), Table.of(title, table, columns, detail=True)]


def _partial_dependence(results: Results, name: str, curves: pd.DataFrame) -> list[Block]:
    curve, j = curves[curves["factor"] == name], results.factor_columns[name]
    curve = curve[~curve["level"].isin(results.small_levels(j, curve["level"]))]
    if curve.empty:
        return [f"No level of {name} is held by enough policies to be shown."]
    is_curve = curve["value"].notna().all() and len(curve) > 2
    curve = curve if is_curve else curve.sort_values("level", key=natsort_keygen())
    if results.layout.bandings[j].kind == "levels":
        exposure = results.one_way(j).set_index("segment")["exposure"]
        curve = curve.assign(exposure=curve["level"].map(exposure).fillna(0))
    values, low, high = (list(curve[column]) for column in ("relativity", "low", "high"))
    series = Series("Relativity", "price", "line" if is_curve else "point", values)
    columns: Columns = {"level": (name, "text"), "relativity": ("Relativity", "3")}
    if results.response.sets_prices:  # a model of retention has no members
        series = replace(series, name="Relativity, with the networks' range", low=low, high=high)
        columns |= {"low": ("Lowest network", "3"), "high": ("Highest network", "3")}
    heading = f"Holdout {results.words.exposure_unit}"
    columns["exposure"] = (heading, "count")
    return [_chart(name, curve, series, heading), Table.of(f"Relativity by {name}", curve, columns, detail=True)]


def _chart(name: str, table: pd.DataFrame, series: Series, exposure_title: str) -> Chart:
    is_curve = series.mark == "line"
    x = list(table["value" if is_curve else "level"])
    exposure = list(table["exposure"]) if "exposure" in table and table["exposure"].any() else None
    scale = Standardiser.of(np.array(x), np.array(exposure or [1.0] * len(x))) if is_curve else Standardiser()
    return Chart(
        f"Relativity by {name}",
        x,
        name,
        "Relativity",
        "2",
        [series],
        exposure,
        reference=(1, "No effect"),
        x_style="plain" if is_curve else "text",
        exposure_title=exposure_title,
        ordered=is_curve,
        log_from=scale.unit,
    )


def directions_found(results: Results) -> dict[str, str]:
    """Return "Rising", "Falling" or "Mixed" for each factor that has a curve."""
    if not (repriced := results.find(DriverTables)):
        return {}
    slopes = repriced.relativities.groupby("factor", sort=False)[["slope_low", "slope_high"]].first().dropna()
    directions = {
        factor: "Rising" if low >= CLEAR_DIRECTION else "Falling" if high <= -CLEAR_DIRECTION else "Mixed"
        for factor, low, high in slopes.itertuples()
    }
    if stored := results.find(RelativityTables):  # an enforced direction holds even where the curve is flat
        enforced = stored.own_tables.query("direction != 0")
        directions |= dict(
            zip(enforced["factor"], enforced["direction"].map({1: "Rising", -1: "Falling"}), strict=True)
        )
    return directions


def register(results: Results) -> Section:
    """Write the factor register: what the preparer expects of each factor, beside what was found."""
    directions, entries = directions_found(results), results.paper.register_entries
    rows, bare = [], []
    for factor in results.portfolio.schema.factors:
        entry = entries.get(factor, RegisterEntry())
        if entry.rationale or entry.source or entry.direction != "None expected":
            written = [entry.rationale or "Not written", entry.source or "Not written", entry.direction]
            rows.append([factor, *written, directions.get(factor, "Not tested")])
        else:
            bare.append(factor)
    headings = ["Factor", "Rationale", "Source", "Expected direction", "Found"]
    blocks: list[Block] = [Table.of_text("", headings, rows)] if rows else []
    if bare:
        blocks.append(f"No rationale, source or expected direction has been written for {listed(bare, len(bare))}.")
    return Section("Factor register", blocks)
