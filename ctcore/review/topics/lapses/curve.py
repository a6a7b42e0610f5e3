"""Charts profit against the policies kept, as the overall change varies."""

import numpy as np
import pandas as pd

from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Series, Table
from ctcore.review.topics.lapses import ranges
from ctcore.review.topics.lapses.tables import LapseTables
from ctcore.review.topics.lapses.words import MoneyUnit, profit_name
from ctcore.wording import rounded_money, shown

LABELLED_EVERY = 0.1  # of overall change


def _points(tables: LapseTables) -> pd.DataFrame:
    return ranges.measures(tables.lapse_curve, tables.lapse_outcomes["policies"].max())


def finding(results: Results, tables: LapseTables) -> str:
    """Say where the curve is highest, and why that is no advice."""
    points, name = _points(tables), profit_name(tables.basis["expenses"])
    best = points.loc[points["profit"].idxmax()]
    change, amount = shown(best["change"], "change"), rounded_money(best["profit"], results.words.currency)
    if best["change"] == points["change"].max():
        sentence = f"{name} is still rising at {change}, where the curve ends."
    else:
        sentence = f"{name} is highest, at {amount}, near an overall change of {change}."
    if best["beyond_seen"] and not tables.is_judgement:
        sentence += " That lies beyond the price changes that were seen."
    return f"{sentence} This counts one year, and not what a lost customer would have brought in later ones."


def chart(results: Results, tables: LapseTables) -> Chart | None:
    """Draw the curve, with today and the proposal marked. There is none if the level does not move retention."""
    points, figures = _points(tables), ranges.estimates(results, tables.lapse_outcomes)
    if len(points) < 3 or np.ptp(points["retention"]) < 1e-6:
        return None
    unit, name = MoneyUnit.for_sum(results, figures["today"]["premium"]), profit_name(tables.basis["expenses"])
    points = points.sort_values("policies")
    x = np.unique([*points["policies"], figures["today"]["policies"]])
    # Today's tables are not the proposal's, so its point is off the curve. The line passes straight over that place.
    profit, change, beyond = (
        np.interp(x, points["policies"], points[column], np.nan, np.nan)
        for column in ("profit", "change", "beyond_seen")
    )
    steps = change / LABELLED_EVERY
    is_round = np.isin(x, points["policies"]) & np.isclose(steps, steps.round(), rtol=0, atol=1e-6)
    labels = [
        f"{value:+z.0%}".replace("+0%", "0%") if is_labelled else ""
        for value, is_labelled in zip(change, is_round, strict=True)
    ]
    is_seen = beyond == 0
    # The dashed line also takes the solid one's ends, so that the two meet.
    is_dashed = np.convolve(beyond > 0, np.ones(3), "same") > 0
    lines = [
        ("Within the price changes seen", "price", is_seen, is_seen),
        ("On a person's judgement" if tables.is_judgement else "Beyond those seen", "flat", is_dashed, ~is_seen),
    ]
    series = [
        Series(
            title,
            meaning,
            "line",
            np.where(is_drawn, profit / unit.size, np.nan).tolist(),
            labels=np.where(has_label, labels, "").tolist(),
        )
        for title, meaning, is_drawn, has_label in lines
        if has_label[np.isfinite(profit)].any()
    ]

    def marked(rates: str, amount: float) -> list[float]:
        place = np.abs(x - figures[rates]["policies"]).argmin()
        return [amount / unit.size if k == place else np.nan for k in range(len(x))]

    # The doubt in the level of cost moves the whole chart together, so the range drawn is that of the difference.
    today, gap = figures["today"]["profit"], figures["difference"]
    proposal = (marked("proposed", today + gap[f"profit{end}"]) for end in ("", "_low", "_high"))
    series.append(Series("Today's rates", "incumbent", "point", marked("today", today)))
    series.append(Series("Proposal, with 95% range against today", "actual", "point", *proposal))
    title = f"{name} against policies kept, as the overall change varies"
    return Chart(title, x.tolist(), "Policies kept", unit.heading(name), unit.style, series, x_style="count")


def blocks(results: Results, tables: LapseTables) -> list[Block]:
    """Return the finding, the chart and the figures behind it."""
    if not (drawn := chart(results, tables)):
        return []
    words, points = results.words, _points(tables)
    columns: Columns = {
        "change": ("Overall change", "change"),
        "policies": ("Policies kept", "count"),
        "retention": ("Retention", "percent"),
        "premium": (words.heading("Premium"), "count"),
        "loss_ratio": ("Loss ratio", "percent"),
        "profit": (words.heading(profit_name(tables.basis["expenses"])), "count"),
    }
    if not tables.is_judgement:
        points["seen"], columns["seen"] = np.where(points["beyond_seen"], "Beyond", "Within"), ("Changes seen", "text")
    explained = "The curve keeps the proposal's tables and limits, so today's rates need not lie on it."
    table = Table.of("After lapses, at each overall change", points, columns, detail=True)
    return [f"{finding(results, tables)} {explained}", drawn, table]
