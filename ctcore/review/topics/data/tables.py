"""The result tables on the data. The reconciliation needs none: it is in the portfolio's summary."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables


@dataclass(frozen=True)
class LeakageTables(ResultTables):
    """How well each factor or prediction, taken alone, foresees claims that it was not measured on.

    Attributes
    ----------
    leakage
        A row for each `source`: "factor", with its `column`, or the id of a model. `claims` is the number tested, and
        `gini` has an interval. Of the `picked` rows that it marks as sure to claim, `claim_free` did not, where chance
        would leave at least `by_chance`. `too_sure` is 1 if that gap is beyond belief.
    """

    leakage: pd.DataFrame
