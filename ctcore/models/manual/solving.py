"""Fits the manual's tables, and the variances that say how far each may be trusted.

Newton steps need only sums by table row and by pair of rows. The variances come from Fellner-Schall updates (Wood and
Fasiolo, 2017). The cells of all the ordinary tables are solved together, after the base in cell 0.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy import linalg, optimize

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.manual import shards
from ctcore.models.manual.factors import Factor
from ctcore.models.manual.gaussian.posterior import UNSETTLED, CellPosterior
from ctcore.models.manual.terms import Places, Term
from ctcore.models.manual.tree import Tree, TreePosterior

BASE_VARIANCE = 10.0
FIRST_VARIANCE = 0.01
UPDATES, WARM_UPDATES = 4, 12  # of the variances, in each Newton step
LEAST_STEPS, MOST_STEPS = 4, 40
LONGEST_STEP = 1.5  # in any log relativity
TOLERANCE = 0.03  # the largest last move of a log relativity
MARGIN = 2.0  # of log-likelihood, for the variances having been estimated from the same claims

Summed = Callable[[shards.CurrentFit], list[Floats]]


@dataclass(frozen=True)
class VariancePrior:
    """A prior that a variance is near `spread` squared, worth `weight` degrees of freedom."""

    spread: float
    weight: float

    def variance(self, fit: Floats, freedom: Floats) -> Floats:
        """Return the Fellner-Schall update, given the sum of squared effects and their degrees of freedom."""
        return (fit + self.weight * self.spread**2) / (freedom + self.weight)


FOR_PRICES = VariancePrior(0.05, 0.3)
# A variance that the claims hardly tell is probably small, which suits prices. Intervals must allow that it is not.
FOR_INTERVALS = VariancePrior(0.14, 0.25)


@dataclass(frozen=True)
class Sums:
    """The quadratic approximation to the likelihood, about effects of zero."""

    information: Floats  # (D, D)
    score: Floats  # (D,)
    leaves: tuple[Floats, Floats, Floats] | None  # a tree's information, score and overlap with the cells


@dataclass(frozen=True)
class Solution:
    """The posterior of the cells, at one set of variances."""

    cells: CellPosterior
    fit: Floats  # for each kernel
    freedom: Floats
    tree: TreePosterior | None


@dataclass
class ManualSolver:
    """A Newton solver for the manual's tables and their variances.

    `expected` is each policy's total at the prior's rate. Trees are solved one at a time, largest last.

    With `counts` it fits severity: claims are money, and their variance is Gamma's.
    """

    rows: list[Places]
    totals: Floats  # claim counts, or money
    expected: Floats
    trees: list[Tree]
    directions: dict[int, int]  # a factor -> 1 if it must rise, or -1
    factors: list[Factor]
    counts: Floats | None = None
    dispersion: float = 1.0
    terms: list[Term] = field(default_factory=list)
    shares: list[Floats] | None = None  # of a whole book on each factor's table rows, if its own rows are a sample

    def __post_init__(self) -> None:
        self.effects, self.lift, self.variances = np.zeros(1), np.zeros(1), np.zeros(0)
        self.entries: list[Places] = []
        self.cells: list[Places] = []
        self.spans: list[slice] = []
        self.tree_effects, self.tree_lift = ([np.zeros(tree.factor.n_rows) for tree in self.trees] for _ in range(2))
        self.tree_variances = [np.full(len(tree.tiers), FIRST_VARIANCE) for tree in self.trees]
        self.last_sums: list[Sums] = []

    def add(self, terms: list[Term]) -> None:
        """Add tables, whose effects start at zero."""
        for term in terms:
            self.terms.append(term)
            self.entries.append(term.entries(self.rows).astype(np.int32))
            self.cells.append(self.entries[-1] if term.blend is None else term.cell[self.entries[-1]])
            self.spans.append(slice(len(self.effects), len(self.effects) + term.size))
            self.effects, self.lift = (np.append(values, np.zeros(term.size)) for values in (self.effects, self.lift))
            self.variances = np.append(self.variances, np.full(len(term.kernels), FIRST_VARIANCE))

    def tables(self) -> list[Floats]:
        """Return each term's log relativities. A level's is that of its mean rate: its median's, plus `lift`."""
        effects = self.effects + self.lift
        return [term.table(effects[span]) for term, span in zip(self.terms, self.spans, strict=True)]

    def tree_tables(self) -> list[Floats]:
        """Return each tree's log relativities."""
        return [effects + lift for effects, lift in zip(self.tree_effects, self.tree_lift, strict=True)]

    def log_relativity(self, rows: list[Places], entries: list[Places] | None = None) -> Floats:
        """Return each policy's log relativity. `entries` saves working them out from `rows` again."""
        total = np.full(len(rows[0]), self.effects[0])
        by_term = entries or (term.entries(rows) for term in self.terms)
        for table, table_entries in zip(self.tables(), by_term, strict=True):
            total += table[table_entries]
        for table, tree in zip(self.tree_tables(), self.trees, strict=True):
            total += table[rows[tree.t]]
        return total

    def fitted(self) -> Floats:
        """Return each policy's total by the fit so far."""
        return np.asarray(self.expected * np.exp(self.log_relativity(self.rows, self.entries)))

    def evidence_in(self, fitted: Floats) -> Floats | float:
        return shards.evidence_in(fitted, self.counts, self.dispersion)

    def beats_flat(self, gain: float | None = None) -> bool:
        """Return whether the tables beat one flat rate by more than chance would give, as Akaike judges it.

        `gain` is their `gain_over_flat`, if they were fitted to other rows than the solver's own.
        """
        if gain is None:
            gain = gain_over_flat(self.shard(), self.fitted(), self.totals.sum() / self.expected.sum())
        solutions = self.posteriors()
        freedom = solutions[-1].freedom.sum() + sum(s.tree.freedom.sum() for s in solutions if s.tree)
        return bool(gain / self.dispersion > freedom + MARGIN)

    def run(
        self, on_step: Callable[[], None], dispersion: Callable[[], float], executor: Executor | None = None
    ) -> None:
        """Take Newton steps until they converge. `dispersion` measures that of the fit so far."""
        self.converge(self._summing(executor), on_step, dispersion)

    def converge(
        self, summed: Summed, on_step: Callable[[], None], dispersion: Callable[[], float], *, is_warm: bool = False
    ) -> None:
        """Do as `run` does, on the sums of any rows. A fit that `is_warm` takes fewer sums, and gets more from each."""
        first_step, updates = (LEAST_STEPS - 1, WARM_UPDATES) if is_warm else (1, UPDATES)
        for step in range(first_step, MOST_STEPS + 1):
            self.last_sums = []
            moved = max(self._step(k, self._sums(k, summed), 1 if step == 1 else updates) for k in self._turns)
            on_step()
            if step >= LEAST_STEPS and moved < TOLERANCE:
                return
            # An unfinished fit overstates it, so it is measured until the big moves are over.
            if step <= max(first_step, 2) or moved > 10 * TOLERANCE:
                self.dispersion = dispersion()
        if not moved < LONGEST_STEP:
            raise InputError(UNSETTLED)

    def posteriors(self, variance_prior: VariancePrior | None = None) -> list[Solution]:
        """Return a solution for each tree, or just one. A `variance_prior` has the variances estimated afresh."""
        solutions = []
        for k, sums in zip(self._turns, self.last_sums, strict=True):
            variances, tiers = self.variances, None if k is None else self.tree_variances[k]
            for _ in range(UPDATES if variance_prior else 0):
                variances, tiers = _updated(self._solve(sums, variances, k, tiers), tiers, variance_prior or FOR_PRICES)
            solutions.append(self._solve(sums, variances, k, tiers))
        return solutions

    @property
    def _turns(self) -> list[int | None]:
        return list(range(len(self.trees))) or [None]

    def _step(self, k: int | None, sums: Sums, updates: int) -> float:
        tiers = None if k is None else self.tree_variances[k]
        self.last_sums.append(sums)
        for _ in range(updates):
            solution = self._solve(sums, self.variances, k, tiers)
            self.variances, tiers = _updated(solution, tiers, FOR_PRICES)
        change = self._constrained(solution) - self.effects
        moved = float(np.abs(change).max())
        if k is not None and solution.tree and tiers is not None:
            target = solution.tree.effects - solution.tree.leaning @ (self.effects + change - solution.cells.effects)
            moved = max(moved, float(np.abs(target - self.tree_effects[k]).max()))
            self.tree_effects[k] += (target - self.tree_effects[k]) * min(1.0, LONGEST_STEP / max(moved, 1e-12))
            self.tree_variances[k], self.tree_lift[k] = tiers, (solution.tree.variance + self.novelty(k)) / 2
        self.effects += change * min(1.0, LONGEST_STEP / max(moved, 1e-12))
        for term, span in zip(self.terms, self.spans, strict=True):
            if term.size > 2 and len(term.factors) == 1 and self.factors[term.factors[0]].levels:
                information = np.diag(sums.information)[span]
                self.lift[span] = 0.5 / (1 / np.diag(solution.cells.prior)[span] + information)
        return moved

    def novelty(self, k: int) -> Floats:
        """Return, for each parent's row, the variance of an unseen code about that parent."""
        tree, variances = self.trees[k], self.tree_variances[k]
        novelty = np.zeros(tree.factor.n_rows)
        for depth, tier in enumerate(tree.tiers):
            novelty[tier.rows] = variances[depth + 1 :].sum()
        return novelty

    def current(self, k: int | None = None) -> shards.CurrentFit:
        """Return the fit so far, for a step that solves tree `k`."""
        tables, sizes = [*self.tables(), *self.tree_tables()], [term.size for term in self.terms]
        return shards.CurrentFit(self.effects[0], tables, sizes, self.dispersion, None if k is None else len(sizes) + k)

    def shard(self) -> shards.Shard:
        """Return all its rows as one shard."""
        entries = [*self.entries, *(self.rows[tree.t] for tree in self.trees)]
        return shards.Shard(entries, self.cells, self.totals, self.expected, self.counts)

    def _summing(self, executor: Executor | None) -> Summed:
        return shards.summing(self.shard(), executor)

    def _sums(self, k: int | None, summed: Summed) -> Sums:
        information, score, *of_tree = summed(self.current(k))
        score += information @ self.effects
        if k is None:
            return Sums(information, score, None)
        leaves = slice(len(self.trees[k].factor.levels))
        overlap, residual, effects = (values[leaves] for values in (*of_tree, self.tree_effects[k]))
        by_leaf = overlap[:, 0].copy()
        leaf_score = residual + by_leaf * effects + overlap @ self.effects
        return Sums(information, score + effects @ overlap, (by_leaf, leaf_score, overlap))

    def _solve(self, sums: Sums, variances: Floats, k: int | None, tiers: Floats | None) -> Solution:
        information, score = sums.information, sums.score
        if k is not None and sums.leaves and tiers is not None:
            evidence = self.trees[k].upward_pass(tiers, *sums.leaves)
            taken = self.trees[k].explained(tiers, evidence)
            information, score = information - taken[0], score - taken[1]
        by_kernel = iter(variances)
        priors = [np.asarray(sum(next(by_kernel) * kernel for kernel in term.kernels)) for term in self.terms]
        cells = CellPosterior([np.full((1, 1), BASE_VARIANCE), *priors], information, score)
        by_term = zip(self.terms, self.spans, cells.precisions[1:], strict=True)
        kernels = [
            (kernel, cells.dual[span], precision) for term, span, precision in by_term for kernel in term.kernels
        ]
        fit = variances**2 * [dual @ kernel @ dual for kernel, dual, _ in kernels]
        freedom = variances * [(precision * kernel).sum() for kernel, _, precision in kernels]
        if k is None or tiers is None:
            return Solution(cells, fit, freedom, None)
        tree = self.trees[k].downward_pass(tiers, evidence, cells.effects, cells.covariance)
        return Solution(cells, fit, freedom, tree)

    def _constrained(self, solution: Solution) -> Floats:
        """Return the most probable effects among those that rise and fall as they must. The other tables make room."""
        steps = []
        for term, span in zip(self.terms, self.spans, strict=True):
            if sign := self.directions.get(term.factors[0]):
                # The last two rows are for missing and unseen values.
                steps += [pair[::sign] for pair in pairwise(range(span.start, span.stop - 2))]
        if not steps:
            return solution.cells.effects
        low, high = np.array(steps).T
        moves = solution.cells.covariance[:, high] - solution.cells.covariance[:, low]
        values, vectors = linalg.eigh(moves[high] - moves[low])
        root = np.sqrt(values.clip(min=1e-10 * values.max()))
        rises = solution.cells.effects[high] - solution.cells.effects[low]
        force = optimize.nnls(root[:, None] * vectors.T, -(vectors.T @ rises) / root, maxiter=100 * len(root))[0]
        return np.asarray(solution.cells.effects + moves @ force)


def gain_over_flat(shard: shards.Shard, fitted: Floats, level: float) -> float:
    """Return how far fitted amounts lower Gamma's loss, against the expected ones times a `level`."""
    assert shard.counts is not None
    flat_loss, loss = (shard.counts @ (shard.totals / mean + np.log(mean)) for mean in (shard.expected * level, fitted))
    return float(flat_loss - loss)


def _updated(solution: Solution, tiers: Floats | None, prior: VariancePrior) -> tuple[Floats, Floats | None]:
    variances, tree = prior.variance(solution.fit, solution.freedom), solution.tree
    if tree is None or tiers is None:
        return variances, None
    # On thin levels the plain update creeps, so it is lengthened towards a step of Fisher scoring.
    length = (0.6 * (tree.freedom + prior.weight) / (tree.sharpness + prior.weight)).clip(min=1)
    return variances, tiers * np.exp((length * np.log(prior.variance(tree.fit, tree.freedom) / tiers)).clip(-1, 1))
