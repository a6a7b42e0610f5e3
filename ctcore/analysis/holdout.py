"""A scored holdout, as topics measure it, and the result tables that they all read."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import pandas as pd

from ctcore.analysis import performance
from ctcore.analysis.evidence import ResultTables, stacked
from ctcore.analysis.layout import Layout, Sample
from ctcore.analysis.scored import Scored


@dataclass(frozen=True)
class ScoredHoldout:
    """What a measurement from the scores is given. Its rows are read once, however many topics use them.

    Parameters
    ----------
    scored
        The scored table, kept to the holdout. `scored.within("all")` reaches the other rows. If the model was refitted,
        that gives the refit's prices, and `scored.as_tested().within("all")` the tested fit's.
    """

    scored: Scored

    @property
    def layout(self) -> Layout:
        return self.scored.layout

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Return each row's `row`, `policy`, `claims` and `exposure`, every model's rate, and every band.

        Of a large partitioned portfolio, they are those of `sample`.
        """
        return self.sample.rows(self.columns)

    @property
    def columns(self) -> list[str]:
        bands = [f"band_{j}" for j in range(len(self.layout.bandings))]
        return ["row", "policy", "claims", "exposure", *self.scored.models, *bands]

    @cached_property
    def sample(self) -> Scored:
        return self.scored.sampled()

    @property
    def is_sampled(self) -> bool:
        return self.sample is not self.scored

    @cached_property
    def overall(self) -> pd.DataFrame:
        """Return the table that is described under `OverallTables`."""
        totals = self.scored.totals().iloc[0] if self.is_sampled else None
        family = self.layout.family
        return performance.steadied(performance.overall(self.rows, self.layout.models, family, totals), family)

    @property
    def dispersion(self) -> float:
        """Return the variance of a total of claims over its mean."""
        return float(self.overall["dispersion"].iloc[0])


@dataclass(frozen=True)
class OverallTables(ResultTables):
    """Each model's scores on the whole holdout.

    Attributes
    ----------
    overall
        A row for each `model`, "price" first: `rows`, `exposure`, `claims`, `expected`, `dispersion` and `deviance`;
        and with intervals, `ae`, `gini` and the reviewed model's `deviance_lead`, `shape_lead` and `gini_lead`.
        If all but the totals and `ae` are from a sample, it also has `sampled_rows` and `sampled_claims`.
    """

    overall: pd.DataFrame


@dataclass(frozen=True)
class OneWayTables(ResultTables):
    """The holdout's totals in each band of each column.

    Attributes
    ----------
    one_way
        A row for each `column` and `band`, with its label as `segment`, and the sums of `Scored.totals`.
    """

    one_way: pd.DataFrame


@dataclass(frozen=True)
class LevelSizeTables(ResultTables):
    """How many policies hold each level, by which documents pool the small ones. Format 1 did not store it.

    Attributes
    ----------
    level_sizes
        A row for each categorical `column` and `band`, with its policies in `holdout`, `learning` and `all`.
    """

    level_sizes: pd.DataFrame


def measure_overall(holdout: ScoredHoldout) -> OverallTables:
    return OverallTables(holdout.overall)


def measure_one_ways(holdout: ScoredHoldout) -> OneWayTables:
    scored = holdout.scored
    return OneWayTables(stacked([scored.by_segment(j, errors=True).assign(column=j) for j in scored.layout.segments]))


def measure_level_sizes(holdout: ScoredHoldout) -> LevelSizeTables:
    scored, tables = holdout.scored, []
    for j in scored.layout.segments:
        if scored.layout.bandings[j].kind == "levels":
            sizes = pd.DataFrame({sample: scored.within(sample).policies(j) for sample in get_args(Sample)})
            tables.append(sizes.fillna(0).sort_index().reset_index().assign(column=j))
    return LevelSizeTables(stacked(tables))
