"""What the checks and sections of one review are written from."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import pandas as pd

from ctcore.analysis import performance
from ctcore.analysis.evidence import ResultTables, StoredTables, stored_together
from ctcore.analysis.holdout import LevelSizeTables, OneWayTables, OverallTables
from ctcore.analysis.layout import Layout, Sample
from ctcore.analysis.scored import estimates, largest
from ctcore.portfolio.summary import Summary
from ctcore.responses.response import Response
from ctcore.responses.words import Words
from ctcore.review import disclosure
from ctcore.review.paper import Paper
from ctcore.review.thresholds import Thresholds

R = TypeVar("R", bound=ResultTables)


@dataclass(frozen=True)
class Results:
    """All that a check or a section is given. In its methods, `j` is a place in `layout.bandings`.

    Parameters
    ----------
    evidence
        Every result table, as stored. Read them by type, through `find` and `tables`.
    layout
        The scored table's columns, rivals and response.
    portfolio
        What was imported, and how it reconciled.
    holdout
        A phrase that says which rows are the holdout.
    thresholds
        Those that were fixed when the review was opened.
    paper
        What people have written into this version.
    """

    evidence: StoredTables
    layout: Layout
    portfolio: Summary
    holdout: str
    thresholds: Thresholds
    paper: Paper = field(default_factory=Paper)

    def find(self, kind: type[R]) -> R | None:
        """Return one result, or None if it does not apply to this review or is newer than it."""
        return kind.from_stored(self.evidence)

    def has(self, kind: type[ResultTables]) -> bool:
        return self.find(kind) is not None

    def tables(self, kind: type[R]) -> R:
        """Return one result that the review is known to have."""
        if (tables := self.find(kind)) is None:
            raise LookupError(f"This review has no {kind.__name__}.")
        return tables

    def with_tables(self, *changed: ResultTables) -> Self:
        """Return a copy in which some results are replaced."""
        return replace(self, evidence=self.evidence | stored_together(changed))

    @cached_property
    def response(self) -> Response:
        return self.layout.response

    @property
    def words(self) -> Words:
        return self.response.words

    @property
    def overall(self) -> "pd.Series":
        """Return the reviewed model's scores on the holdout."""
        return self.tables(OverallTables).overall.iloc[0]

    @property
    def by_model(self) -> pd.DataFrame:
        """Return every model's scores on the holdout, indexed by its id."""
        return self.tables(OverallTables).overall.set_index("model")

    @property
    def dispersion(self) -> float:
        return float(self.overall["dispersion"])

    @property
    def claim_size(self) -> float:
        """Return the total that carries about as much evidence as one counted claim."""
        return self.layout.family.claim_size(self.dispersion)

    @property
    def claim_count(self) -> float:
        """Return how many claims' worth of evidence the holdout has."""
        return performance.claim_count(self.overall, self.layout.family)

    @property
    def holdout_caption(self) -> str:
        """Say which rows are the holdout, and how large it is, for a section that is measured on it."""
        words = self.words
        exposure, claims = words.exposure(self.overall["exposure"]), words.claims(self.overall["claims"])
        of = " of claims" if words.is_money else ""
        fit = f", {words.estimated} by the tested fit" if self.layout.has_refit else ""
        sampled = self.overall.get("sampled_rows")
        sample = f"Gini, deviance and bands of price are from a fair sample of {sampled:,.0f} rows. " if sampled else ""
        return f"Holdout data ({self.holdout}){fit}: {exposure}, {claims}{of}. {sample}{words.restated_as}".strip()

    @property
    def learning_caption(self) -> str:
        """Say which rows the model that ships learned from, for a section that describes it."""
        return self.all_rows_caption if self.layout.has_refit else "Learning data."

    @property
    def all_rows_caption(self) -> str:
        """Say which fit prices the rows, for a section that is measured on them all."""
        return "All rows, by the refit." if self.layout.has_refit else "All rows."

    def name(self, j: Any) -> str:
        """Return a column's name."""
        return self.layout.bandings[int(j)].name

    @property
    def factor_columns(self) -> dict[str, int]:
        """Return each factor's `j`, by its name."""
        return {self.name(j): j for j in self.layout.in_role("factor")}

    def is_ordered(self, j: Any) -> bool:
        """Say whether a line may join a column's bands."""
        return self.layout.bandings[int(j)].kind != "levels"

    def is_printed(self, j: Any) -> bool:
        """Say whether documents may show a column's values: only if it is modelled or audited, or is the time.

        A portfolio with no factors is for auditing supplied predictions, by every column that could be one.
        """
        schema, banding = self.portfolio.schema, self.layout.bandings[int(j)]
        if banding.role != "other" or banding.is_policy_exposure or not schema.factors:
            return True
        return banding.name in (*schema.factors, schema.time)

    def small_bands(self, j: Any, sample: Sample = "all") -> set[int]:
        """Return the levels that too few of a sample's policies hold for a document to show them."""
        if not (tables := self.find(LevelSizeTables)) or (sizes := tables.level_sizes).empty:
            return set()
        return set(sizes.loc[(sizes["column"] == j) & (sizes[sample] < self.layout.least_policies), "band"])

    def full_label(self, j: Any, band: Any) -> str:
        """Name a segment for the screen, which may show any value."""
        return f"{self.name(j)}: {self.layout.bandings[int(j)].labels[int(band)]}"

    def label(self, j: Any, band: Any) -> str:
        """Name a segment as a document may print it. A review without its levels' sizes keeps the name that it had."""
        if self.has(LevelSizeTables) and not self.is_printed(j):
            return f"{self.name(j)}: one of its values"
        if band in self.small_bands(j):
            return f"{self.name(j)}: {disclosure.SMALL_LEVEL}"
        return self.full_label(j, band)

    def small_levels(self, j: int, levels: Iterable[str]) -> set[str]:
        """Return those of a model's levels that too few policies hold here. One that none holds is small too."""
        banding = self.layout.bandings[j]
        if banding.kind != "levels" or not self.has(LevelSizeTables):
            return set()
        small = self.small_bands(j)
        return set(levels) - {label for band, label in enumerate(banding.labels) if band not in small}

    def is_small_row(self, j: int, relativities: pd.DataFrame) -> "pd.Series":
        """Mark the rows of a factor's table that are for a small level. A row for any other value names nobody."""
        levels = relativities["level"]
        return levels.isin(self.small_levels(j, levels)) & (disclosure.row_kinds(relativities) != "other")

    def estimates(self, totals: pd.DataFrame, most: int | None = None) -> pd.DataFrame:
        """Turn totals into rates and A/E with their intervals, in at most so many rows."""
        return estimates(largest(totals, most) if most else totals, self.dispersion, self.layout)

    def pooled_estimates(self, totals: pd.DataFrame, small: "pd.Series", most: int | None = None) -> pd.DataFrame:
        """Return `estimates`, with the `small` rows pooled."""
        return self.estimates(disclosure.at_most(totals, small, most))

    def one_way_totals(self, j: int) -> pd.DataFrame:
        """Return the holdout's totals in each band of a column."""
        totals = self.tables(OneWayTables).one_way
        return totals[totals["column"] == j]

    def one_way(self, j: int, most: int | None = None) -> pd.DataFrame:
        """Return the holdout's estimates in each band of a column, however small."""
        return self.estimates(self.one_way_totals(j), most)

    def pooled_one_way(self, j: int, most: int | None = None) -> pd.DataFrame:
        """Return `one_way` as a document may show it, with small levels pooled."""
        totals = self.one_way_totals(j)
        return self.pooled_estimates(totals, totals["band"].isin(self.small_bands(j, "holdout")), most)

    @property
    def whole_holdout(self) -> pd.DataFrame:
        """Return the estimates of the whole holdout, as a table of one row."""
        return self.one_way(self.layout.segments[0], 1)
