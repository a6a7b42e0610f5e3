"""A tariff's one-way relativities, with its covers put together as for an average policy."""

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.outside.tariff import OutsideTariff


def blended_tables(tariff: OutsideTariff, exposure: list[Floats]) -> dict[str, Floats]:
    """Return a table for each factor, which averages 1 over the `exposure` on its rows."""
    tables = [np.nan_to_num(table, nan=1.0) for table in tariff.book.tables]
    return _blended(tariff.inputs, tariff.book.base, tables, exposure)


def overall_tables(tariff: OutsideTariff, exposure: list[Floats], left_out: list[str]) -> dict[str, Floats]:
    """Return `blended_tables` without some covers, and with what each two-way table does to a row on average."""
    book = tariff.book
    tables = [np.nan_to_num(table, nan=1.0) for table in book.tables]
    base = np.where(np.isin(tariff.covers, left_out), 0.0, book.base)
    for pair in book.pairs:
        first, second = pair.pair
        cells = pair.values[pair.first][:, pair.second]
        by_first, by_second = np.average(cells, 1, exposure[second]), np.average(cells, 0, exposure[first])
        tables[first] = tables[first] * by_first
        tables[second] = tables[second] * by_second / np.average(by_second, 0, exposure[second])
    return _blended(tariff.inputs, base, tables, exposure)


def _blended(names: list[str], base: Floats, tables: list[Floats], exposure: list[Floats]) -> dict[str, Floats]:
    means = np.array([np.average(table, 0, weights) for table, weights in zip(tables, exposure, strict=True)])
    shares = base * means.prod(0)
    return {
        name: (table / np.where(mean > 0, mean, 1)) @ shares / shares.sum()
        for name, table, mean in zip(names, tables, means, strict=True)
    }


def exposure_by_row(tariff: OutsideTariff, policies: pd.DataFrame, exposure: Floats) -> list[Floats]:
    return [np.bincount(f.rows_of(policies[f.name]), exposure, f.n_rows).astype(float) for f in tariff.factors]
