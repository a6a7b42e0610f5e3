"""Gives the code that works on one partition the figures of the whole book.

Wherever an import would add up, count or compare across policies, it hands its own tally to a function here, and goes
on with what that returns. For a book in memory that is the tally itself. For a partition it is the tally of all the
partitions, as the last of the `passes` found it. A judgement that any fair sample can make is made `from_sample`, once.

Calls are matched across partitions by their label and their order. So whether one is made must never depend on a
partition's own rows: a branch that holds one must itself test a pooled figure. A call for each peril has the peril's
name in its label or its stage, since the sample may order the perils otherwise, which would cost further passes.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy, deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeVar, cast

import numpy as np
import pandas as pd

from ctcore.errors import InputError

T = TypeVar("T")
Key = tuple[str, str, int]  # the stage, the label, and how many such calls came before
Merge = Callable[[Any, Any], Any]
MOST_POOLED_LEVELS = 30_000


@dataclass
class PassState:
    """What one partition, or the sample, is told of the whole book in one pass, and what it tells in return."""

    totals: dict[Key, Any]
    rulings: dict[Key, Any]  # each result or error of `from_sample`, which the sample's own run fills in
    scale: float  # the book's rows over the sample's
    is_sample: bool = False
    tallies: dict[Key, tuple[Any, Merge]] = field(default_factory=dict)
    stage: str = ""
    is_ruling: bool = False
    calls: Counter[tuple[str, str]] = field(default_factory=Counter)

    def key(self, label: str) -> Key:
        self.calls[self.stage, label] += 1
        return self.stage, label, self.calls[self.stage, label] - 1


_POOL: ContextVar[PassState | None] = ContextVar("pool", default=None)


@contextmanager
def within(pool: PassState) -> Iterator[None]:
    token = _POOL.set(pool)
    try:
        yield
    finally:
        _POOL.reset(token)


def _open_pool() -> PassState | None:
    pool = _POOL.get()
    return None if pool is None or pool.is_ruling else pool


def is_split() -> bool:
    """Return whether the rows at hand are one part of a book, whose tallies are being pooled."""
    return _open_pool() is not None


def scale() -> float:
    """Return how many of the book's rows each row of its sample stands for."""
    return pool.scale if (pool := _POOL.get()) else 1.0


def begin(stage: str) -> None:
    """Start to count calls afresh, so that a stage which is cut short cannot put later ones out of step."""
    if pool := _open_pool():
        pool.stage = stage


def pooled(label: str, tally: T, merge: Callable[[T, T], T]) -> T:
    """Return every partition's tally, merged. `merge` must be picklable, and the result must not be changed."""
    if not (pool := _open_pool()):
        return tally
    pool.tallies[key := pool.key(label)] = tally, merge
    return cast(T, pool.totals.get(key, tally))


def from_sample(label: str, judge: Callable[[], T]) -> T:
    """Return what `judge` gives, or raise what it raises, on the sample. No partition runs it."""
    if not (pool := _open_pool()):
        return judge()
    key = pool.key(label)
    if pool.is_sample:
        pool.is_ruling = True
        try:
            pool.rulings[key] = deepcopy(judge())
        except InputError as error:
            pool.rulings[key] = copy(error)
        finally:
            pool.is_ruling = False
    if isinstance(ruling := pool.rulings[key], InputError):
        raise copy(ruling)
    return cast(T, deepcopy(ruling))


def in_book(sample_total: float) -> str:
    """Write a total of the rows at hand: as it is or, if they are a sample, as an estimate for the book."""
    return f"{sample_total:,.0f}" if scale() == 1 else f"about {float(f'{sample_total * scale():.2g}'):,.0f}"


def total(label: str, tally: T) -> T:
    """Add up numbers, arrays, or tables by their index; join sets; or do so within tuples and dictionaries."""
    return pooled(label, tally, _added)


def count(label: str, marks: Any) -> int:
    return total(label, int(np.count_nonzero(marks)))


def anywhere(label: str, marks: Any) -> bool:
    return pooled(label, bool(np.any(marks)), max)


def everywhere(label: str, marks: Any) -> bool:
    return pooled(label, bool(np.all(marks)), min)


def share(label: str, marks: Any) -> float:
    """Return the share of the marks that are true, which is NaN if there are none at all."""
    marked, size = total(label, (int(np.count_nonzero(marks)), len(marks)))
    return marked / size if size else np.nan


