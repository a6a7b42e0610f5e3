"""The result tables on what moves the price."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables


@dataclass(frozen=True)
class DriverTables(ResultTables):
    """What repricing a sample of the holdout shows, for a model that can price changed policies.

    Attributes
    ----------
    importance
        A row for each `factor`: the rise in deviance when it is shuffled, as `permutation` with its interval, and the
        mean size of its Shapley value, as `shap`.
    relativities
        Partial dependence: a row for each `factor` and `level`, with a number's `value`, the `relativity`, and the
        `low` and `high` among members. For a number, `slope_low` and `slope_high` bound the members' correlations of
        the curve with the value's rank.
    """

    importance: pd.DataFrame
    relativities: pd.DataFrame


@dataclass(frozen=True)
class RelativityTables(ResultTables):
    """A model's own tables, as `Tabulated.own_tables` gives them.

    Attributes
    ----------
    own_tables
        A row for each `factor` and `level`, with a number's `value`: the `relativity`, its interval from `lower` to
        `upper`, its `credibility`, the `exposure` learned from, any enforced `direction` (1 or -1), and the `row_kind`.
        A two-way table has no exposure, and is named for both its factors.
    own_level
        One row: the overall move from the prior, as `level` with its interval.
    """

    own_tables: pd.DataFrame
    own_level: pd.DataFrame | None = None
