"""A tariff's one-way relativities, with its covers put together as for an average policy."""

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.outside.tariff import OutsideTariff


def blended_tables(tariff: OutsideTariff, exposure: list[Floats]) -> dict[str, Floats]:
    """Return a table for each factor, which averages 1 over the `exposure` on its rows."""
    tables = [np.nan_to_num(table, nan=1.0) for table in tariff.book.tables]
    means = np.array([np.average(table, 0, weights) for table, weights in zip(tables, exposure, strict=True)])
    shares = tariff.book.base * means.prod(0)
    return {
        name: (table / np.where(mean > 0, mean, 1)) @ shares / shares.sum()
        for name, table, mean in zip(tariff.inputs, tables, means, strict=True)
    }


def exposure_by_row(tariff: OutsideTariff, policies: pd.DataFrame, exposure: Floats) -> list[Floats]:
    return [np.bincount(f.rows_of(policies[f.name]), exposure, f.n_rows).astype(float) for f in tariff.factors]
