"""Rating factors as lookup tables.

Each factor has one row per level or band, then one for each parent of its levels, a row for missing values, and a row
for values that training never saw.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.inputs import numbers, require_columns
from ctcore.models.manual.parents import Parents
from ctcore.portfolio import spelling

MOST_BANDS = 200
QUANTILE_SHARE = 0.64  # of the bands, cut by exposure when a number has too many values
NEIGHBOURHOOD = 0.25  # standard deviations either side of a value whose exposure stands behind it
LEAST_TO_MERGE, LEAST_ON_THREADS = 500, 200_000  # rows, in encoding

Codes = NDArray[np.int32]


class Standardiser(BaseModel, frozen=True):
    """A way to standardise a number, on a log-like scale if it has a `unit`."""

    unit: float | None = None
    mean: float = 0.0
    deviation: float = 1.0

    @classmethod
    def of(cls, distinct: Floats, years: Floats) -> "Standardiser":
        """Fit a scale, which is log-like if that takes most of a strong skew away."""
        # Trimmed, so that a stray 999999 does not set the scale.
        trimmed = distinct.clip(*quantiles(distinct, years, np.array([0.001, 0.999])))
        sizes = np.abs(trimmed[trimmed != 0])
        unit = float(np.quantile(sizes, 0.01)) if len(sizes) else 1.0
        plain, logged = _moments(trimmed, years), _moments(np.arcsinh(trimmed / unit), years)
        if abs(plain[2]) > 2 and abs(logged[2]) < abs(plain[2]) / 2:
            return cls(unit=unit, mean=logged[0], deviation=logged[1])
        return cls(mean=plain[0], deviation=plain[1])

    def standardise(self, values: Floats) -> Floats:
        return ((np.arcsinh(values / self.unit) if self.unit else values) - self.mean) / self.deviation

    def restore(self, position: Floats) -> Floats:
        """Return the values at these standardised positions."""
        values = position * self.deviation + self.mean
        return np.sinh(values) * self.unit if self.unit else values


class DistinctValues:
    """A column as its distinct values and each row's place among them, which several factors can share."""

    def __init__(self, column: "pd.Series") -> None:
        self._column = column
        self._labels: tuple[NDArray[Any], list[str]] | None = None
        self._numbers: tuple[NDArray[Any], Floats] | None = None

    def labels(self) -> tuple[NDArray[Any], list[str]]:
        self._labels = self._labels or _labelled(self._column)
        return self._labels

    def numbers(self) -> tuple[NDArray[Any], Floats]:
        self._numbers = self._numbers or _distinct_numbers(self._column)
        return self._numbers


ReadColumns = dict[str, DistinctValues]


