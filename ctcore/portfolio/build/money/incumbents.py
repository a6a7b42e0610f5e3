"""An existing model's predictions, as rates for one of the file's units of exposure."""

import numpy as np
import pandas as pd

from ctcore.portfolio.build.claims.counting import CountedRows
from ctcore.portfolio.build.money.earning import PremiumEarner
from ctcore.portfolio.schema import Schema


def incumbent_rates(rows: CountedRows, schema: Schema) -> "pd.Series":
    """Return each used row's predicted frequency. An expected count is for the row's whole cover."""
    assert schema.incumbent
    values = rows.policies.numbers(schema.incumbent)
    if schema.incumbent_is == "count":
        return values / rows.covered.written.years[values.index]
    return values / schema.cover.rate_per


def incumbent_costs(earner: PremiumEarner, schema: Schema) -> np.ndarray:
    """Return each used row's predicted cost for one unit of exposure."""
    assert schema.incumbent_cost
    values, used = earner.ledger.policies.numbers(schema.incumbent_cost).to_numpy(float), earner.ledger.used
    # A prediction is for the row as it was written, so no refund or cut changes its rate.
    return np.asarray(values[used] / earner.years(values)[schema.incumbent_cost_is][used])
