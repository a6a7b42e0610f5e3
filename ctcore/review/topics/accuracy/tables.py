"""The result tables on how close the model is to the claims."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables


@dataclass(frozen=True)
class CalibrationTables(ResultTables):
    """The holdout in bands of price.

    Attributes
    ----------
    calibration
        A row for each band of about equal exposure, cheapest first: the sums `rows`, `exposure`, `claims`, `price` and
        `scatter`, and the `lowest` and `highest` rate.
    """

    calibration: pd.DataFrame


@dataclass(frozen=True)
class SearchTables(ResultTables):
    """What a search of the holdout's one- and two-way segments found.

    A segment is a `first` column and `first_band` and, unless `second` is -1, a `second` and `second_band`.

    Attributes
    ----------
    errors
        The segments least likely under the model: their sums, `expected` claims after rebasing, `excess`, `ae` with its
        interval, `p`, the Benjamini-Hochberg `q`, and the number of segments `tested`.
    departures
        The segments of few claims that are priced far from the prior: their sums, the move `from_prior` and any
        `from_incumbent`, and the claims at `stake`.
    """

    errors: pd.DataFrame
    departures: pd.DataFrame


@dataclass(frozen=True)
class TailTables(ResultTables):
    """A/E at the ends of each number's range, on all rows.

    Attributes
    ----------
    tails
        A row for each tail of a `column`: the values up to `value` (`side` -1) or from it (1). It has `rows`,
        `exposure`, `claims`, `expected` after rebasing, `ae` with its interval, and Bonferroni's `p`.
    """

    tails: pd.DataFrame


@dataclass(frozen=True)
class AllRowsTables(ResultTables):
    """The tested fit on all rows, by each number or date that is no factor. The time and the length of cover are such.

    Attributes
    ----------
    on_all_rows
        A row for each `column` and `band`: its `rows`, `exposure`, `claims` and `scatter`, and the claims `expected`
        by the fitted model.
    period_covariance
        For `Layout.trend_column`, the `covariance` of actual less expected claims in a `band` and in an `other_band`,
        from the policies that are in both. Pairs that share no policy are left out.
    """

    on_all_rows: pd.DataFrame
    period_covariance: pd.DataFrame | None = None


@dataclass(frozen=True)
class DecidedLevelTables(ResultTables):
    """The holdout's scores for a proposal whose rates, not being a premium, have an overall change in them.

    Attributes
    ----------
    before_overall_change
        As `OverallTables.overall`, with the prices divided by the multiple that was `decided`.
    """

    before_overall_change: pd.DataFrame


@dataclass(frozen=True)
class PerilTables(ResultTables):
    """The holdout's scores for each part of a model. A proposal's are its fitted model's, with no rivals.

    Attributes
    ----------
    by_peril
        The columns of `OverallTables.overall`, for each `part`.
    """

    by_peril: pd.DataFrame
