"""The result tables that set the model's ranking beside its rivals'. Their scores are in `OverallTables`."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables


@dataclass(frozen=True)
class LiftTables(ResultTables):
    """Lorenz curves and double lifts on the holdout, for the rivals in force and the challengers.

    Attributes
    ----------
    lorenz
        At each `exposure_share`, from the lowest rate up, the share of claims under each model, by its id.
    double_lift
        For each `rival`, the sums in bands of the price over its rate: `rows`, `exposure`, `claims`, `price`, the
        rival's as `other`, and `scatter`; and the `lowest` and `highest` ratio.
    """

    lorenz: pd.DataFrame
    double_lift: pd.DataFrame
