"""The result tables of monitoring."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables


@dataclass(frozen=True)
class MonitoringTables(ResultTables):
    """One later portfolio, period by period, beside the holdout on which the model was approved.

    Attributes
    ----------
    periods
        A row for the approval, then one for each `period`: the columns of `OverallTables.overall`, the mean
        `prior_weight`, and the share `unseen`. A later period also has its `gini_change` and `gini_change_error`, and
        the `least_segment_q`. Any rates in force have their `gini_in_force`, and its `in_force_change`.
        The approval's scores are the tested fit's. Its `prior_weight`, and its `mean_price` by
        the factors alone, are of the reviewed book as the fit that ships prices it.
    stability
        The population stability `index` of each `period` and `column`. Column -1 is the price.
    bands
        For each `period`, `column` and `band`, the exposure `before` and `after`, so that runs can be added up.
    months
        For each `period` and `month`: its `first` and `last` day, and the sums `rows`, `exposure`, `known_exposure`,
        `claims`, `expected`, `scatter`, and the prices `by_factors` alone. `below` and `above` are the uncertainty in
        what should be known, times expected claims.
    segments
        Each segment that any period flagged, as in `SearchTables`, in every `period`: its `rank` there or -1, `claims`,
        `expected`, and `ae` with its interval.
    perils
        For a model of several perils' cost, a row for each `peril` over the whole extract: sums as in `months`, its
        `dispersion`, the `count` of its claims, their cost as `capped`, and that claimed `without_cover`.
    """

    periods: pd.DataFrame
    stability: pd.DataFrame
    bands: pd.DataFrame | None = None
    months: pd.DataFrame | None = None
    segments: pd.DataFrame | None = None
    perils: pd.DataFrame | None = None


@dataclass(frozen=True)
class CombinedRuns:
    """All the monitoring runs of one review, put together. Each table also has the column `run`.

    Attributes
    ----------
    periods
        The approval, then the later periods, each with its `source`, the change in its mean price from `mix`, its
        largest `stability` index and that index's `column`.
        `stands` marks one row for each period, which has the `runs` that it is made of and the number of the
        latest. The other rows are figures that were set aside.
    stability, segments
        As in `MonitoringTables`. A period that stands is under its latest run.
    """

    periods: pd.DataFrame
    stability: pd.DataFrame
    segments: pd.DataFrame | None = None

    @property
    def approval(self) -> "pd.Series":
        return self.periods.iloc[0]