class Factor(BaseModel, frozen=True):
    """What training learned about one column, apart from its effect on the price."""

    name: str
    kind: Literal["categorical", "continuous"]
    levels: list[str] = []
    cuts: list[float] = []  # band i holds cuts[i - 1] <= x < cuts[i]
    points: list[float] = []  # each band's place on the standardised scale
    reach: tuple[float, float] | None = None  # in a gated network, values outside it count as unseen
    span: tuple[float, float] | None = None  # the lowest and highest values learned from
    scale: Standardiser = Standardiser()
    parents: Parents = Parents()
    smooth: bool = False
    exposure: list[float] = []  # training years in each row
    support: list[float] = []  # training years behind each row, neighbours included

    @property
    def missing_row(self) -> int:
        return len(self.levels) + len(self.points) + len(self.parents.names)

    @property
    def unseen_row(self) -> int:
        return self.missing_row + 1

    @property
    def n_rows(self) -> int:
        return self.missing_row + 2

    def rows_of(self, column: "pd.Series | DistinctValues") -> Codes:
        """Return the table row of each value."""
        column = column if isinstance(column, DistinctValues) else DistinctValues(column)
        places, rows = self._rows_of_levels(column) if self.kind == "categorical" else self._rows_of_numbers(column)
        if self.exposure and not self.exposure[self.missing_row]:
            rows[rows == self.missing_row] = self.unseen_row
        return np.asarray(rows.astype(np.int32).take(places))

    def _rows_of_levels(self, column: DistinctValues) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """Return each value's place among the distinct ones, and their rows. The last is for a missing value."""
        (places, names), known = column.labels(), dict(zip(self.levels, range(len(self.levels)), strict=True))
        if known and not all(name in known for name in names):
            names = spelling.names_as_known(names, self.levels)
        rows = [known[name] if name in known else self._row_of_new(name) for name in names]
        return places, np.array([*rows, self.missing_row])

    def _rows_of_numbers(self, column: DistinctValues) -> tuple[NDArray[Any], NDArray[np.intp]]:
        places, values = column.numbers()
        rows = np.searchsorted(self.cuts, values, side="right") if self.points else np.full(len(values), 1)
        if self.reach:
            rows[(values < self.reach[0]) | (values > self.reach[1])] = self.unseen_row
        rows[np.isnan(values)] = self.missing_row
        return places, rows

    def _row_of_new(self, name: str) -> int:
        if not (tidied := " ".join(name.split())):
            return self.missing_row
        return self.parents.row_of(name, self.parents.row_of(tidied.upper(), self.unseen_row))

    def band_values(self) -> Floats:
        """Return a typical value for each band."""
        return self.scale.restore(np.array(self.points))

    def typical_values(self) -> Floats:
        """Return `band_values`, each moved if need be to lie in its band."""
        low, high = self.span or self.reach or (-np.inf, np.inf)
        below = np.nextafter(self.cuts, -np.inf)
        if self.cuts:  # a committee's cuts may lie beyond what was learned from
            low, high = min(low, below[0]), max(high, self.cuts[-1])
        return np.asarray(np.clip(self.band_values(), [low, *self.cuts], [*below, high]) if self.points else [])

    def examples(self) -> "pd.Series":
        """Return a value for each table row. Those for parents and for unseen values are missing."""
        known = self.levels if self.kind == "categorical" else list(self.typical_values())
        return pd.Series(known, dtype=object if self.kind == "categorical" else float).reindex(range(self.n_rows))

    def rows_for(self, other: "Factor") -> Codes:
        """Return its table row for each of another table's, of the same column."""
        rows = self.rows_of(other.examples())
        by_parent = {row: prefix for prefix, row in other.parents.prefixes.items()}
        for row in range(len(other.levels) + len(other.points), other.missing_row):
            length, _, prefix = by_parent.get(row, "0:").partition(":")
            # A code under that parent which no table holds.
            rows[row] = self.parents.row_of(prefix.ljust(int(length), "\ufffd"), self.unseen_row)
        rows[other.unseen_row] = self.unseen_row
        return rows

    def beyond(self, column: "pd.Series") -> Floats:
        """Return how many standard deviations each value lies outside the learning range."""
        distance = np.zeros(len(column))
        if self.span:
            values = numbers(column)
            outside = np.flatnonzero((values < self.span[0]) | (values > self.span[1]))
            edge = values[outside].clip(*self.span)
            distance[outside] = np.abs(self.scale.standardise(values[outside]) - self.scale.standardise(edge)) + 1e-12
        return distance

    def with_levels_of(self, column: "pd.Series") -> "Factor":
        """Return the factor with a row for each level that it lacks, for pricing and not for fitting."""
        if self.kind != "categorical":
            return self
        names = pd.Series(sorted({*_labelled(column, self.levels)[1]} - {*self.levels}), dtype="str")
        new = sorted({name for name in spelling.commonest(names, pd.Series(1, names.index)) if name.strip()})
        prefixes = {prefix: row + len(new) for prefix, row in self.parents.prefixes.items()}
        parents = self.parents.model_copy(update={"parent_of": [], "prefixes": prefixes})
        years = [*self.exposure[: len(self.levels)], *[0.0] * len(new), *self.exposure[len(self.levels) :]]
        return self.model_copy(
            update={"levels": self.levels + new, "parents": parents, "exposure": years, "support": []}
        )

    def with_parents(self, parents: Parents) -> "Factor":
        """Return the factor with a row for each parent."""
        years = [*self.exposure[:-2], *[0.0] * len(parents.names), *self.exposure[-2:]]
        return self.model_copy(update={"parents": parents, "exposure": years, "support": years})


