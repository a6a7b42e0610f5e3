"""From a solver's working figures to a manual, whose every table is centred on the portfolio."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ctcore.arrays import Floats
from ctcore.models.manual.factors import Factor, first_rows
from ctcore.models.manual.gaussian.covariance import CellCovariance, root_of
from ctcore.models.manual.manual import Manual, TwoWayTable, is_known
from ctcore.models.manual.solving import FOR_INTERVALS, ManualSolver, Solution
from ctcore.models.manual.terms import Places

DIRECTIONS = 24  # kept of the errors that the largest factor shares with the other tables


@dataclass(frozen=True)
class _Errors:
    """The fields of a `Manual` that give its errors."""

    covariance: Floats
    loadings: Floats
    cell_loadings: Floats
    shocks: Any

    def by_row(self, cell: Places) -> Floats:
        """Return the variance of each row's log relativity."""
        independent = self.shocks.multiply(self.shocks).sum(1)
        return np.asarray(self.covariance[cell, cell] + independent + (self.loadings**2).sum(1))


class Assembly:
    """The mapping from a solver's cells to a manual's rows."""

    def __init__(self, solver: ManualSolver, factors: list[Factor]) -> None:
        self.solver, self.factors, self.starts = solver, factors, first_rows(factors)
        self.spans = [slice(start, start + f.n_rows) for start, f in zip(self.starts, factors, strict=True)]
        self.size, self.no_error = self.spans[-1].stop, len(solver.effects)
        weight = solver.expected / solver.expected.sum()
        self.weight, self.known = weight, np.concatenate([is_known(factor) for factor in factors])
        by_factor = zip(solver.rows, factors, strict=True)
        shares = solver.shares or [np.bincount(rows, weight, f.n_rows).astype(float) for rows, f in by_factor]
        self.share = np.concatenate(shares)

        # Centring moves each factor's average into the base.
        self.averaging: list[tuple[slice, Floats]] = []
        self.cell = np.full(self.size, self.no_error)
        for term, span in zip(solver.terms, solver.spans, strict=True):
            if len(term.factors) == 1:
                by_cell = np.bincount(term.groups[0], shares[term.factors[0]], term.size)
                self.averaging.append((span, by_cell.astype(float)))
                self.cell[self.spans[term.factors[0]]] = span.start + term.groups[0]
        self.cell[~self.known] = self.no_error

    def manual(self) -> tuple[Manual, Floats]:
        """Return the manual, and the variance of each factor's effects over the portfolio."""
        effects, tables, table_cells = self._effects()
        strength = np.array([_variance(effects[span], self.share[span]) for span in self.spans])

        solutions = self._for_prices
        last, by_cell = solutions[-1].cells, np.zeros(self.no_error + 1)
        for span, mix in self.averaging:
            block = last.prior[span, span]
            by_cell[span] = block.diagonal() - 2 * block @ mix + mix @ block @ mix
        prior = by_cell[self.cell]
        for tree, variances in zip(self.solver.trees, self.solver.tree_variances, strict=True):
            prior[self.starts[tree.t] : self.starts[tree.t] + tree.factor.missing_row] += variances.sum()
        left = self._errors(solutions, strength).by_row(self.cell)
        explained = np.where(self.known, prior - left, 0).clip(min=0)
        for term, span, cells in zip(self.solver.terms, self.solver.spans, self.solver.cells, strict=True):
            if term.blend is not None:  # a surface is its two coordinates' in equal parts
                share = np.bincount(cells, self.weight, term.size)
                before, after = (share @ np.diag(m)[span] / 2 for m in (last.prior, last.covariance))
                for t in term.factors:
                    rows = slice(self.starts[t], self.starts[t] + len(self.factors[t].points))
                    explained[rows], left[rows] = max(before - after, 0), after
                    strength[t] += _variance(self.solver.effects[span], share) / 2

        errors = self._errors(self.solver.posteriors(FOR_INTERVALS), strength)
        sizes = [1, *(term.size for term in self.solver.terms), 1]
        manual = Manual(
            self.factors,
            effects,
            tables,
            explained,
            left,
            cell=self.cell,
            table_cells=table_cells,
            interaction_variances=[],
            cell_covariance=CellCovariance.of(errors.covariance, sizes),
            shocks=errors.shocks,
            loadings=errors.loadings,
            cell_loadings=errors.cell_loadings,
        )
        return manual, strength

    @cached_property
    def _for_prices(self) -> list[Solution]:
        return self.solver.posteriors()

    def between(self) -> float:
        """Return the variance between risks that the tables stand for, before any claim is seen.

        It is the one behind the prices. With the intervals' wider one, P would be low even on pure noise.
        """
        prior = np.diag(self._for_prices[-1].cells.prior)
        by_term = zip(self.solver.terms, self.solver.spans, self.solver.cells, strict=True)
        tables = sum(np.bincount(cells, self.weight, term.size) @ prior[span] for term, span, cells in by_term)
        return float(tables + sum(variances.sum() for variances in self.solver.tree_variances))

    def _effects(self) -> tuple[Floats, list[TwoWayTable], list[TwoWayTable]]:
        solver, effects, tables, cells = self.solver, np.zeros(self.size), [], []
        for term, span, table in zip(solver.terms, solver.spans, solver.tables(), strict=True):
            if len(term.factors) == 1:
                effects[self.spans[term.factors[0]]] += table[term.groups[0]]
            else:
                axes = np.array(term.factors), term.groups[0], term.groups[1]
                tables.append(TwoWayTable(*axes, table.reshape(term.shape)))
                cells.append(TwoWayTable(*axes, (span.start + term.cell).reshape(term.shape).astype(np.int32)))
        for tree, table in zip(solver.trees, solver.tree_tables(), strict=True):
            effects[self.spans[tree.t]] += table
        for t, sign in solver.directions.items():  # exactly, whatever the rounding
            bands = slice(self.starts[t], self.starts[t] + len(self.factors[t].points))
            effects[bands] = sign * np.maximum.accumulate(sign * effects[bands])
        for span in self.spans:
            effects[span] -= np.log(self.share[span] @ np.exp(effects[span]))
        return np.where(self.known, effects, 0), tables, cells

    def _centred(self, errors: Floats, of_tree: Floats) -> Floats:
        """Return the errors of the centred cells and of the one that has none, from the solver's (D, any).

        `of_tree` is how far the largest factor's average leans on each cell.
        """
        centred = np.zeros((len(errors) + 1, errors.shape[1]))
        centred[:-1] = errors
        centred[0] -= of_tree @ errors
        for span, share in self.averaging:
            average = share @ centred[span]
            centred[span] -= average
            centred[0] += average
        return centred

    def _errors(self, solutions: list[Solution], strength: Floats) -> _Errors:
        last, average = solutions[-1], np.zeros(self.no_error)
        loadings, cell_loadings = np.zeros((self.size, 0)), np.zeros((self.no_error + 1, 0))
        if last.tree:
            span = self.spans[self.solver.trees[-1].t]
            average, root = self.share[span] @ last.tree.leaning, root_of(last.cells.covariance)
            shared = ((average - last.tree.leaning) @ root) * self.known[span, None]
            kept = np.linalg.eigh(shared.T @ shared)[1][:, -DIRECTIONS:]
            loadings, cell_loadings = np.zeros((self.size, kept.shape[1])), self._centred(root @ kept, average)
            loadings[span] = shared @ kept
        covariance = self._centred(self._centred(last.cells.covariance, average).T, average)

        inherited = sparse.csr_array((self.size, self.size))
        novelty = np.zeros(self.size)
        for k, (tree, solution) in enumerate(zip(self.solver.trees, solutions, strict=False)):
            inherited += self._inherited(k, solution)
            novelty[self.spans[tree.t]] = self.solver.novelty(k)
        errors = _Errors(
            covariance, loadings, cell_loadings, sparse.hstack([inherited, sparse.diags_array(novelty**0.5)])
        )
        # An unseen value could be any of its factor's.
        by_row = errors.by_row(self.cell)
        for t, span in enumerate(self.spans):
            novelty[span][~self.known[span]] = strength[t] + by_row[span][self.known[span]].mean()
        shocks = sparse.hstack([inherited, sparse.diags_array(novelty**0.5)], format="csr")
        return _Errors(covariance, loadings.astype(np.float32), cell_loadings.astype(np.float32), shocks)

    def _inherited(self, k: int, solution: Solution) -> Any:
        """Return (V, V) each node's part in its own error and in its ancestors'."""
        tree, posterior = self.solver.trees[k], solution.tree
        assert posterior
        above = np.array(tree.factor.parents.parent_of or [-1] * tree.factor.missing_row)
        rows = nodes = np.arange(tree.factor.missing_row)
        part, total, start = np.ones(len(rows)), sparse.csr_array((self.size, self.size)), self.starts[tree.t]
        while len(rows):
            total += sparse.csr_array((part * posterior.own[nodes] ** 0.5, (start + rows, start + nodes)), total.shape)
            more = above[nodes] >= 0
            rows, part, nodes = rows[more], (part * posterior.keep[nodes])[more], above[nodes][more]
        return total


def _variance(values: Floats, share: Any) -> float:
    return float(share @ (values - share @ values) ** 2)
