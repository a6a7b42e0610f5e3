"""A short tariff's tables as a person reads them: a row for each band, or group of levels."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.models.manual.factors import Factor, row_labels
from ctcore.pricing.proposed import ProposedRates


def members(factor: Factor, groups: NDArray[np.intp]) -> pd.DataFrame:
    """Return each row's `level` and `group`. A band has its whole group's edges, `at_least` and `below`, if finite."""
    table = row_labels(factor).reindex(columns=["level"]).assign(group=groups, at_least=np.nan, below=np.nan)
    if count := len(factor.points):
        bands = pd.DataFrame({"at_least": [-np.inf, *factor.cuts], "below": [*factor.cuts, np.inf]})
        by_group = bands.groupby(groups[:count])
        table.loc[: count - 1, "at_least"] = by_group["at_least"].transform("min")
        table.loc[: count - 1, "below"] = by_group["below"].transform("max")
    return table.replace([-np.inf, np.inf], np.nan)


def _by_group(factor: Factor, groups: NDArray[np.intp]) -> pd.DataFrame:
    how = {"level": lambda levels: ", ".join(filter(None, levels)), "at_least": "first", "below": "first"}
    table = members(factor, groups).groupby("group").agg(how)
    return table if factor.points else table[["level"]]


def tables_of(proposed: ProposedRates) -> dict[str, pd.DataFrame]:
    """Return the tables of relativities, by name. A short tariff has none for a factor that has dropped out."""
    tables = {}
    for t, table in enumerate(proposed.tables):
        groups = proposed.groups(t) if proposed.is_short else np.arange(table.factor.n_rows)
        if groups.any():
            relativities = pd.Series(table.proposed).groupby(groups).first()
            tables[table.factor.name] = _by_group(table.factor, groups).assign(relativity=relativities)
    for pair in proposed.pairs:
        first, second = (
            _by_group(proposed.tables[t].factor, np.array(groups)).add_prefix(side)
            for t, groups, side in zip(pair.tables, pair.groups, ("first_", "second_"), strict=True)
        )
        tables[proposed.pair_name(pair)] = first.merge(second, "cross").assign(relativity=np.ravel(pair.relativities))
    return tables
