"""Runs work that needs figures of the whole book on a stored portfolio, a partition at a time."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import TypeVar

import pandas as pd

from ctcore.portfolio.dataset import Dataset, Partition
from ctcore.portfolio.partitions import dealing
from ctcore.portfolio.partitions.passes import over_partitions

R = TypeVar("R")

# Takes some rows, the number of their partition if the book has any, and whether anything that it writes may be kept.
RowWork = Callable[[pd.DataFrame, int | None, bool], R]


def sample_of(dataset: Dataset) -> pd.DataFrame:
    """Return every row of a small book, or else the first partitions."""
    if not dataset.summary.is_partitioned:
        return dataset.whole()
    return pd.concat(
        [part.read() for part in dataset.parts() if part.first < dealing.SAMPLE and part.rows], ignore_index=True
    )


def over_rows(dataset: Dataset, sample: pd.DataFrame, work: RowWork[R], executor: Executor | None = None) -> R:
    """Do some work on every row, and return its result, which `pooling` must make the same for each partition."""
    if not dataset.summary.is_partitioned:
        return work(sample, None, True)
    scale, task = sum(dataset.summary.partition_rows) / len(sample), partial(_on_partition, work)
    results = over_partitions(
        task, dataset.parts(), lambda: work(sample.copy(deep=False), None, False), scale, executor
    )
    return results[0][0]


def _on_partition(work: RowWork[R], part: Partition, may_be_last: bool) -> list[R]:
    result = work(part.read(), part.number, may_be_last)
    return [] if part.number else [result]
