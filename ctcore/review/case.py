"""What the sections of one review are written from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis.evidence import Evidence
from ctcore.analysis.scored import Layout, estimates, largest
from ctcore.portfolio.building import Summary
from ctcore.review.sections import MODEL_NAMES, Chart, Series, Style, Table
from ctcore.review.thresholds import Thresholds

MOST_BARS = 24
FREQUENCY = "Claims per 100 policy-years"
WEIGHT = "P, the weight on the prior"
VOLUME: dict[str, tuple[str, Style]] = {
    "rows": ("Rows", "count"),
    "exposure": ("Policy-years", "count"),
    "claims": ("Claims", "count"),
}
AE: dict[str, tuple[str, Style]] = {
    "expected": ("Expected", "1"),
    "ae": ("A/E", "2"),
    "ae_low": ("95% from", "2"),
    "ae_high": ("95% to", "2"),
}


@dataclass(frozen=True)
class Case:
    evidence: Evidence
    layout: Layout
    portfolio: Summary
    holdout: str  # which rows are the holdout
    thresholds: Thresholds

    @property
    def overall(self) -> "pd.Series":
        return self.evidence["overall"].iloc[0]

    @property
    def dispersion(self) -> float:
        return float(self.overall["dispersion"])

    @property
    def basis(self) -> str:
        totals = self.overall
        return f"Holdout data ({self.holdout}): {totals['exposure']:,.0f} policy-years, {totals['claims']:,.0f} claims."

    def name(self, j: Any) -> str:
        return self.layout.bandings[int(j)].name

    def label(self, j: Any, band: Any) -> str:
        return f"{self.name(j)}: {self.layout.bandings[int(j)].labels[int(band)]}"

    def segments(self, table: str, j: int, most: int | None = None) -> pd.DataFrame:
        """One column's estimates from a table of totals."""
        totals = self.evidence[table]
        totals = totals[totals["column"] == j]
        return estimates(largest(totals, most) if most else totals, self.dispersion)


def per_hundred(values: Any) -> list[float]:
    return list(100 * np.asarray(values, dtype=float))


def observed(table: pd.DataFrame) -> Series:
    values, low, high = (per_hundred(table[name]) for name in ("observed", "observed_low", "observed_high"))
    return Series("Actual, with 95% interval", "actual", "point", values, low, high)


def one_way_chart(title: str, column: str, table: pd.DataFrame, models: list[str], prior: float | None = None) -> Chart:
    """Exposure bars, the actual frequency with its interval, and each model's."""
    lines = [Series(MODEL_NAMES[name], name, "line", per_hundred(table[name])) for name in models if name != "flat"]
    reference = None if prior is None else (100 * prior, "Prior estimate")
    return Chart(
        title,
        list(table["segment"]),
        column,
        FREQUENCY,
        "1",
        [*lines[::-1], observed(table)],
        list(table["exposure"]),
        reference,
    )


def segment_table(title: str, column: str, table: pd.DataFrame, *, detail: bool = True) -> Table:
    columns: dict[str, tuple[str, Style]] = {"segment": (column, "text"), **VOLUME, **AE}
    columns |= {"observed": ("Actual frequency", "rate"), "price": ("Model frequency", "rate")}
    columns |= {"prior_weight": ("P (weight on the prior)", "3"), "spread": ("Members' spread", "percent")}
    return Table.of(title, table, columns, detail=detail)