def encode(
    factors: Sequence[Factor], frame: pd.DataFrame, order: Literal["C", "F"] = "C", columns: ReadColumns | None = None
) -> Codes:
    """Return (policies, factors) rows of the table made by stacking every factor's rows.

    The `order` in memory is by policy or, which is quicker for work on whole columns, by factor. Several models of one
    frame can share `columns`, which starts empty, so that each column is read once.
    """
    require_columns(frame, [factor.name for factor in factors])
    by_factor = np.empty((len(factors), len(frame)), dtype=np.int32)

    def column_of(name: str) -> "pd.Series | DistinctValues":
        if columns is None:
            return frame[name]
        return columns[name] if name in columns else columns.setdefault(name, DistinctValues(frame[name]))

    def fill(factor: Factor, column: "pd.Series | DistinctValues", start: int, codes: Codes) -> None:
        np.add(factor.rows_of(column), start, out=codes)

    arguments = factors, [column_of(factor.name) for factor in factors], first_rows(factors), by_factor
    if len(frame) < LEAST_ON_THREADS:
        list(map(fill, *arguments))
    else:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, len(factors) + 1)) as threads:
            list(threads.map(fill, *arguments))
    return np.asarray(by_factor.T, order=order)


def row_labels(factor: Factor) -> pd.DataFrame:
    """Return what each table row is for: a `level`, or a band from `at_least` to `below`, where a blank is no limit."""
    parents = [f"(any other in {name})" for name in factor.parents.names]
    table = pd.DataFrame(
        {"level": [*factor.levels, *[""] * len(factor.points), *parents, "(missing)", "(any other value)"]}
    )
    if factor.points:
        low, high = factor.reach or (np.nan, np.nan)
        table["at_least"], table["below"] = [low, *factor.cuts, np.nan, np.nan], [*factor.cuts, high, np.nan, np.nan]
    return table


def first_rows(factors: Sequence[Factor]) -> Codes:
    """Return where each factor starts in the stacked table."""
    return np.cumsum([0] + [factor.n_rows for factor in factors[:-1]], dtype=np.int32)


def unseen_rows(factors: Sequence[Factor]) -> Codes:
    """Return each factor's row for unseen values, in the stacked table."""
    return first_rows(factors) + np.array([factor.unseen_row for factor in factors], dtype=np.int32)


def check_names(
    frame: pd.DataFrame, categorical: Sequence[str], continuous: Sequence[str], *numbers_only: Sequence[str]
) -> None:
    """Check the names that a user gave for the factors.

    Each of `numbers_only` is a list of factors that must be among the continuous ones.
    """
    if any(isinstance(given, str) for given in (categorical, continuous, *numbers_only)):
        raise InputError("Give factor columns as a list of names, even if there is only one.")
    names = [*categorical, *continuous]
    if not names:
        raise InputError("Name at least one factor, in categorical_cols or continuous_cols.")
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Factor {twice[0]!r} is named more than once.")
    if stray := [name for given in numbers_only for name in given if name not in continuous]:
        raise InputError(
            f"{stray[0]!r} is not a continuous factor, so it cannot be kept smooth, given a direction or mapped."
        )
    require_columns(frame, names)


def learn_factors(
    frame: pd.DataFrame,
    exposure: Floats,
    categorical: Sequence[str],
    continuous: Sequence[str],
    smooth: Sequence[str],
    most_bands: int = MOST_BANDS,
) -> list[Factor]:
    """Learn each column's levels or bands. Every row must have some exposure."""
    return [categorical_factor(frame[name], exposure) for name in categorical] + [
        continuous_factor(frame[name], exposure, most_bands, smooth=name in smooth) for name in continuous
    ]


def categorical_factor(column: "pd.Series", exposure: Floats) -> Factor:
    """Learn a column's levels, and the exposure on each."""
    codes, names = _labelled(column)
    counts = pd.Series(np.bincount(codes + 1, minlength=len(names) + 1)[1:])
    levels = {level for level in spelling.commonest(pd.Series(names, dtype="str"), counts) if level.strip()}
    factor = Factor(name=str(column.name), kind="categorical", levels=sorted(levels))
    years = np.bincount(factor.rows_of(column), exposure, factor.n_rows).tolist()
    return factor.model_copy(update={"exposure": years, "support": years})


