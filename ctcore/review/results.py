"""What the checks and sections of one review are written from."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ctcore.analysis.evidence import Evidence
from ctcore.analysis.scored import Layout, estimates, largest
from ctcore.portfolio.building import Summary
from ctcore.responses.response import Response
from ctcore.review.paper import Paper
from ctcore.review.thresholds import Thresholds


@dataclass(frozen=True)
class Results:
    evidence: Evidence
    layout: Layout
    portfolio: Summary
    holdout: str  # which rows are the holdout
    thresholds: Thresholds
    paper: Paper = field(default_factory=Paper)

    @property
    def response(self) -> Response:
        return self.layout.response

    @property
    def overall(self) -> "pd.Series":
        return self.evidence["overall"].iloc[0]

    @property
    def dispersion(self) -> float:
        return float(self.overall["dispersion"])

    @property
    def claim_size(self) -> float:
        return self.layout.family.claim_size(self.dispersion)

    @property
    def basis(self) -> str:
        exposure, claims = (
            self.response.exposure(self.overall["exposure"]),
            self.response.claims(self.overall["claims"]),
        )
        return f"Holdout data ({self.holdout}): {exposure}, {claims}."

    def name(self, j: Any) -> str:
        return self.layout.bandings[int(j)].name

    def label(self, j: Any, band: Any) -> str:
        return f"{self.name(j)}: {self.layout.bandings[int(j)].labels[int(band)]}"

    def estimates(self, totals: pd.DataFrame, most: int | None = None) -> pd.DataFrame:
        return estimates(largest(totals, most) if most else totals, self.dispersion, self.layout)

    def segments(self, table: str, j: int, most: int | None = None) -> pd.DataFrame:
        """One column's estimates from a table of totals."""
        totals = self.evidence[table]
        return self.estimates(totals[totals["column"] == j], most)
