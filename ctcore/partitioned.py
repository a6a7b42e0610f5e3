"""Rows that are worked on one partition at a time, so that only sums and samples of them are ever held."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import pandas as pd

from ctcore.parallel import mapped, written_whole
from ctcore.processes import release_memory

T = TypeVar("T")
U = TypeVar("U")

HELD_SAMPLE = 4  # partitions, of about a million rows in all, for what learns from rows that are not thinned


@dataclass(frozen=True)
class Partitioned(Generic[T]):
    """A book's rows, in any form, as a way to read each of its partitions.

    Each partition holds whole policies, and any of them are a fair sample. A book that is held in memory is one
    partition, so the same code serves both. Work must be picklable, since it may be sent to a cluster.
    """

    readers: Sequence[Callable[[], T]]
    sampled: int = 1  # the first so many are the sample for whatever cannot learn from sums
    executor: Executor | None = None
    scratch: Path | None = None  # a folder that every worker can write to
    is_held: bool = False

    @staticmethod
    def held(rows: U) -> "Partitioned[U]":
        """Return rows that are in memory, as a single partition."""
        return Partitioned([lambda: rows], is_held=True)

    def then(self, work: Callable[[T], U]) -> "Partitioned[U]":
        """Return the rows in another form. Unless they are held, it is worked out whenever a partition is read."""
        if self.is_held:
            return Partitioned.held(work(self.head()))
        readers = [partial(_applied, work, read) for read in self.readers]
        return Partitioned(readers, self.sampled, self.executor, self.scratch)

    def head(self) -> T:
        """Read the first partition here."""
        return self.readers[0]()

    def first(self, count: int) -> Self:
        """Return only the first partitions."""
        return replace(self, readers=self.readers[:count])

    def each(self, work: Callable[[T], U]) -> Iterator[U]:
        """Yield the result of some work on each partition, in order."""
        if self.is_held:
            yield work(self.head())
        else:
            yield from mapped(partial(_applied, work), self.readers, self.executor)
            release_memory()

    def sum(self, work: Callable[[T], Sequence[Any]]) -> list[Any]:
        """Add up each of the figures that some work gives. Their order is fixed, so a cluster gives the same bits."""
        by_partition = self.each(work)
        totals = list(next(by_partition))
        for figures in by_partition:
            totals = [total + figure for total, figure in zip(totals, figures, strict=True)]
        return totals

    @contextmanager
    def cached(self) -> Iterator[Self]:
        """Give the same rows, but keep each partition in a scratch file once it has been read, until the block ends."""
        if not self.scratch:
            yield self
            return
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as folder:
            readers = [partial(_from_file, Path(folder, str(k)), read) for k, read in enumerate(self.readers)]
            yield replace(self, readers=readers)


def _applied(work: Callable[[T], U], read: Callable[[], T]) -> U:
    return work(read())


def _from_file(path: Path, read: Callable[[], T]) -> T:
    if path.exists():
        rows: T = pd.read_pickle(path)
        return rows
    rows = read()
    with written_whole(path) as draft:
        pd.to_pickle(rows, draft)
    return rows