def continuous_factor(column: "pd.Series", exposure: Floats, most_bands: int, *, smooth: bool) -> Factor:
    """Learn a column's scale and bands, and the exposure on each."""
    values = numbers(column)
    present = ~np.isnan(values)
    missing_years = [float(exposure[~present].sum()), 0.0]
    if not present.any():
        return Factor(name=str(column.name), kind="continuous", exposure=missing_years, support=missing_years)

    place, distinct = pd.factorize(values[present], sort=True)
    years = np.bincount(place, exposure[present]).astype(float)
    scale = Standardiser.of(distinct, years)
    position = scale.standardise(distinct)
    starts = _band_starts(position, years, most_bands)
    band_years = np.add.reduceat(years, starts)
    points = np.add.reduceat(position * years, starts) / band_years
    running = np.append(0, np.cumsum(years))
    nearby = (
        running[np.searchsorted(position, points + NEIGHBOURHOOD, side="right")]
        - running[np.searchsorted(position, points - NEIGHBOURHOOD)]
    )
    below, above = distinct[starts[1:] - 1], distinct[starts[1:]]
    return Factor(
        name=str(column.name),
        kind="continuous",
        # The midpoint of two adjacent floats can round down onto the lower one.
        cuts=np.maximum((below + above) / 2, np.nextafter(below, np.inf)).tolist(),
        points=points.clip(-8, 8).tolist(),
        span=(distinct[0], distinct[-1]),
        scale=scale,
        smooth=smooth,
        exposure=band_years.tolist() + missing_years,
        support=np.maximum(nearby, band_years).tolist() + missing_years,
    )


def quantiles(ordered: Floats, weights: Floats, shares: Floats) -> Floats:
    """Return weighted quantiles of values that are already in order.

    Stored networks place their pieces with this. `np.quantile` rounds differently where a share falls on a step.
    """
    running = np.cumsum(weights)
    return np.asarray(ordered[np.searchsorted(running, shares * running[-1]).clip(max=len(ordered) - 1)])


def _band_starts(position: Floats, years: Floats, most: int) -> NDArray[np.intp]:
    if len(position) <= most:
        return np.arange(len(position))
    count = round(QUANTILE_SHARE * most)
    by_exposure = quantiles(position, years, np.arange(count) / count)
    # Quantiles alone would lump a long thin tail into one well-supported band.
    by_distance = np.arange(-8, 8, NEIGHBOURHOOD * MOST_BANDS / most)
    starts = np.unique(np.searchsorted(position, np.concatenate([by_exposure, by_distance])))
    return starts[starts < len(position)]


def labels(column: "pd.Series", known: Sequence[str] = ()) -> "pd.Series":
    """Return the column as the text that names its levels."""
    codes, names = _labelled(column, known)
    return pd.Series(pd.array(names, dtype="str").take(codes, allow_fill=True))


def _labelled(column: "pd.Series", known: Sequence[str] = ()) -> tuple[NDArray[np.intp], list[str]]:
    """Return codes (-1 where missing) and labels, spelt as the `known` levels are. 7, 7.0 and "7" are one level."""
    codes, distinct = column.array.factorize()
    values: Any = np.asarray(distinct)
    if values.dtype.kind in "mM":
        values = distinct  # which pandas spells differently from NumPy
    elif values.dtype != np.float32:  # a list would widen a float32 of 1.2 to 1.2000000476837158
        values = values.tolist()
    names = [str(int(v)) if isinstance(v, float | np.floating) and float(v).is_integer() else str(v) for v in values]
    if known and not set(names) <= set(known):
        names = spelling.names_as_known(names, known)
    return codes, names


def _distinct_numbers(column: "pd.Series") -> tuple[NDArray[Any], Floats]:
    """Return each value's place among some numbers, and those numbers. In a long column they are far fewer."""
    if len(column) < LEAST_TO_MERGE:
        return np.arange(len(column)), numbers(column)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        whole = column.to_numpy()
        low, high = int(whole.min()), int(whole.max())
        if high - low < len(whole) / 8:
            return np.subtract(whole, low, dtype=np.intp), (low + np.arange(high - low + 1)).astype(float)
    places, values = pd.factorize(numbers(column), use_na_sentinel=False)
    return places, values


def _moments(values: Floats, weights: Floats) -> tuple[float, float, float]:
    """Return the weighted mean, standard deviation and skewness."""
    if values[0] == values[-1]:
        return float(values[0]), 1.0, 0.0
    mean = float(np.average(values, weights=weights))
    deviation = float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
    return mean, deviation, float(np.average(((values - mean) / deviation) ** 3, weights=weights))
