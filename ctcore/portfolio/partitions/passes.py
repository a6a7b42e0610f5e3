"""Runs work on every partition, pass after pass, until the figures that it pools stop changing.

In the first pass the sample's figures stand in for the book's. Each later pass is given the totals of the one before.
A pass whose totals are those that it was given has used the true ones throughout, so its results, or its error, are
what the whole book would give. That is usually the second. Whatever an earlier one made or raised is thrown away.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.parallel import mapped
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.partitions.pooling import Key, Merge, PassState

P = TypeVar("P")
R = TypeVar("R")
MOST_PASSES = 25


@dataclass(frozen=True)
class _PassReport(Generic[R]):
    """What one run of the work gave."""

    result: R | None
    error: Exception | None
    tallies: dict[Key, tuple[Any, Merge]]

    @property
    def rank(self) -> tuple[bool, int]:
        """Puts first the error to be told: one for the user, and of those the one that was met soonest."""
        return not isinstance(self.error, InputError), len(self.tallies)


def over_partitions(
    work: Callable[[P, bool], R],
    partitions: Sequence[P],
    on_sample: Callable[[], object],
    scale: float,
    executor: Executor | None = None,
) -> list[R]:
    """Return the result of `work` on each partition, once the whole book's figures are settled.

    Parameters
    ----------
    work
        Takes a partition, and whether this pass may be the last. If it cannot be, nothing need be written.
    on_sample
        Does the same work on a sample of whole policies, in this process.
    scale
        The book's rows over the sample's.
    """
    totals: dict[Key, Any] = {}
    for number in range(MOST_PASSES):
        sample = PassState(totals, {}, scale, is_sample=True)
        guesses = {key: tally for key, (tally, _) in _run(on_sample, sample).tallies.items()}
        task = partial(_run_on, work, number > 0, guesses | totals, sample.rulings, scale)
        merged: dict[Key, Any] = {}
        results: list[Any] = []
        failure: _PassReport[R] | None = None
        for report in mapped(task, partitions, executor):
            for key, (tally, merge) in report.tallies.items():
                merged[key] = merge(merged[key], tally) if key in merged else tally
            results.append(report.result)
            if report.error and (not failure or report.rank < failure.rank):
                failure = report
        if number and merged.keys() == totals.keys() and all(_are_same(merged[key], totals[key]) for key in totals):
            if failure and failure.error:
                raise failure.error
            return results
        totals = merged
    raise RuntimeError(f"The book's figures did not settle in {MOST_PASSES} passes.")


def _run_on(
    work: Callable[[P, bool], R],
    may_be_last: bool,
    totals: dict[Key, Any],
    rulings: dict[Key, Any],
    scale: float,
    partition: P,
) -> _PassReport[R]:
    return _run(partial(work, partition, may_be_last), PassState(totals, rulings, scale))


def _run(work: Callable[[], R], pool: PassState) -> _PassReport[R]:
    try:
        with pooling.within(pool):
            return _PassReport(work(), None, pool.tallies)
    except (MemoryError, OSError):
        raise
    except InputError as error:
        return _PassReport(None, copy(error), pool.tallies)  # a copy has no traceback, which would hold the rows
    except Exception as error:  # figures that only stand in may lead anywhere
        return _PassReport(None, error, pool.tallies)


def _are_same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return list(ours) == list(theirs) and all(_are_same(ours[key], theirs[key]) for key in ours)
    if isinstance(ours, tuple | list) and isinstance(theirs, tuple | list):
        return len(ours) == len(theirs) and all(map(_are_same, ours, theirs))
    if type(ours) is not type(theirs):
        return False
    if isinstance(ours, pd.Series | pd.DataFrame):
        return bool(ours.equals(theirs))
    if isinstance(ours, np.ndarray):
        return np.array_equal(ours, theirs, equal_nan=True)
    return bool(ours == theirs or (ours != ours and theirs != theirs))
