"""The manual rate with a logit link, for an outcome that is yes or no. Its relativities multiply the odds.

A logistic Newton step is Poisson's with p(1 - p) for each row's fitted total, and that plus its residual for the actual
one. So the same solver gives the tables, their variances and their errors.
"""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.fit import TrainingData
from ctcore.models.manual import pairs, shards
from ctcore.models.manual.assembling import Assembly
from ctcore.models.manual.factors import Factor, encode, first_rows
from ctcore.models.manual.fitting import add_one_way_tables, interaction_tables, manual_factors, trees_of
from ctcore.models.manual.manual import Manual, TwoWayTable, is_known
from ctcore.models.manual.solving import ManualSolver, Summed

SUREST = 1e-9  # no chance is nearer than this to 0 or 1


@dataclass(frozen=True)
class OddsManual:
    """A fitted manual of log odds."""

    manual: Manual
    intercept: float
    between: float  # the variance between risks, of the log odds


class LogitSolver(ManualSolver):
    """A solver whose `totals` are 0 or 1, and whose tables add to an `offset` in the log odds."""

    offset: Floats

    def chances(self) -> Floats:
        """Return each row's chance by the fit so far."""
        log_odds = self.offset + self.log_relativity(self.rows, self.entries)
        return np.asarray(special.expit(log_odds).clip(SUREST, 1 - SUREST))

    # A log link lifts a level from its median to its mean. Log odds treat yes and no alike, so they have no lift.
    def tables(self) -> list[Floats]:
        return [term.table(self.effects[span]) for term, span in zip(self.terms, self.spans, strict=True)]

    def tree_tables(self) -> list[Floats]:
        return [effects.copy() for effects in self.tree_effects]

    def _summing(self, executor: Executor | None) -> Summed:
        def summed(fit: shards.CurrentFit) -> list[Floats]:
            working = as_poisson(self.shard(), self.log_relativity(self.rows, self.entries), self.offset)
            return shards.summing(working, None)(fit)

        return summed


def as_poisson(shard: shards.Shard, log_relativity: Floats, offset: Floats) -> shards.Shard:
    """Return the shard whose Poisson step is the logistic one for these outcomes."""
    chance = special.expit(offset + log_relativity).clip(SUREST, 1 - SUREST)
    weight = chance * (1 - chance)
    return replace(shard, totals=weight + shard.totals - chance, expected=weight * np.exp(-log_relativity))


class LogitFit:
    """A manual of log odds in the course of being fitted. It can be solved again for another offset."""

    def __init__(self, data: TrainingData, offset: Floats, factors: list[Factor] | None = None) -> None:
        """`factors` are those of a larger book, if the data is a sample of one."""
        self.factors = factors or manual_factors(data)
        self.codes = encode(self.factors, data.frame)
        self.policy = data.policy_numbers
        rows = list(np.ascontiguousarray((self.codes - first_rows(self.factors)).T))
        trees = trees_of(self.factors)
        ordinary = [t for t in range(len(self.factors)) if t not in (tree.t for tree in trees)]
        self.solver = LogitSolver(rows, data.totals, data.exposure, trees, {}, self.factors)
        add_one_way_tables(self.solver, ordinary)
        chance = self.solve(offset)

        strength, has_tables = Assembly(self.solver, self.factors).manual()[1], data.options.interactions == "tables"
        weight = chance * (1 - chance) / self.solver.dispersion
        self.strength = {t: strength[t] for t in ordinary}
        self.open_pairs = pairs.candidates(self.factors, self.strength, rows, weight, fine=has_tables)
        # The search scales totals as a log link would, which suits the rarer of the two outcomes.
        rare = np.array([data.totals, chance] if data.mean_rate < 0.5 else [1 - data.totals, 1 - chance])
        actual, expected = rare / self.solver.dispersion
        if has_tables and (chosen := pairs.choose(self.open_pairs, actual, expected, rows)):
            self.solver.add(chosen)
            self.open_pairs = [pair for pair in self.open_pairs if not any(pair.term is term for term in chosen)]
            self.solve(offset)

    def solve(self, offset: Floats) -> Floats:
        """Fit the tables beside an offset, starting from those so far, and return each row's chance."""
        self.offset = offset
        self.solver.offset = offset + intercept_for(offset, self.solver.totals)
        try:
            self.solver.run(lambda: None, self._dispersion)
        except InputError as error:
            raise InputError("Training did not settle. Look for a factor that gives the outcome away.") from error
        return self.solver.chances()

    def assembled(self, variances: list[TwoWayTable] | None = None) -> OddsManual:
        """Return the manual as last solved. Its chances sum to the outcomes.

        `variances` are those of the interactions that it lacks, if they were measured on other rows.
        """
        assembly = Assembly(self.solver, self.factors)
        manual = assembly.manual()[0]
        effects = manual.effects.copy()
        for factor, span in zip(self.factors, manual.spans, strict=True):
            # An unseen value then has the average log odds, whichever outcome is called yes.
            effects[span][is_known(factor)] -= np.average(effects[span], weights=factor.exposure)
        manual = replace(manual, effects=effects)
        log_odds = self.offset + manual.log_relativity(self.codes)

        if variances is None:
            chance = self.solver.chances()
            left, weight = np.array([self.solver.totals - chance, chance * (1 - chance)]) / self.solver.dispersion
            variances = interaction_tables(self.open_pairs, left, np.zeros(len(left)), weight)
        between = assembly.between() + sum(float(table.at(self.solver.rows).mean()) for table in variances)
        manual = replace(manual, interaction_variances=variances)
        return OddsManual(manual, intercept_for(log_odds, self.solver.totals), between)

    def _dispersion(self) -> float:
        """Return how much more a policy's rows scatter together than they would apart. It is at least 1."""
        residual = self.solver.totals - self.solver.chances()
        by_policy = np.bincount(self.policy, residual)
        return max(float(by_policy @ by_policy / (residual @ residual)), 1.0)


def intercept_for(log_odds: Floats, outcome: Floats) -> float:
    """Return what must be added to the log odds for the chances to sum to the outcomes."""
    reach = float(np.abs(log_odds).max()) + 30
    return float(optimize.brentq(lambda shift: (special.expit(log_odds + shift) - outcome).sum(), -reach, reach))
