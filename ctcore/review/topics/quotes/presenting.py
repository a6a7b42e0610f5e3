"""Shows one policy's price, step by step."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ctcore.predictors.predictor import Waterfall
from ctcore.responses.words import Words
from ctcore.review import waterfalls
from ctcore.review.exhibits import largest_factors
from ctcore.review.sections import Block, Chart, Columns, Section, Table
from ctcore.tariff.premium import PAYS_NOW


def one_policy(
    words: Words, waterfall: Waterfall, policy: pd.DataFrame, scores: "pd.Series", as_written: float
) -> Section:
    """Write the section that explains one price. `as_written` is the price before any what-if change."""
    steps, prior, price = waterfall.steps, waterfall.start, scores["price"]
    steps = steps.assign(value=[_shown(policy[name].iloc[0]) if name in policy else "" for name in steps["name"]])
    first = {"name": "Prior estimate", "effect": prior, "attention": scores.get("prior_weight")}
    rows = pd.DataFrame([first, *steps.to_dict("records"), {"name": "Price", "effect": price}])
    rows = rows.assign(effect=words.scaled(rows["effect"])).dropna(axis=1, how="all").astype(object).fillna("")
    columns: Columns = {
        "name": ("Step", "text"),
        "value": ("Value", "text"),
        "multiplier": ("Multiplier", "3"),
        "effect": (words.axis, "2" if words.is_money else "3"),
    }
    columns |= {"z": ("Z (credibility of the value)", "3"), "attention": ("Attention", "3")}

    sentences = [f"This risk is priced at {words.rate(price)}, against a prior of {words.figure(prior)}."]
    if "proposed" in scores:
        sentences = [
            f"The proposed premium is {words.rate(scores['proposed'])}. It rests on a "
            f"{words.measure} of {words.figure(price)}, against a prior of {words.figure(prior)}."
        ]
    if "lower" in scores:
        low, high = words.figure(scores["lower"]), words.figure(scores["upper"])
        interval = f"95% interval of its true {words.measure} is {low} to {high}."
        if "fitted" in scores:
            sentences.append(
                f"Before the changes, the model gives {words.figure(scores['fitted'])}, and the {interval}"
            )
        else:
            sentences.append(f"The {interval}")
    if "prior_weight" in scores:
        sentences.append(f"P, the weight on the prior, is {scores['prior_weight']:.3f}.")
    charted = largest_factors(steps.set_index("name")["effect"]).rename_axis("name").reset_index(name="effect")
    blocks: list[Block] = []
    if as_written and not np.isclose(price, as_written):
        blocks.append(
            f"Your changes move the predicted {words.measure} by {price / as_written - 1:+.1%}, from "
            f"{words.rate(as_written)}."
        )
    blocks += [
        " ".join(sentences),
        _chart(words, prior, charted),
        waterfall.note,
        Table.of("The steps", rows, columns),
    ]
    return Section("Why this price", blocks)


def by_peril(words: Words, perils: pd.DataFrame) -> Table:
    """Tabulate one policy's frequency, severity and cost for each peril."""
    columns: Columns = {
        "peril": ("Peril", "text"),
        "frequency": ("Frequency", "rate" if words.rate_unit.is_time else "3"),
        "frequency_weight": ("Its P", "2"),
    }
    columns |= {"severity": (words.heading("Capped severity"), "count"), "severity_weight": ("Its P", "2")}
    columns |= {"loading": ("Loading", "3"), "cost": (words.heading("Cost"), "2")}
    columns |= {"cost_low": ("95% from", "2"), "cost_high": ("95% to", "2")}
    title = "Frequency x severity x loading, for each peril"
    if "frequency" not in perils:
        title, perils = "The cost of each peril", perils.drop(columns="loading", errors="ignore")
    return Table.of(title, perils.astype(object).fillna(""), columns)


def to_premium(words: Words, steps: dict[str, float]) -> list[Block]:
    """Tabulate the steps from one policy's cost to what it pays, and chart them if there are several."""
    reached = pd.Series(steps).drop(PAYS_NOW, errors="ignore")
    effects, total = reached.diff().fillna(reached.iloc[0]), words.heading(words.of_each("Total", "for"))
    rows = [
        [name, "" if name in (PAYS_NOW, reached.index[0]) else effects[name], figure] for name, figure in steps.items()
    ]
    table = Table("From that cost to the premium", [("Step", "text"), ("Adds", "2"), (total, "2")], rows)
    moves = effects.iloc[1:].loc[lambda effect: effect.abs() >= 0.005]
    if len(moves) < 2:
        return [table]
    chart = _chart(words, reached.iloc[0], moves.rename_axis("name").reset_index(name="effect"))
    labels = [name.partition(",")[0] for name in (reached.index[0], *moves.index, "Price paid")]
    series = [replace(chart.series[0], name="Cost and price"), *chart.series[1:]]
    blocks: list[Block] = [
        replace(chart, title="From cost to the price paid", x=labels, y_title=total, series=series),
        table,
    ]
    if "Commission" in steps:
        blocks.append(
            "Claims are at each peril's indicated level. Any scaling, minimum or limit comes after the build-up, and "
            "its own commission and variable expense are within its step."
        )
    return blocks


def _shown(value: object) -> str:
    if pd.isna(value):
        return "(missing)"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _chart(words: Words, prior: float, steps: pd.DataFrame) -> Chart:
    reached = words.scaled([prior, *(prior + steps["effect"].cumsum())])
    series = waterfalls.waterfall(reached, ("Prior and price", "Raises the price", "Lowers the price"), "2")
    return Chart("From the prior to the price", ["Prior", *steps["name"], "Price"], "", words.axis, "2", series)
