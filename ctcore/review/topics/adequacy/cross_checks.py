"""Shows what an actuary checks by hand: the triangle, its chain ladder, loss ratios by period, and a back-test."""

import numpy as np
import pandas as pd

from ctcore.indication.development.chain_ladder import chain_ladder
from ctcore.portfolio.periods import day_of
from ctcore.responses.words import Words
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.tables import PeriodTables
from ctcore.wording import Style, day, listed, rounded_money

TITLE = "Cross-checks on development and trend"
MOST_AGES = 6  # in one printed table


def cross_checks(results: Results) -> Section:
    """Write the section of cross-checks, for a portfolio with dates."""
    if not results.has(PeriodTables):
        return Section(TITLE, [])
    return Section(TITLE, [*back_test(results), *_loss_ratios(results), *_triangles(results)], caption="All rows.")


def back_test(results: Results) -> list[Block]:
    """Say how the method would have done a year earlier, and then tabulate that by peril."""
    basis, words = Indication(results).basis, results.words
    if not (basis.outlook and (tests := basis.outlook.back_test)):
        return ["There is no back-test: that needs two years of claims for every peril."]
    forecast, now = tests[0].forecast, tests[0].now
    then, low, high, since = (
        rounded_money(x, words.currency) for x in (forecast.value, forecast.low, forecast.high, now.value)
    )
    place = "inside" if forecast.low <= now.value <= forecast.high else "outside"
    finding = (
        f"A year earlier, and with no trend or development set, the same method would have put the capped cost of the "
        f"latest twelve months at {then} (95% range {low} to {high}). It is now put at {since}, which is {place} that "
        "range."
    )
    missed = [test.peril for test in tests if not test.forecast.low <= test.now.value <= test.forecast.high]
    if names := [basis.perils[k].name for k in missed if k is not None]:
        finding += f" Outside its own range: {listed(names, 6)}."
    if basis.outlook.back_test_has_leakage:
        finding += " No movements show the earlier claims as they then stood, so the test had today's amounts."
    rows = [
        [
            "All perils" if test.peril is None else basis.perils[test.peril].name,
            *(test.forecast.value, test.forecast.low, test.forecast.high, test.now.value),
            test.now.value / test.forecast.value - 1,
        ]
        for test in tests
    ]
    columns: list[tuple[str, Style]] = [("Peril", "text")]
    columns += [(words.heading(name), "count") for name in ("Forecast", "95% from", "95% to", "Now put at")]
    return [finding, Table("The back-test", [*columns, ("Difference", "change")], rows)]


def _period(first: float, stop: float) -> str:
    """Name the period from day `first` up to day `stop`."""
    start, last = day_of(first), day_of(stop - 1)
    if (last.month, last.day) == (12, 31) and stop - first > 100:
        return str(last.year)
    if day_of(stop).day == 1 and last.month % 3 == 0 and stop - first < 100:
        return f"{last.year} Q{last.month // 3}"
    return f"To {last:%b %Y}" if (day_of(stop).day == 1 or start.day == 1) else f"To {day(last)}"


def _loss_ratios(results: Results) -> list[Block]:
    indication, table, words = Indication(results), results.tables(PeriodTables).by_period, results.words
    then, now = indication.volumes
    what = "Loss ratio" if indication.has_premium else words.heading(words.of_each("Cost"))
    style: Style = "percent" if indication.has_premium else "2"
    table = table.sort_values("stop").assign(
        period=lambda rows: [_period(*ends) for ends in rows[["first", "stop"]].to_numpy()]
    )
    volumes = dict.fromkeys(["exposure", then, now], "first")
    whole = table.groupby("period", sort=False).agg(
        dict.fromkeys(["incurred", "developed", "projected"], "sum") | volumes
    )
    ratios = {
        "As reported": ("flat", whole["incurred"] / whole[then]),
        "Smoothed and developed": ("glm", whole["developed"] / whole[then]),
        "Restated to the rate period": ("price", (whole["projected"] / whole[now]).where(whole["projected"] > 0)),
    }
    series = [Series(name, meaning, "line", list(values)) for name, (meaning, values) in ratios.items()]
    blocks: list[Block] = [
        Chart(
            f"{what} by period of loss",
            list(whole.index),
            "",
            what,
            style,
            series,
            list(whole["exposure"]),
            exposure_title=words.exposure_heading,
        )
    ]
    of = " (each on the whole premium)" if indication.has_premium and len(indication.basis.perils) > 1 else ""
    for title, cost, volume in (("as reported", "incurred", then), ("restated", "projected", now)):
        by_peril = table.assign(ratio=table[cost] / table[volume]).pivot(
            index="period", columns="peril", values="ratio"
        )
        by_peril = by_peril.loc[whole.index].rename(columns=str)
        columns: Columns = {"period": ("Period of loss", "text")}
        columns |= {str(k): (peril.name, style) for k, peril in enumerate(indication.basis.perils)}
        columns |= {"all": ("All perils", style)} if len(indication.basis.perils) > 1 else {}
        blocks.append(
            Table.of(f"{what} by peril, {title}{of}", by_peril.assign(all=by_peril.sum(axis=1)).reset_index(), columns)
        )
    return blocks


