"""The charts and table columns that several sections share."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis.rivals import FITTED, FLAT, title_of
from ctcore.responses.words import Words
from ctcore.review.sections import Chart, Columns, Series, Table
from ctcore.wording import Style, shown

MOST_BARS = 24
LEAST_BAND_SHARE = 0.02  # of exposure
WEIGHT = "P, the weight on the prior"
P: Columns = {"prior_weight": ("P (weight on the prior)", "3")}
ROWS: Columns = {"rows": ("Rows", "count")}


def with_ends(name: str, heading: str, style: Style) -> Columns:
    """Return the columns of a figure and its interval, which a table has as `<name>_low` and `<name>_high`."""
    return {name: (heading, style), f"{name}_low": ("95% from", style), f"{name}_high": ("95% to", style)}


AE = with_ends("ae", "A/E", "2")


def points(title: str, meaning: str, table: pd.DataFrame, name: str) -> Series:
    """Return a column of a table as points on a chart, with the interval that `with_ends` would tabulate."""
    return Series(title, meaning, "point", list(table[name]), list(table[f"{name}_low"]), list(table[f"{name}_high"]))


def largest_factors(amounts: "pd.Series") -> "pd.Series":
    """Keep factors' amounts to the bars that a chart can label: the largest, in their order, then the rest as one."""
    if len(amounts) <= MOST_BARS:
        return amounts
    is_shown = (amounts.abs().rank(ascending=False, method="first") < MOST_BARS).to_numpy()
    return pd.concat([amounts[is_shown], pd.Series({f"All {(~is_shown).sum()} others": amounts[~is_shown].sum()})])


def without_slivers(bands: pd.DataFrame) -> pd.DataFrame:
    """Join each band of price that tied prices have left nearly empty to the one before it, or else the one after."""
    is_full = bands["exposure"] >= LEAST_BAND_SHARE * bands["exposure"].sum()
    how = dict.fromkeys(bands.select_dtypes("number").columns, "sum") | {"lowest": "min", "highest": "max"}
    return bands.groupby(is_full.cumsum().clip(lower=1).to_numpy()).agg(how).reset_index(drop=True)


def coarse_style(words: Words) -> Style:
    """Return the format of an expected total, or of a rate on a chart: money is written without its pence."""
    return "count" if words.is_money else "1"


def error_against(lead: Any, name: str, deviance: float) -> str:
    """Write a lead in deviance, from a row that has it and its interval, as a share of the other's `deviance`."""
    figure, low, high = (lead[f"{name}{end}"] / deviance if deviance > 0 else np.nan for end in ("", "_low", "_high"))
    way = "lower"
    if figure < 0:
        way, figure, low, high = "higher", -figure, -high, -low
    return f"{way} by {shown(figure, 'rate')} (95% interval {shown(low, 'rate')} to {shown(high, 'rate')})"


def claims(words: Words) -> Columns:
    """Return the column of actual claims."""
    is_restated = words.is_money and words.restated_as
    return {"claims": (words.heading("Restated cost") if is_restated else words.claims_heading, "count")}


def expected(words: Words) -> Columns:
    """Return the columns of expected claims and A/E."""
    return {"expected": (words.heading("Expected"), coarse_style(words)), **AE}


def volume(words: Words) -> Columns:
    """Return the columns of exposure and actual claims."""
    return {"exposure": (words.exposure_heading, "count"), **claims(words)}


def price(words: Words) -> Columns:
    """Return the column of the model's rate."""
    return {"price": words.rate_column(f"Model {words.measure}")}


def observed(words: Words, table: pd.DataFrame) -> Series:
    """Return the actual rate with its interval, as points on a chart."""
    values, low, high = (words.scaled(table[name]) for name in ("observed", "observed_low", "observed_high"))
    return Series("Actual, with 95% interval", "actual", "point", values, low, high)


def one_way_chart(
    words: Words,
    title: str,
    column: str,
    table: pd.DataFrame,
    models: list[str],
    prior: float | None = None,
    *,
    ordered: bool = True,
) -> Chart:
    """Chart a table of estimates: exposure bars, the actual rate with its interval, and each model's rate."""
    lines = [Series(title_of(name), name, "line", words.scaled(table[name])) for name in models if name != FLAT.id]
    if "price_low" in table:
        about = FITTED.id if FITTED.id in table else "price"
        low, high = (words.scaled(table[end].fillna(table[about])) for end in ("price_low", "price_high"))
        lines = [
            replace(line, name=f"{line.name}, with 95% {'band' if ordered else 'interval'}", low=low, high=high)
            if line.meaning == about
            else line
            for line in lines
        ]
    return Chart(
        title,
        list(table["segment"]),
        column,
        words.axis,
        coarse_style(words),
        [*lines[::-1], observed(words, table)],
        list(table["exposure"]),
        None if prior is None else (words.scale * prior, "Prior estimate"),
        exposure_title=words.exposure_heading,
        ordered=ordered,
    )


def segment_table(words: Words, title: str, column: str, table: pd.DataFrame) -> Table:
    """Tabulate the figures behind `one_way_chart`."""
    columns: Columns = {"segment": (column, "text"), **ROWS, **volume(words), **expected(words)}
    columns |= {"observed": words.rate_column(f"Actual {words.measure}"), **price(words)}
    columns |= {"price_low": ("Model from", words.rate_style), "price_high": ("Model to", words.rate_style)}
    columns |= {**P, "spread": ("Networks' spread", "percent")}
    if words.rate_unit.is_offer:  # each is a row, and their model has no members
        table = table.drop(columns=["rows", "spread"], errors="ignore")
    return Table.of(title, table, columns, detail=True)
