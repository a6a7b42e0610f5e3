"""The result tables of a comparison. They are worked out when they are asked for, and never stored."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables


@dataclass(frozen=True)
class ComparisonTables(ResultTables):
    """Several models on the same rows, as each would charge. The model in place k is called `model_<k>`.

    Attributes
    ----------
    scores
        As `OverallTables.overall`, on the rows that none learned from, with each rebased. The first is "price".
    double_lift
        As `LiftTables.double_lift`, for the first against each other.
    prices
        A row for each model: its `mean` price, whether that `is_premium`, and the mean `current` premium.
    apart
        A row and a column for each model: the share of exposure on which two differ by over 10%, rebased.
    relativities
        For each factor's `column` and `band`: `exposure`, the `years` that are priced, and each model's estimated
        relativity, as `model_<k>`, and `total_model_<k>`.
    """

    scores: pd.DataFrame
    double_lift: pd.DataFrame
    prices: pd.DataFrame
    apart: pd.DataFrame
    relativities: pd.DataFrame