def _cells(results: Results) -> pd.DataFrame | None:
    return tables.triangle if (tables := results.find(PeriodTables)) else None


def triangle_of(cells: pd.DataFrame, peril: int | None = None) -> pd.DataFrame:
    """Lay out cumulative incurred, with a row for each period of loss and a column for each age in months."""
    cells = cells if peril is None else cells[cells["peril"] == peril]
    return cells.pivot_table(index="origin", columns="age", values="incurred", aggfunc="sum")


def chain_ladder_reserve(results: Results) -> float | None:
    """Return what the plain chain ladder adds to reported cost, if there is a triangle."""
    cells = _cells(results)
    return None if cells is None else float(chain_ladder(triangle_of(cells))[1]["reserve"].sum())


def _triangles(results: Results) -> list[Block]:
    cells, reserve = _cells(results), chain_ladder_reserve(results)
    if cells is None or reserve is None:
        return ["There is no triangle: that needs each claim's date of loss, and the dates of its movements."]
    indication, words = Indication(results), results.words
    claims, perils = indication.claims, indication.basis.perils
    reported, added = words.total(claims["incurred"]), words.total(claims["developed"] - claims["loaded"])
    finding = (
        f"The plain chain ladder, on uncapped amounts and with no tail, adds {words.total(reserve)} to the {reported} "
        f"reported. The review adds {added} to its capped and loaded cost: it follows a curve by the month, and has a "
        "tail."
    )
    blocks: list[Block] = [
        finding,
        *_triangle(words, triangle_of(cells), "all perils" if len(perils) > 1 else "all claims"),
    ]
    for k in cells["peril"].unique() if len(perils) > 1 else ():
        blocks += _triangle(words, triangle_of(cells, int(k)), perils[k].name)[-1:]
    return blocks


def _triangle(words: Words, triangle: pd.DataFrame, name: str) -> list[Block]:
    """Tabulate a triangle, a few ages at a time, and last its chain ladder."""
    heading = words.heading
    links, projected = chain_ladder(triangle)
    length = float(triangle.columns.min()) * 30.4 if len(triangle) < 2 else float(np.diff(triangle.index).max())
    periods = [_period(stop - length, stop) for stop in triangle.index]
    steps = ["", *(f"{link:.3f}" for link in links)]
    blocks: list[Block] = []
    for start in range(0, triangle.shape[1], MOST_AGES):
        part = triangle.iloc[:, start : start + MOST_AGES]
        rows = [
            [period, *("" if np.isnan(v) else v for v in row)]
            for period, row in zip(periods, part.to_numpy(), strict=True)
        ]
        rows = [row for row in rows if any(cell != "" for cell in row[1:])]
        columns: list[tuple[str, Style]] = [
            ("Period of loss", "text"),
            *((f"{age:.0f} months", "count") for age in part.columns),
        ]
        title = f"{heading(f'Reported cost of {name}')}, by age{', continued' if start else ''}"
        blocks.append(Table(title, columns, [*rows, ["Link from the age before", *steps[start : start + MOST_AGES]]]))
    total = (
        projected.sum().to_frame().T.assign(factor=projected["ultimate"].sum() / (projected["latest"].sum() or np.nan))
    )
    ladder: Columns = {
        "period": ("Period of loss", "text"),
        "latest": (heading("Reported"), "count"),
        "factor": ("Factor", "3"),
    }
    ladder |= {"ultimate": (heading("Ultimate"), "count"), "reserve": (heading("Still to come"), "count")}
    table = pd.concat([projected, total]).assign(period=[*periods, "Total"])
    return [*blocks, Table.of(f"The chain ladder for {name}", table, ladder)]