def mean(label: str, values: "pd.Series") -> float:
    summed, size = total(label, (values.sum(), values.count()))
    return float(summed / size) if size else np.nan


def least(label: str, value: T) -> T:
    """Return the least of the partitions' values, passing over any that is missing."""
    return pooled(label, value, partial(_extreme, min))


def greatest(label: str, value: T) -> T:
    """Return the greatest of the partitions' values, passing over any that is missing."""
    return pooled(label, value, partial(_extreme, max))


def highest(label: str, values: Any, most: int) -> list[Any]:
    """Return, in order, so many of the highest distinct values."""
    return pooled(label, sorted(pd.Series(values).dropna().unique())[-most:], partial(_highest, most))


def first_rows(label: str, rows: T, most: int) -> T:
    """Return so many of the book's first rows, of a column or frame that is indexed by their numbers."""
    return pooled(label, cast(Any, rows).head(most), partial(_first_rows, most))  # type: ignore[no-any-return]


def faults(label: str, bad: "pd.Series", values: "pd.Series | None" = None) -> tuple[int, Any, Any]:
    """Return how many rows are `bad`, with the number of the first and its value, which are None if there is none."""
    row = bad.idxmax() if bad.any() else None
    return pooled(label, (int(bad.sum()), row, None if row is None or values is None else values[row]), _faults)


def levels(label: str, tally: pd.DataFrame) -> pd.DataFrame | None:
    """Return a table of levels, as `merged_levels` merges it, or None if a partitioned book has too many to pool."""
    if not is_split():
        return tally
    return pooled(label, tally if len(tally) <= MOST_POOLED_LEVELS else None, _few_levels)


def merged_levels(*tables: pd.DataFrame) -> pd.DataFrame:
    """Merge tables that are indexed by level. A column `first` holds row numbers, and any other is added up."""
    rules = {name: "min" if name == "first" else "sum" for name in tables[0].columns}
    return pd.concat(tables).groupby(level=0, sort=False).agg(rules)


def quantile(label: str, values: "pd.Series", level: float, interpolation: Literal["higher", "linear"]) -> Any:
    """Return a quantile. It is exact, unless a partitioned book has too many distinct values to pool."""
    counts = levels(label, values.value_counts().to_frame("rows")) if is_split() else None
    if counts is None or counts.empty:
        return from_sample(label, lambda: values.quantile(level, interpolation=interpolation))
    reached = counts["rows"].sort_index().cumsum()
    place = level * (reached.iloc[-1] - 1)
    low, high = reached.index[reached.searchsorted([np.floor(place), np.ceil(place)], side="right")]
    return high if interpolation == "higher" else low + (high - low) * (place % 1)


def _added(ours: Any, theirs: Any) -> Any:
    if isinstance(ours, tuple):
        return tuple(_added(*pair) for pair in zip(ours, theirs, strict=True))
    if isinstance(ours, dict):
        return ours | {name: _added(ours[name], value) if name in ours else value for name, value in theirs.items()}
    if isinstance(ours, pd.Series | pd.DataFrame):
        return pd.concat([ours, theirs]).groupby(level=0, sort=False, observed=True).sum()
    return ours | theirs if isinstance(ours, set) else ours + theirs


def _extreme(choose: Merge, ours: Any, theirs: Any) -> Any:
    known = [value for value in (ours, theirs) if isinstance(value, tuple) or not pd.isna(value)]
    return choose(*known) if len(known) == 2 else next(iter(known), ours)


def _highest(most: int, ours: list[Any], theirs: list[Any]) -> list[Any]:
    return sorted({*ours, *theirs})[-most:]


def _first_rows(most: int, ours: Any, theirs: Any) -> Any:
    return pd.concat([ours, theirs]).sort_index().head(most)


def _faults(ours: tuple[int, Any, Any], theirs: tuple[int, Any, Any]) -> tuple[int, Any, Any]:
    first = theirs if ours[1] is None or (theirs[1] is not None and theirs[1] < ours[1]) else ours
    return ours[0] + theirs[0], first[1], first[2]


def _few_levels(ours: pd.DataFrame | None, theirs: pd.DataFrame | None) -> pd.DataFrame | None:
    merged = None if ours is None or theirs is None else merged_levels(ours, theirs)
    return merged if merged is not None and len(merged) <= MOST_POOLED_LEVELS else None
