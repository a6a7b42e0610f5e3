"""Fits the manual rate: which tables it has, their effects, and the two-way tables that earn a place."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.families import POISSON
from ctcore.models.fit import ManualOptions, TrainingData
from ctcore.models.manual import pairs, terms
from ctcore.models.manual.assembling import Assembly
from ctcore.models.manual.cells import Cells, folds_by_risk, merge_rows
from ctcore.models.manual.factors import MOST_BANDS, Factor, categorical_factor, continuous_factor, encode, first_rows
from ctcore.models.manual.manual import Manual, TwoWayTable
from ctcore.models.manual.parents import find_parents
from ctcore.models.manual.solving import ManualSolver
from ctcore.models.manual.surface import surface
from ctcore.models.manual.tree import Tree

# The ordinary tables are solved together, at a cost that grows with the cube of their rows. A factor with more levels
# is solved as a tree, which gives the same answer.
MOST_LEVELS, LEVELS_IN_ALL, BANDS_IN_ALL, LEAST_BANDS = 150, 600, 1400, 16
USUAL_VARIATION, USUAL_CLAIMS = 1.5, 5  # a belief about claims' amounts, and how many claims it is worth


@dataclass(frozen=True)
class ManualRate:
    """A fitted manual, with the workings that fitting its interactions needs."""

    manual: Manual
    strength: Floats  # the variance of each factor's effects
    between: float  # the variance between risks that the tables stand for
    cells: Cells
    solver: ManualSolver
    ordinary: list[int]  # the factors that are neither trees nor coordinates
    open_pairs: list[pairs.Pair]  # that have no table

    def flattened(self) -> "ManualRate":
        return replace(self, manual=self.manual.flattened())

    def balanced(self, balance: float) -> Manual:
        """Return the manual with this multiplier on every known policy, unless it is flat."""
        return self.manual if self.manual.is_flat else self.manual.shifted(np.log(balance), self.strength)

    def with_interaction_variances(self, manual: Manual, expected: Floats, priced: Floats) -> Manual:
        """Return the manual with the variances of the interactions that the finished model lacks.

        `expected` is the claims on each cell by the manual alone, and `priced` by the finished model.
        """
        sums = (self.solver.totals - priced, priced - expected, expected)
        left, taken, weight = (amounts * self.solver.evidence_in(expected) for amounts in sums)
        return replace(manual, interaction_variances=interaction_tables(self.open_pairs, left, taken, weight))


def interaction_tables(open_pairs: list[pairs.Pair], left: Floats, taken: Floats, weight: Floats) -> list[TwoWayTable]:
    """Return `pairs.interaction_variances` as the manual holds them."""
    variances, tables = pairs.interaction_variances(open_pairs, left, taken, weight), []
    for term, variance in zip((pair.term for pair in open_pairs), variances, strict=True):
        # The last group of each factor is for a value that is not known, which could be any.
        variance[-1], variance[:, -1] = variance[:-1].mean(0), variance[:, :-1].mean(1)
        tables.append(TwoWayTable(np.array(term.factors), term.groups[0], term.groups[1], variance))
    return tables


def add_one_way_tables(solver: ManualSolver, ordinary: list[int]) -> None:
    """Give each ordinary factor a table, and each other one a row for missing values if it has any."""
    for t, factor in enumerate(solver.factors):
        if t in ordinary:
            solver.add([terms.one_way(t, factor)])
        elif factor.exposure[factor.missing_row]:
            solver.add([terms.missing_only(t, factor)])


def fit_manual(data: TrainingData, on_step: Callable[[], None], executor: Executor | None = None) -> ManualRate:
    """Fit a table for each factor, and any two-way tables that are asked for and earn a place."""
    options, factors = data.options, manual_factors(data)
    codes = encode(factors, data.frame)
    fold = np.zeros(len(codes), np.int8)
    if options.interactions == "network":  # nothing else is validated
        fold = folds_by_risk(factors, codes, data.totals, data.volume, data.policy, data.seed)
    cells = merge_rows(codes, data.totals, data.volume, fold)
    solver, ordinary = manual_solver(factors, cells, options, data.mean_rate)

    # Dispersion is between whole policies, so that renewals of one bad risk are not evidence about its segment.
    policy = data.policy_numbers
    policy_rows = [column - int(first) for column, first in zip(codes.T, first_rows(factors), strict=True)]

    def dispersion() -> float:
        expected = data.volume * np.exp(solver.log_relativity(policy_rows))
        if options.amounts:
            return _variation(data.totals / expected, data.exposure, policy)
        return POISSON.dispersion(data.totals, expected, policy)

    rate = solved(solver, cells, ordinary, options, lambda: solver.run(on_step, dispersion, executor))
    return rate.flattened() if data.flat or (options.amounts and not solver.beats_flat()) else rate


def manual_solver(
    factors: list[Factor], cells: Cells, options: ManualOptions, mean_rate: float
) -> tuple[ManualSolver, list[int]]:
    """Return a solver with a table for each factor, and the factors that are neither trees nor coordinates."""
    names = [factor.name for factor in factors]
    directions = {names.index(name): sign for name, sign in options.directions.items()}
    coordinates, trees = [names.index(name) for name in options.coordinates or ()], trees_of(factors)
    ordinary = [t for t in range(len(factors)) if t not in (*coordinates, *(tree.t for tree in trees))]

    rows = [
        cell_codes.astype(np.int32) - int(first)
        for cell_codes, first in zip(cells.codes.T, first_rows(factors), strict=True)
    ]
    expected = cells.exposure.astype(float) * mean_rate
    counts = cells.exposure.astype(float) if options.amounts else None
    solver = ManualSolver(rows, cells.totals.astype(float), expected, trees, directions, factors, counts)
    add_one_way_tables(solver, ordinary)
    if coordinates:
        solver.add([surface((coordinates[0], coordinates[1]), factors, rows, expected)])
    return solver, ordinary


def solved(
    solver: ManualSolver,
    cells: Cells,
    ordinary: list[int],
    options: ManualOptions,
    solve: Callable[[], None],
    thinning: float = 1.0,
) -> ManualRate:
    """Solve the one-way tables, and then again with any two-way tables that earn a place.

    `thinning` is how many times more the cells scatter because they are a weighted sample.
    """
    factors, rows, directions = solver.factors, solver.rows, solver.directions
    solve()
    assembly = Assembly(solver, factors)
    manual, strength = assembly.manual()

    fitted, fine = solver.fitted(), options.interactions == "tables"
    weight = fitted * solver.evidence_in(fitted) / thinning
    open_pairs = pairs.candidates(factors, {t: strength[t] for t in ordinary}, rows, weight, fine=fine)
    if options.interactions == "tables":
        free = [pair for pair in open_pairs if not directions.keys() & set(pair.term.factors)]
        if chosen := pairs.choose(free, solver.totals / (solver.dispersion * thinning), weight, rows):
            solver.add(chosen)
            solve()
            assembly = Assembly(solver, factors)
            manual, strength = assembly.manual()
            open_pairs = [pair for pair in open_pairs if not any(pair.term is term for term in chosen)]
    return ManualRate(manual, strength, assembly.between(), cells, solver, ordinary, open_pairs)


def _variation(ratio: Floats, counts: Floats, policy: np.ndarray) -> float:
    """Return the variance of one claim's amount over its squared mean. A few claims cannot show it to be small."""
    residual = np.bincount(policy, counts * (ratio / np.average(ratio, weights=counts) - 1))
    return variation_from(float(residual @ residual), counts.sum())


