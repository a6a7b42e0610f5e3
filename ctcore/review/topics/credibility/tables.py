"""The result tables on P, the weight on the prior, and on the model's stated intervals."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables


@dataclass(frozen=True)
class WeightTables(ResultTables):
    """How P is spread, for a model that has one. "Learning" rows are the holdout's if the portfolio has no others.

    For a refit they are all the rows, and only the prices' histogram and range are the tested fit's.

    Attributes
    ----------
    weight_histogram
        The `share` of exposure in each bar of P, by its `middle`: on the holdout or, for a refit, on all rows.
    price_histogram
        The same, for the price on the holdout.
    weight_by_volume
        Two-way segments of the learning rows, grouped by the `power` of ten of their exposure: the number of
        `segments`, their `exposure` and `claims`, and their mean `prior_weight` and classical `z`.
    weight_behaviour
        One row: the factors that were `crossed`, the number of `segments`, P's rank correlation `with_volume`, its
        `mean`, and the `sample` that stood for the learning rows.
    weight_by_segment
        As `OneWayTables.one_way`, on the learning rows, with the classical `z` times exposure.
    weight_range_by_volume
        For each `power`, the `low` and `high` of P for nine-tenths of exposure.
    weight_on_all_rows
        As `OneWayTables.one_way`, on all rows.
    price_range
        One row: the `low` and `high` between which the price lies for nine-tenths of the holdout's exposure.
    """

    weight_histogram: pd.DataFrame
    price_histogram: pd.DataFrame
    weight_by_volume: pd.DataFrame
    weight_behaviour: pd.DataFrame
    weight_by_segment: pd.DataFrame
    weight_range_by_volume: pd.DataFrame | None = None
    weight_on_all_rows: pd.DataFrame | None = None
    price_range: pd.DataFrame | None = None


@dataclass(frozen=True)
class DoubtTables(ResultTables):
    """How far out each segment's price could be, for a model that states its errors. It is of the fit that ships.

    Attributes
    ----------
    doubts
        On all rows, a row for each `band` of each factor's `column`. Band -1 pools the `levels` that too few policies
        hold. It has `rows`, `exposure`, the mean `price` and `prior_weight`, the mean P of all policies with the same
        cover as `like_weight`, the share by which the price could be out as `doubt`, and the claims `expected`
        on the exposure `at_stake`: that of the renewing policies if those are known, or else of an average year if the
        rows are dated, or else of all.
    """

    doubts: pd.DataFrame


@dataclass(frozen=True)
class UncertaintyTables(ResultTables):
    """Whether the model's errors on the holdout are the size that it states.

    Attributes
    ----------
    uncertainty
        A row for all segments (`column` -1), then one for each factor: the number of `segments`, the real errors as a
        `multiple` of the stated, its upper bound `multiple_high`, and `p` for their being no larger. It is empty if the
        model states no intervals.
    """

    uncertainty: pd.DataFrame
