"""Measures on every partition the interactions that a model lacks, so that its intervals are the whole book's."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ctcore.arrays import Floats
from ctcore.models.by_partition.encoding import EncodedRows
from ctcore.models.by_partition.likelihood import Likelihood, TableLayout, TablesFit
from ctcore.models.manual import pairs
from ctcore.models.manual.fitting import interaction_tables
from ctcore.models.manual.manual import TwoWayTable
from ctcore.models.manual.solving import ManualSolver
from ctcore.models.manual.terms import Term
from ctcore.partitioned import Partitioned


@dataclass(frozen=True)
class PairSums:
    """A whole book's residuals and information by a solver's tables, in all and in each cell of some pairs."""

    solver: ManualSolver
    terms: list[Term]
    residual: float
    information: float
    by_pair: list[Floats]  # (2, cells)

    @classmethod
    def of(
        cls, solver: ManualSolver, open_pairs: list[pairs.Pair], likelihood: Likelihood, book: Partitioned[EncodedRows]
    ) -> "PairSums":
        terms = [pair.term for pair in open_pairs]
        sums = book.sum(partial(_by_pair, likelihood, TablesFit.of(solver), TableLayout.of(terms, [])))
        residual, information, *by_pair = (figures / solver.dispersion for figures in sums)
        return cls(solver, terms, residual, information, by_pair)

    def variances(
        self, strength: dict[int, float], weight: Floats, multiplier: Floats, *, fine: bool
    ) -> list[TwoWayTable]:
        """Return the variances of the interactions that the finished model lacks.

        The solver's own rows are a sample, with this information and this `multiplier` from any network. They say only
        what the network has taken, and how the pairs overlap, neither of which has the noise of claims.
        """
        if not self.terms:
            return []
        factors, rows, sums = self.solver.factors, [[column] for column in self.solver.rows], []
        # Each cell of a pair becomes a row whose other factors are unknown, so that it counts in no other pair.
        for term, by_cell in zip(self.terms, self.by_pair, strict=True):
            examples = np.meshgrid(*(np.unique(groups, return_index=True)[1] for groups in term.groups))
            cells = [np.full(examples[0].size, factor.unseen_row) for factor in factors]
            cells[term.factors[0]], cells[term.factors[1]] = (places.ravel() for places in examples)
            sums.append(by_cell[:, term.entries(cells)])
            for column, places in zip(rows, cells, strict=True):
                column.append(places.astype(np.int32))
        residual, information = np.pad(np.hstack(sums), ((0, 0), (len(weight), 0)))

        every_pair = pairs.candidates(factors, strength, list(map(np.concatenate, rows)), information, fine=fine)
        open_pairs = [pair for pair in every_pair if pair.term.factors in {term.factors for term in self.terms}]
        weight = weight * self.information / weight.sum()
        taken = weight * (multiplier / np.average(multiplier, weights=weight) - 1)
        weight, taken = np.pad([weight, taken], ((0, 0), (0, len(residual) - len(weight))))
        return interaction_tables(open_pairs, residual - taken, taken, weight)


def _by_pair(
    likelihood: Likelihood, tables: TablesFit, open_pairs: TableLayout, partition: EncodedRows
) -> list[Floats]:
    figures = likelihood.residuals(tables, partition)
    axes = {t: groups for term in open_pairs.terms for t, groups in zip(term.factors, term.groups, strict=True)}
    places = {t: groups[partition.rows[t]] for t, groups in axes.items()}
    sums = [values.sum() for values in figures]
    for term in open_pairs.terms:
        entries = places[term.factors[0]] * term.shape[1] + places[term.factors[1]]
        sums.append(np.array([np.bincount(entries, values, len(term.cell)) for values in figures], float))
    return sums
