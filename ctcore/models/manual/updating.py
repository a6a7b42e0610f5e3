"""Updates a manual's one-way tables from new experience, with its posterior as their prior.

The world may also have moved. So the level, or a factor's table, gets a further variance of drift, but only if the new
claims clearly call for one. Shapes: V is the base, then the rows of every table that is small enough to solve jointly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg, special

from ctcore.arrays import Floats
from ctcore.models.manual import terms
from ctcore.models.manual.factors import Codes, Factor
from ctcore.models.manual.manual import Manual
from ctcore.models.manual.shards import crossed
from ctcore.models.manual.solving import LONGEST_STEP

MOST_JOINT_ROWS = 250  # a table with more is updated row by row
CHANCE = 0.005  # of finding a drift that is not there, in each table
FIRST_DRIFT, UPDATES = 0.01, 6
NOVELTY = 0.2**2  # the least variance of a new level, however alike the known ones are
MOST_STEPS, TOLERANCE = 25, 0.002


@dataclass(frozen=True)
class UpdatePrior:
    """How wrong a model's log prices may be, by the rows of `factors`."""

    factors: list[Factor]
    spans: dict[int, slice]  # of V, for each factor that is solved jointly
    covariance: Floats  # (V, V)
    alone: dict[int, Floats]  # variances, for each of the others
    novel: list[slice]  # of V: each factor's new levels

    @classmethod
    def of(cls, manuals: Sequence[tuple[Manual, float]], factors: list[Factor], new: pd.DataFrame) -> Self:
        """Return the prior that some manuals' posteriors give.

        Each manual comes with its share of the price. A level that only `new` has gets a row of its own.
        """
        wider = [factor.with_levels_of(new[factor.name]) for factor in factors]
        # A new code has its parents to go by.
        added = [
            slice(len(old.levels), len(old.levels if old.parents.names else f.levels))
            for old, f in zip(factors, wider, strict=True)
        ]
        factors = wider
        joint = [t for t, factor in enumerate(factors) if factor.n_rows <= MOST_JOINT_ROWS]
        ends = np.cumsum([1, *(factors[t].n_rows for t in joint)])
        covariance = np.zeros((ends[-1], ends[-1]))
        alone = {t: np.zeros(factor.n_rows) for t, factor in enumerate(factors) if t not in joint}
        for manual, share in manuals:
            rows = [
                span.start + fitted.rows_for(factor)
                for fitted, factor, span in zip(manual.factors, factors, manual.spans, strict=True)
            ]
            stacked = np.concatenate([np.zeros(0, dtype=int), *(rows[t] for t in joint)])
            cells = np.append(0, manual.cell[stacked])
            shared = manual.covariance[np.ix_(cells, cells)]
            independent = np.append(0, manual.row_variance[stacked] - shared.diagonal()[1:])
            covariance += share**2 * (shared + np.diag(independent))
            for t in alone:
                alone[t] += share**2 * manual.row_variance[rows[t]]
        spans = {t: slice(*ends[k : k + 2]) for k, t in enumerate(joint)}
        novel = [slice(span.start + added[t].start, span.start + added[t].stop) for t, span in spans.items()]
        for span in novel:
            np.fill_diagonal(covariance[span, span], covariance.diagonal()[span].clip(min=NOVELTY))
        for t in alone:
            alone[t][added[t]] = alone[t][added[t]].clip(min=NOVELTY)
        return cls(factors, spans, covariance, alone, [span for span in novel if span.stop > span.start])

    def rows(self, frame: pd.DataFrame) -> list[Codes]:
        """Return each policy's row in each factor's table."""
        return [factor.rows_of(frame[factor.name]) for factor in self.factors]

    def drifts(self) -> list[tuple[slice, Floats]]:
        """Return the shapes that a drift may take.

        They are new levels being unlike the rest; the overall level; a number's trend or curve; or a factor's levels.
        """
        shapes = [(span, np.eye(span.stop - span.start)) for span in (*self.novel, slice(0, 1))]
        for t, span in self.spans.items():
            factor = self.factors[t]
            shapes += [(span, kernel) for kernel in terms.one_way(t, factor).kernels[:2] if kernel.any()]
        return shapes


@dataclass(frozen=True)
class Update:
    """The moves that new experience makes in a model's log prices, with their errors."""

    prior: UpdatePrior
    joint: Floats  # (V,) moves of the logarithm
    covariance: Floats  # (V, V) of their errors
    moves_alone: dict[int, Floats]
    variances_alone: dict[int, Floats]
    claims: list[Floats]  # new ones, by each factor's rows
    expected: list[Floats]  # by the model as it stood

    @property
    def level(self) -> float:
        return float(self.joint[0])

    def table(self, t: int) -> Floats:
        """Return the move in each row of one factor's table."""
        return self.joint[self.prior.spans[t]] if t in self.prior.spans else self.moves_alone[t]

    def move(self, rows: list[Codes]) -> Floats:
        """Return the move in each policy's log price."""
        return np.asarray(self.level + sum(self.table(t)[factor_rows] for t, factor_rows in enumerate(rows)))

    def change_in_variance(self, rows: list[Codes]) -> Floats:
        """Return the change in the variance of each policy's log price.

        It falls, unless a drift adds more than the new claims take away.
        """
        change = self.covariance - self.prior.covariance
        places = [np.zeros(len(rows[0]), dtype=int), *(span.start + rows[t] for t, span in self.prior.spans.items())]
        total = np.zeros(len(rows[0]))
        for a, first in enumerate(places):
            total += change[first, first] + 2 * sum(change[first, second] for second in places[:a])
        for t, before in self.prior.alone.items():
            total += (self.variances_alone[t] - before)[rows[t]]
        return total


