"""What every partition says of a solver's tables: the sums for a Newton step, the dispersion and the residuals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ctcore.arrays import Floats
from ctcore.models.by_partition.encoding import EncodedRows
from ctcore.models.manual import shards
from ctcore.models.manual.fitting import variation_from
from ctcore.models.manual.logit import as_poisson
from ctcore.models.manual.solving import ManualSolver, gain_over_flat
from ctcore.models.manual.terms import Places, Term
from ctcore.partitioned import Partitioned


@dataclass(frozen=True)
class TableLayout:
    """Where a row falls in each of a solver's tables, without their kernels, which are large."""

    terms: list[Term]
    trees: list[int]

    @classmethod
    def of(cls, terms: list[Term], trees: list[int]) -> "TableLayout":
        return cls([replace(term, kernels=[], blend=None) for term in terms], trees)

    def places(self, partition: EncodedRows) -> tuple[list[Places], list[Places]]:
        """Return each row's entry in each table, and its cell in each term."""
        rows: list[Places] = [column.astype(np.intp) for column in partition.rows]
        entries = [term.entries(rows) for term in self.terms]
        cells = [
            places if len(term.factors) == 1 else term.cell[places]
            for term, places in zip(self.terms, entries, strict=True)
        ]
        return [*entries, *(rows[t] for t in self.trees)], cells


@dataclass(frozen=True)
class TablesFit:
    """A solver's tables as they stand. It is small enough to send with each partition."""

    layout: TableLayout
    fit: shards.CurrentFit

    @classmethod
    def of(cls, solver: ManualSolver, fit: shards.CurrentFit | None = None) -> "TablesFit":
        return cls(TableLayout.of(solver.terms, [tree.t for tree in solver.trees]), fit or solver.current())


@dataclass(frozen=True)
class Likelihood:
    """How claim counts scatter about a `mean_rate` times their tables."""

    mean_rate: float

    def shard(self, tables: TablesFit, partition: EncodedRows) -> shards.Shard:
        """Return a partition as a Newton step takes it."""
        entries, cells = tables.layout.places(partition)
        return shards.Shard(entries, cells, partition.totals, partition.volume * self.mean_rate, None)

    def residuals(self, tables: TablesFit, partition: EncodedRows) -> tuple[Floats, Floats]:
        """Return each row's residual and information, as Poisson counts would carry them at a dispersion of 1."""
        shard = self.shard(tables, partition)
        fitted = shard.expected * np.exp(tables.fit.log_relativity(shard))
        evidence = shards.evidence_in(fitted, shard.counts, 1.0)
        return (shard.totals - fitted) * evidence, fitted * evidence

    def converge(self, solver: ManualSolver, book: Partitioned[EncodedRows], on_step: Callable[[], None]) -> None:
        """Take a solver that has fitted a sample on to the answer for every row."""

        def summed(fit: shards.CurrentFit) -> list[Floats]:
            return book.sum(partial(self._sums, TablesFit.of(solver, fit)))

        # A sample can lack the few wild policies, which a first step that trusted it would then fit too closely.
        solver.dispersion = self.dispersion(solver, book)
        solver.converge(summed, on_step, partial(self.dispersion, solver, book), is_warm=True)

    def dispersion(self, solver: ManualSolver, book: Partitioned[EncodedRows]) -> float:
        """Measure the dispersion of a solver's fit, between whole policies."""
        return self._dispersion_from(*book.sum(partial(self._scatter, TablesFit.of(solver))))

    def _sums(self, tables: TablesFit, partition: EncodedRows) -> list[Floats]:
        return shards.sums_of(self.shard(tables, partition), tables.fit)

    def _scatter(self, tables: TablesFit, partition: EncodedRows) -> tuple[float, float]:
        residual = self.residuals(tables, partition)[0]
        return float(np.square(np.bincount(partition.policy, residual)).sum()), self._unit(partition, residual)

    def _unit(self, partition: EncodedRows, residual: Floats) -> float:
        """Return what policies' squared residuals are measured against."""
        return float(partition.totals.sum())

    def _dispersion_from(self, squares: float, unit: float) -> float:
        return max(1.0, squares / unit) if unit else 1.0


@dataclass(frozen=True)
class AmountsLikelihood(Likelihood):
    """How the amounts of claims scatter. A row's volume is its number of claims."""

    def shard(self, tables: TablesFit, partition: EncodedRows) -> shards.Shard:
        return replace(super().shard(tables, partition), counts=partition.volume)

    def gain_over_flat(self, tables: TablesFit, partition: EncodedRows) -> list[float]:
        shard = self.shard(tables, partition)
        return [gain_over_flat(shard, shard.expected * np.exp(tables.fit.log_relativity(shard)), 1.0)]

    def _unit(self, partition: EncodedRows, residual: Floats) -> float:
        return float(partition.volume.sum())

    def _dispersion_from(self, squares: float, unit: float) -> float:
        return variation_from(squares, unit)


@dataclass(frozen=True)
class OddsLikelihood(Likelihood):
    """How outcomes of yes or no scatter. Their odds are `mean_rate`, times the tables, times volume to a `power`."""

    power: float

    def shard(self, tables: TablesFit, partition: EncodedRows) -> shards.Shard:
        shard, offset = super().shard(tables, partition), np.log(self.mean_rate) + self.power * np.log(partition.volume)
        return as_poisson(shard, tables.fit.log_relativity(shard), offset)

    def _unit(self, partition: EncodedRows, residual: Floats) -> float:
        return float(np.square(residual).sum())
