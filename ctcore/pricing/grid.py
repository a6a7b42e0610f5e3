"""The rows of a proposal's tables: the model's own, and whatever more the book or a change needs."""

import difflib

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.manual.factors import Factor, row_labels
from ctcore.portfolio import spelling
from ctcore.pricing.changes import OfValues
from ctcore.wording import listed


def with_cuts(factor: Factor, cuts: list[float], values: Floats) -> tuple[Factor, NDArray[np.intp]]:
    """Cut a factor's bands at more edges, and return the old row behind each new one.

    A piece that holds none of the book's `values` has no exposure.
    """
    every = sorted({*factor.cuts, *cuts})
    bands = np.append(0, np.searchsorted(factor.cuts, every, side="right"))
    old = np.append(bands, [factor.missing_row, factor.unseen_row])
    is_empty = np.bincount(np.searchsorted(every, values, side="right"), minlength=len(bands)) == 0
    exposure = np.array(factor.exposure)[old]
    exposure[np.flatnonzero(is_empty & (np.bincount(bands)[bands] > 1))] = 0
    fields = {"points": np.array(factor.points)[bands].tolist(), "exposure": exposure.tolist()}
    return factor.model_copy(update=fields | {"cuts": every, "support": []}), old


def offcuts(factor: Factor) -> NDArray[np.bool_]:
    """Find the rows that a change's edge has cut from a band, and that no policy holds.

    They are priced, but not shown.
    """
    return np.asarray((np.arange(factor.n_rows) < len(factor.points)) & (np.array(factor.exposure) == 0))


def edges_of(change: OfValues, factor: Factor, values: Floats) -> tuple[float, float]:
    """Return the edges of a change's range.

    Exactly as written, since a quote may have a value that the book lacks. The upper edge is just outside.
    """
    require_number(factor)
    low, high = change.edges
    if np.searchsorted(values, low) == np.searchsorted(values, high):
        raise InputError(f"No policy has {change.where}. Its values run from {values[0]:g} to {values[-1]:g}.")
    return low, high


def bands_between(factor: Factor, low: float, high: float) -> NDArray[np.intp]:
    starts = np.array([-np.inf, *factor.cuts])
    return np.flatnonzero((starts >= low) & (starts < high))


def rows_named(factor: Factor, levels: tuple[str, ...]) -> NDArray[np.intp]:
    known = {name: row for row, name in enumerate(row_labels(factor)["level"]) if name}
    names = spelling.names_as_known([level.strip() for level in levels], list(known))
    if stray := [name for name in names if name not in known]:
        if factor.points:
            raise InputError(
                f"{factor.name} is a number, so give a value or a range, such as 18 to 24, not {stray[0]!r}."
            )
        like = difflib.get_close_matches(stray[0], factor.levels, 3) or factor.levels
        raise InputError(f"{factor.name} has no level {stray[0]!r}. It has {listed(like, 8)}.")
    return np.unique([known[name] for name in names])


def require_number(factor: Factor) -> None:
    if not factor.points:
        raise InputError(f"{factor.name} has levels, not numbers, so it has no ranges, bands or curve.")


def refuse_cover_flag(factor: Factor, cover_flags: list[str]) -> None:
    if factor.name in cover_flags:
        raise InputError(f"{factor.name} only switches a peril on or off, so no peril's rate can depend on it.")


def names(factor: Factor, values: Floats) -> pd.DataFrame:
    """Return each row's `level`, and for a band the `lowest` and `highest` of the book's values in it."""
    table = row_labels(factor)[["level"]].assign(lowest=np.nan, highest=np.nan)
    if count := len(factor.points):
        ends = pd.Series(values).groupby(np.searchsorted(factor.cuts, values, side="right")).agg(["min", "max"])
        ends = ends.reindex(range(count)).apply(lambda end: end.fillna(pd.Series(factor.typical_values())))
        table.loc[: count - 1, ["lowest", "highest"]] = ends.to_numpy()
        table.loc[: count - 1, "level"] = [span(low, high) for low, high in ends.to_numpy()]
    return table


def priced_alike(factor: Factor, relativities: Floats) -> NDArray[np.intp]:
    """Number the groups of rows that share their (tables, rows) relativities: any levels, or neighbouring bands.

    The rows that stand for values never met come last, as one group. A flat table is all one group.
    """
    if (relativities == relativities[:, :1]).all():
        return np.zeros(factor.n_rows, np.intp)
    known = factor.missing_row + bool(factor.exposure[factor.missing_row])
    if factor.points:
        is_step = (np.diff(relativities[:, :known]) != 0).any(0)
        is_step[len(factor.points) - 1 :] = True
        groups = np.append(0, np.cumsum(is_step))
    else:
        groups = pd.factorize(np.unique(relativities[:, :known], axis=1, return_inverse=True)[1].ravel())[0]
    return np.append(groups, [groups.max() + 1] * (factor.n_rows - known)).astype(np.intp)


def span(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys([f"{low:.7g}", f"{high:.7g}"]))