def update(prior: UpdatePrior, rows: list[Codes], claims: Floats, expected: Floats, dispersion: float) -> Update:
    """Update a prior from new claims, by Newton steps in which the tables solved alone take turns with the rest."""
    shapes, variances = prior.drifts(), dict[int, float]()
    joint = np.zeros(len(prior.covariance))
    moves = {t: np.zeros(len(variance)) for t, variance in prior.alone.items()}
    left = dict(prior.alone)

    def fitted() -> Floats:
        move = joint[0] + sum(joint[span][rows[t]] for t, span in prior.spans.items())
        return np.asarray(expected * np.exp(move + sum(table[rows[t]] for t, table in moves.items())))

    for _ in range(MOST_STEPS):
        now = fitted()
        information, score = _sums(prior, rows, now / dispersion, (claims - now) / dispersion)
        target, covariance = _solved(prior, shapes, variances, information, score + information @ joint)
        moved = float(np.abs(target - joint).max())
        joint += (target - joint) * min(1.0, LONGEST_STEP / max(moved, 1e-12))
        for t, variance in prior.alone.items():
            now = fitted()
            weight, residual = (np.bincount(rows[t], v / dispersion, len(variance)) for v in (now, claims - now))
            left[t] = variance / (1 + variance * weight)
            step = (left[t] * (residual + weight * moves[t]) - moves[t]).clip(-LONGEST_STEP, LONGEST_STEP)
            moves[t], moved = moves[t] + step, max(moved, float(np.abs(step).max()))
        if moved < TOLERANCE:
            break

    def by_row(values: Floats) -> list[Floats]:
        by_factor = zip(rows, prior.factors, strict=True)
        return [np.bincount(factor_rows, values, factor.n_rows).astype(float) for factor_rows, factor in by_factor]

    return Update(prior, joint, covariance, moves, left, by_row(claims), by_row(expected))


def _sums(prior: UpdatePrior, rows: list[Codes], weight: Floats, residual: Floats) -> tuple[Floats, Floats]:
    size = len(prior.covariance)
    information, score = np.zeros((size, size)), np.zeros(size)
    tables = [(slice(0, 1), np.zeros(len(weight), dtype=np.intp))]
    tables += [(span, rows[t].astype(np.intp)) for t, span in prior.spans.items()]
    for a, (span, table_rows) in enumerate(tables):
        height = span.stop - span.start
        score[span] = np.bincount(table_rows, residual, height)
        for other, other_rows in tables[: a + 1]:
            block = crossed(table_rows, height, other_rows, other.stop - other.start, weight)
            information[span, other], information[other, span] = block, block.T
    return information, score


def _solved(
    prior: UpdatePrior,
    shapes: list[tuple[slice, Floats]],
    variances: dict[int, float],
    information: Floats,
    score: Floats,
) -> tuple[Floats, Floats]:
    """Return the moves and their covariance. It adds to `variances` each drift that is called for, clearest first."""
    while True:
        for _ in range(UPDATES if variances else 1):
            widened = prior.covariance.copy()
            for k, variance in variances.items():
                widened[shapes[k][0], shapes[k][0]] += variance * shapes[k][1]
            system = linalg.lu_factor(np.eye(len(score)) + information @ widened, check_finite=False)
            solved = linalg.lu_solve(system, np.column_stack([score, information]), check_finite=False)
            dual, precision = solved[:, 0], solved[:, 1:]
            for k in variances:  # Fellner and Schall's update
                span, kernel = shapes[k]
                variances[k] *= (dual[span] @ kernel @ dual[span]) / max((precision[span, span] * kernel).sum(), 1e-300)
        chances = {
            k: _chance(dual[span], precision[span, span], kernel)
            for k, (span, kernel) in enumerate(shapes)
            if k not in variances
        }
        if not chances or min(chances.values()) > CHANCE:
            return widened @ dual, widened - widened @ precision @ widened
        # What a new level could explain is never laid on the whole book.
        novel = [k for k in chances if k < len(prior.novel) and chances[k] <= CHANCE]
        variances[min(novel or chances, key=chances.__getitem__)] = FIRST_DRIFT


def _chance(dual: Floats, precision: Floats, kernel: Floats) -> float:
    """Return the p-value of no drift in this shape: a score test, with Satterthwaite's approximation."""
    product = kernel @ precision
    mean, variance = np.trace(product), 2 * (product * product.T).sum()
    if not (mean > 1e-12 and variance > 0):
        return 1.0
    return float(special.gammaincc(mean**2 / variance, max(dual @ kernel @ dual, 0) * mean / variance))
