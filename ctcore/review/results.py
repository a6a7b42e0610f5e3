"""What the checks and sections of one review are written from."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from ctcore.analysis.banding import EXPOSURE_BANDS
from ctcore.analysis.evidence import Evidence
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Sample, estimates, largest
from ctcore.portfolio.summary import LEAST_POLICIES, Summary
from ctcore.responses.response import Response
from ctcore.responses.words import Words
from ctcore.review import disclosure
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
    def words(self) -> Words:
        return self.response.words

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
            self.words.exposure(self.overall["exposure"]),
            self.words.claims(self.overall["claims"]),
        )
        return f"Holdout data ({self.holdout}): {exposure}, {claims}. {self.words.restated_as}".strip()

    def name(self, j: Any) -> str:
        return self.layout.bandings[int(j)].name

    def is_ordered(self, j: Any) -> bool:
        """Whether a line may join a column's bands."""
        return self.layout.bandings[int(j)].kind != "levels"

    def is_printed(self, j: Any) -> bool:
        """Whether documents may show a column's values: only if it is modelled or audited, or is the time.

        A portfolio with no factors is for auditing supplied predictions, by every column that could be one.
        """
        schema, banding = self.portfolio.schema, self.layout.bandings[int(j)]
        if banding.role != "other" or not schema.factors:
            return True
        return banding.name in (*schema.factors, schema.time, EXPOSURE_BANDS)

    def small_bands(self, j: Any, sample: Sample = "all") -> set[int]:
        """The levels that too few of a sample's policies hold for a document to show them."""
        sizes = self.evidence.get("level_sizes")
        if sizes is None or sizes.empty:
            return set()
        return set(sizes.loc[(sizes["column"] == j) & (sizes[sample] < LEAST_POLICIES), "band"])

    def full_label(self, j: Any, band: Any) -> str:
        """For the screen alone."""
        return f"{self.name(j)}: {self.layout.bandings[int(j)].labels[int(band)]}"

    def label(self, j: Any, band: Any) -> str:
        """As a document may print it. A review scored without its levels' sizes keeps the wording that it had."""
        if "level_sizes" in self.evidence and not self.is_printed(j):
            return f"{self.name(j)}: one of its values"
        if band in self.small_bands(j):
            return f"{self.name(j)}: {disclosure.SMALL_LEVEL}"
        return self.full_label(j, band)

    def small_levels(self, j: int, levels: Iterable[str]) -> set[str]:
        """Those of a model's levels that too few policies hold here. Its rows for no one level are in brackets."""
        banding = self.layout.bandings[j]
        if banding.kind != "levels" or "level_sizes" not in self.evidence:
            return set()
        small = self.small_bands(j)
        large = {label for band, label in enumerate(banding.labels) if band not in small}
        return {level for level in levels if level not in large and not level.startswith("(any other")}

    def with_pooled_tables(self) -> "Results":
        if "own_tables" not in self.evidence:
            return self
        own = self.evidence["own_tables"]
        small = {
            self.name(j): self.small_levels(j, own.loc[own["factor"] == self.name(j), "level"])
            for j in self.layout.in_role("factor")
        }
        return replace(self, evidence=self.evidence | {"own_tables": disclosure.pooled_relativities(own, small)})

    def estimates(self, totals: pd.DataFrame, most: int | None = None) -> pd.DataFrame:
        return estimates(largest(totals, most) if most else totals, self.dispersion, self.layout)

    def segments(self, table: str, j: int, most: int | None = None) -> pd.DataFrame:
        """One column's estimates from a table of totals."""
        totals = self.evidence[table]
        return self.estimates(totals[totals["column"] == j], most)

    def shown_segments(self, table: str, j: int, most: int | None = None, sample: Sample = "holdout") -> pd.DataFrame:
        """As `segments`, with small levels pooled. `sample` is the rows that the table was worked out on."""
        totals = self.evidence[table][self.evidence[table]["column"] == j]
        return self.pooled_estimates(totals, totals["band"].isin(self.small_bands(j, sample)), most)

    def pooled_estimates(self, totals: pd.DataFrame, small: "pd.Series", most: int | None = None) -> pd.DataFrame:
        return self.estimates(disclosure.at_most(totals, small, most))