def variation_from(squares: float, claims: float) -> float:
    """Return that variance, from the sum of policies' squared residuals."""
    return float((squares + USUAL_CLAIMS * USUAL_VARIATION) / (claims - 1 + USUAL_CLAIMS))


def manual_factors(data: TrainingData) -> list[Factor]:
    """Return the factors, with their levels, parents and bands."""
    return [manual_factor(data, data.frame[name], data.exposure) for name in (*data.categorical, *data.continuous)]


def manual_factor(data: TrainingData, column: "pd.Series", exposure: Floats) -> Factor:
    """Learn one of the factors from its values, and the exposure on each."""
    if column.name in data.categorical:
        factor = categorical_factor(column, exposure)
        return factor.with_parents(find_parents(factor.levels)) if factor.levels else factor
    bands = int(np.clip(BANDS_IN_ALL / len(data.continuous), LEAST_BANDS, MOST_BANDS))
    return continuous_factor(column, exposure, bands, smooth=column.name in data.smooth)


def trees_of(factors: list[Factor]) -> list[Tree]:
    """Return the factors that are solved as trees, largest last."""
    trees, room = [], LEVELS_IN_ALL
    for t in sorted(range(len(factors)), key=lambda t: len(factors[t].levels)):
        room -= len(factors[t].levels)
        if factors[t].parents.names or len(factors[t].levels) > MOST_LEVELS or room < 0:
            trees.append(Tree(t, factors[t]))
    return trees
