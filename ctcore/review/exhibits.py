"""The charts and table columns that several sections share."""

from dataclasses import replace

import pandas as pd

from ctcore.analysis.rivals import FITTED, FLAT, title_of
from ctcore.responses.response import Response
from ctcore.review.sections import Chart, Columns, Series, Table

MOST_BARS = 24
WEIGHT = "P, the weight on the prior"
P: Columns = {"prior_weight": ("P (weight on the prior)", "3")}
AE: Columns = {"ae": ("A/E", "2"), "ae_low": ("95% from", "2"), "ae_high": ("95% to", "2")}
ROWS: Columns = {"rows": ("Rows", "count")}


def claims(response: Response) -> Columns:
    return {"claims": (response.words.claims_heading, "count")}


def expected(response: Response) -> Columns:
    return {"expected": (response.words.heading("Expected"), "count" if response.words.currency else "1"), **AE}


def volume(response: Response) -> Columns:
    return {"exposure": (response.words.exposure_heading, "count"), **claims(response)}


def price(response: Response) -> Columns:
    return {"price": (response.words.heading(f"Model {response.words.measure}"), response.words.rate_style)}


def observed(response: Response, table: pd.DataFrame) -> Series:
    values, low, high = (response.words.scaled(table[name]) for name in ("observed", "observed_low", "observed_high"))
    return Series("Actual, with 95% interval", "actual", "point", values, low, high)


def one_way_chart(
    response: Response,
    title: str,
    column: str,
    table: pd.DataFrame,
    models: list[str],
    prior: float | None = None,
    *,
    ordered: bool = True,
) -> Chart:
    """Exposure bars, the actual rate with its interval, and each model's."""
    lines = [
        Series(title_of(name), name, "line", response.words.scaled(table[name])) for name in models if name != FLAT.id
    ]
    if "price_low" in table:
        about = FITTED.id if FITTED.id in table else "price"
        low, high = (response.words.scaled(table[end].fillna(table[about])) for end in ("price_low", "price_high"))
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
        response.words.axis,
        "count" if response.words.currency else "1",
        [*lines[::-1], observed(response, table)],
        list(table["exposure"]),
        None if prior is None else (response.words.scale * prior, "Prior estimate"),
        exposure_title=response.words.exposure_heading,
        ordered=ordered,
    )


def segment_table(response: Response, title: str, column: str, table: pd.DataFrame) -> Table:
    columns: Columns = {"segment": (column, "text"), **ROWS, **volume(response), **expected(response)}
    columns |= {
        "observed": (response.words.heading(f"Actual {response.words.measure}"), response.words.rate_style),
        **price(response),
    }
    columns |= {
        "price_low": ("Model from", response.words.rate_style),
        "price_high": ("Model to", response.words.rate_style),
    }
    columns |= {**P, "spread": ("Members' spread", "percent")}
    return Table.of(title, table, columns, detail=True)
