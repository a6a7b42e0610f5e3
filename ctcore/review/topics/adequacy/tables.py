"""The result tables of a review of cost, on all rows. The response works out those on its claims."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables


@dataclass(frozen=True)
class AdequacyTables(ResultTables):
    """Sums of cost, step by step, and of premium.

    Attributes
    ----------
    rate_adequacy
        A row for each `year` in which cover started, or one with year 0. `rows`, `exposure`, and `earned`, which
        includes any periods left out. Claims: their `count`, their cost as `incurred`, `capped`, `loaded`, `developed`
        and `ultimate`, as restated (`claims`), and its `scatter`. Totals at each rate that the review has: `price`,
        `fitted`, `proposed`, any `add_ons`, and the premium as `charged` (and `earned_charged`) and at today's rates
        (`current`). `renewing` is a year's exposure of the latest policies, and `renewing_<rate>` is their total at
        each rate.
    adequacy_by_segment
        The same sums, for each factor's `column` and `band`.
    """

    rate_adequacy: pd.DataFrame
    adequacy_by_segment: pd.DataFrame


@dataclass(frozen=True)
class BuildUpTables(ResultTables):
    """Sums for the paper's build-up, over the latest year's policies. They follow it, so they are never stored.

    Attributes
    ----------
    build_up_by_channel
        A row for each channel, with its `commission`: the `analysis.covers.cover_sums`, the years `renewing`, and the
        premium as `current` and any `proposed`.
    build_up_by_year
        For each `year` and each cover: the modelled `cost_<k>`, and the premium `for_cost_<k>` and `for_expense_<k>`.
        The last of those is for the policy's own expense.
    build_up_by_segment
        The same, for each factor's `column` and `band`.
    """

    build_up_by_channel: pd.DataFrame
    build_up_by_year: pd.DataFrame
    build_up_by_segment: pd.DataFrame


@dataclass(frozen=True)
class RestatingTables(ResultTables):
    """The claims at each step of restating.

    Attributes
    ----------
    restating
        A row for each `peril` and `year` of loss: the `count`, with those `above` the cap and `nil`; and the cost as
        `incurred`, `kept` after any periods left out, `without_cover`, `capped`, `loaded`, `developed`, `trended` and
        `projected`. Format 2 lacked `kept`, `without_cover` and `trended`.
    """

    restating: pd.DataFrame


@dataclass(frozen=True)
class LargeLossTables(ResultTables):
    """The tail of the claims' amounts.

    Attributes
    ----------
    largest_claims
        The largest first: the policy's `row`, `peril`, `year`, `incurred`, and its `share` of all cost.
    mean_excess
        The `mean_excess` over each `threshold`.
    """

    largest_claims: pd.DataFrame
    mean_excess: pd.DataFrame


@dataclass(frozen=True)
class PeriodTables(ResultTables):
    """The claims by period of loss, for a portfolio with dates.

    Attributes
    ----------
    by_period
        A row for each `peril` and period, from day `first` to `stop`: the `exposure` and any premium (`charged` and
        `current`) earned in it, and the claims' `count`, `incurred`, `developed` and `projected`.
    triangle
        Cumulative `incurred` by `peril`, `origin` and `age` in months, if movements are dated.
    """

    by_period: pd.DataFrame
    triangle: pd.DataFrame | None = None
