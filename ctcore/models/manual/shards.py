"""The sums behind a Newton step of the manual, taken shard by shard.

Shards depend only on the rows, and are added in order, so a cluster gives the same bits as one machine.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from ctcore.arrays import Floats
from ctcore.models.manual.terms import Places

SHARD = 250_000  # rows


@runtime_checkable
class PersistingExecutor(Protocol):
    """An executor whose workers can hold a value. What `persist` returns stands for it in a task's arguments."""

    def persist(self, value: Any) -> Any: ...


@dataclass(frozen=True)
class CurrentFit:
    """All that a shard must be told for one step."""

    base: float
    tables: list[Floats]  # each term's, and then each tree's
    sizes: list[int]  # each term's cells
    dispersion: float
    tree: int | None  # the place in `tables` of the tree that is being solved

    def log_relativity(self, shard: "Shard") -> Floats:
        """Return the sum of each row's effects."""
        total = np.full(len(shard.totals), self.base)
        for table, entries in zip(self.tables, shard.entries, strict=True):
            total += table.take(entries)
        return total


@dataclass(frozen=True)
class Shard:
    """Some of the rows that the manual is fitted to."""

    entries: list[Places]  # each row's place in each table
    cells: list[Places]  # and among each term's cells
    totals: Floats  # claim counts, or money
    expected: Floats
    counts: Floats | None

    def part(self, rows: slice) -> "Shard":
        entries, cells = ([places[rows] for places in each] for each in (self.entries, self.cells))
        return Shard(
            entries, cells, self.totals[rows], self.expected[rows], None if self.counts is None else self.counts[rows]
        )


def evidence_in(fitted: Floats, counts: Floats | None, dispersion: float) -> Floats | float:
    """Return what turns claims, and their fitted values, into Poisson counts that carry the same evidence."""
    return 1 / dispersion if counts is None else counts / (fitted * dispersion)


def crossed(first: Places, height: int, second: Places, width: int, weight: Floats) -> Floats:
    """Sum the weights by two sets of places, as a (height, width) table."""
    if len(weight) > 50_000:  # the same sums in one pass, which takes longer to set up
        return np.asarray(sparse.coo_array((weight, (first, second)), (height, width)).toarray())
    return np.asarray(np.bincount(first * width + second, weight, height * width).reshape(height, width))


def sums_of(shard: Shard, fit: CurrentFit) -> list[Floats]:
    """Return the information and the residuals by cell.

    With a tree, its rows' overlap with the cells and their residuals follow.
    """
    fitted = shard.expected * np.exp(fit.log_relativity(shard))
    evidence = evidence_in(fitted, shard.counts, fit.dispersion)
    weight, residual = fitted * evidence, (shard.totals - fitted) * evidence

    edges = np.cumsum([1, *fit.sizes])
    terms = list(zip(shard.cells, fit.sizes, (slice(*ends) for ends in pairwise(edges)), strict=True))
    information, score = np.zeros((edges[-1], edges[-1])), np.zeros(edges[-1])
    information[0, 0], score[0] = weight.sum(), residual.sum()
    for a, (cells, size, span) in enumerate(terms):
        by_cell = np.bincount(cells, weight, size)
        information[span, span], information[0, span], information[span, 0] = np.diag(by_cell), by_cell, by_cell
        score[span] = np.bincount(cells, residual, size)
        for other_cells, other_size, other_span in terms[:a]:
            block = crossed(cells, size, other_cells, other_size, weight)
            information[span, other_span], information[other_span, span] = block, block.T
    if fit.tree is None:
        return [information, score]
    rows, height = shard.entries[fit.tree], len(fit.tables[fit.tree])
    blocks = [crossed(rows, height, cells, size, weight) for cells, size, _ in terms]
    overlap = np.column_stack([np.bincount(rows, weight, height), *blocks]).astype(float, copy=False)
    return [information, score, overlap, np.bincount(rows, residual, height).astype(float, copy=False)]


def summing(whole: Shard, executor: Executor | None) -> Callable[[CurrentFit], list[Floats]]:
    """Return a function that takes the sums over all the shards.

    On a cluster each shard is sent once, and its sums are then taken where it lies.
    """
    shards = [whole.part(slice(start, start + SHARD)) for start in range(0, len(whole.totals), SHARD)]
    kept = [executor.persist(shard) for shard in shards] if isinstance(executor, PersistingExecutor) else None

    def each(fit: CurrentFit) -> Iterator[list[Floats]]:
        if executor and kept:
            return executor.map(sums_of, kept, [fit] * len(kept))
        return (sums_of(shard, fit) for shard in shards)

    def total(fit: CurrentFit) -> list[Floats]:
        by_shard = each(fit)
        totals = [values.copy() for values in next(by_shard)]
        for more in by_shard:
            for running, values in zip(totals, more, strict=True):
                running += values
        return totals

    return total
