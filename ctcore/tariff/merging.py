"""Several tariffs' tables of one factor, on one grid that tells apart all the values that any of them does."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ctcore.models.manual.factors import Codes, Factor
from ctcore.models.manual.parents import Parents


def common_grid(own: Sequence[Factor]) -> Factor:
    if own[0].kind == "continuous":
        cuts = {cut for factor in own for cut in factor.cuts}
        for low, high in (factor.reach for factor in own if factor.reach):
            cuts |= {low, float(np.nextafter(high, np.inf))}
        return banded(own[0].name, sorted(cuts))
    levels = sorted({level for factor in own for level in factor.levels})
    return Factor(name=own[0].name, kind="categorical", levels=levels, parents=_parents(own, len(levels)))


def banded(name: str, cuts: Sequence[float]) -> Factor:
    return Factor(name=name, kind="continuous", cuts=list(cuts), points=[0.0] * (len(cuts) + 1))


def rows_in(own: Factor, common: Factor) -> Codes:
    """One tariff's row for each of the common grid's."""
    if common.kind == "continuous":
        lowest = np.nextafter(common.cuts[0], -np.inf) if common.cuts else 0.0
        rows = own.rows_of(pd.Series([lowest, *common.cuts, np.nan]))
        return np.append(rows, own.unseen_row).astype(np.int32)
    *levels, missing = own.rows_of(pd.Series([*common.levels, None], dtype=object))
    keys = {row: key for key, row in common.parents.prefixes.items()}
    parents = [_parent_row(own, keys[row]) for row in range(len(levels), common.missing_row)]
    return np.array([*levels, *parents, missing, own.unseen_row], dtype=np.int32)


def _parents(own: Sequence[Factor], first_row: int) -> Parents:
    """Starts of codes share a row if they do in every tariff."""
    names: dict[tuple[int, ...], str] = {}
    places = {}
    for factor in own:
        for key, row in factor.parents.prefixes.items():
            if key not in places:
                places[key] = tuple(_parent_row(other, key) for other in own)
                names.setdefault(places[key], factor.parents.names[row - len(factor.levels)])
    rows = {place: row for row, place in enumerate(names, first_row)}
    return Parents(names=list(names.values()), prefixes={key: rows[place] for key, place in places.items()})


def _parent_row(factor: Factor, key: str) -> int:
    length, _, start = key.partition(":")
    return factor.parents.row_of(start.ljust(int(length), "\ufffd"), factor.unseen_row)
