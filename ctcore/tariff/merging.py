"""Several tariffs' tables of one factor, on one grid that tells apart all the values that any of them does."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ctcore.models.manual.factors import Codes, Factor
from ctcore.models.manual.parents import Parents


def common_grid(factors: Sequence[Factor]) -> Factor:
    """Return a factor that tells apart all the values that any of these does."""
    if factors[0].kind == "continuous":
        cuts = {cut for factor in factors for cut in factor.cuts}
        for low, high in (factor.reach for factor in factors if factor.reach):
            cuts |= {low, float(np.nextafter(high, np.inf))}
        return banded(factors[0].name, sorted(cuts))
    levels = sorted({level for factor in factors for level in factor.levels})
    return Factor(name=factors[0].name, kind="categorical", levels=levels, parents=_parents(factors, len(levels)))


def banded(name: str, cuts: Sequence[float]) -> Factor:
    """Return a continuous factor with these cuts."""
    return Factor(name=name, kind="continuous", cuts=list(cuts), points=[0.0] * (len(cuts) + 1))


def rows_in(factor: Factor, common: Factor) -> Codes:
    """Return one tariff's row for each of the common grid's."""
    if common.kind == "continuous":
        lowest = np.nextafter(common.cuts[0], -np.inf) if common.cuts else 0.0
        rows = factor.rows_of(pd.Series([lowest, *common.cuts, np.nan]))
        return np.append(rows, factor.unseen_row).astype(np.int32)
    *levels, missing = factor.rows_of(pd.Series([*common.levels, None], dtype=object))
    keys = {row: key for key, row in common.parents.prefixes.items()}
    parents = [_parent_row(factor, keys[row]) for row in range(len(levels), common.missing_row)]
    return np.array([*levels, *parents, missing, factor.unseen_row], dtype=np.int32)


def _parents(factors: Sequence[Factor], first_row: int) -> Parents:
    """Return the common grid's parents. Starts of codes share a row if they do in every tariff."""
    names: dict[tuple[int, ...], str] = {}
    places = {}
    for factor in factors:
        for key, row in factor.parents.prefixes.items():
            if key not in places:
                places[key] = tuple(_parent_row(other, key) for other in factors)
                names.setdefault(places[key], factor.parents.names[row - len(factor.levels)])
    rows = {place: row for row, place in enumerate(names, first_row)}
    return Parents(names=list(names.values()), prefixes={key: rows[place] for key, place in places.items()})


def _parent_row(factor: Factor, key: str) -> int:
    length, _, start = key.partition(":")
    return factor.parents.row_of(start.ljust(int(length), "\ufffd"), factor.unseen_row)
