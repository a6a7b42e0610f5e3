"""What a pool's new rows say about a policy, for a model on a manual rate.

A policy never learns from its own rows, or from later ones. So the update is made without one of a few folds of
policies where it has to be, and up to one of a few moments. Neither depends on the claims, or on who else is priced.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from cachetools import cachedmethod
from threadpoolctl import threadpool_limits

from ctcore.arrays import Floats
from ctcore.families import POISSON
from ctcore.models.in_context.pool import Keys, Risks
from ctcore.models.manual.factors import Codes, row_labels
from ctcore.models.manual.manual import Manual
from ctcore.models.manual.updating import Update, UpdatePrior, update

FOLDS, MOMENTS = 5, 8
_NOTHING = {"factor": "", "level": "", "claims": 0.0, "expected": 0.0, "credibility": 0.0, "multiplier": 1.0}


def _owner(risks: Risks, by_policy: bool) -> Keys:
    return risks.policy if by_policy and risks.policy is not None else risks.profile


@dataclass(frozen=True)
class NewExperience:
    """The rows of a pool that a manual has not learned from, and the updates that they give."""

    manual: Manual
    risks: Risks
    claims: Floats
    expected: Floats
    _updates: dict[object, Update] = field(default_factory=dict)

    @cached_property
    def _prior(self) -> UpdatePrior:
        return UpdatePrior.of([(self.manual, 1.0)], self.manual.factors, self.risks.values)

    @cached_property
    def _rows(self) -> list[Codes]:
        return self._prior.rows(self.risks.values)

    @cached_property
    def _moments(self) -> Floats:
        """The latest time in each of a few parts of the new rows."""
        times = np.unique(self.risks.time)
        return np.unique(times[np.ceil(np.arange(1, MOMENTS + 1) * len(times) / MOMENTS).astype(int) - 1])

    def of(self, risks: Risks) -> pd.DataFrame:
        """Return what the new rows do to each policy.

        That is a `multiplier`, and the change in its log price's `variance`. The other columns are for the value that
        moves it most: its new `claims`, those `expected`, and their `credibility`.
        """
        table = pd.DataFrame(_NOTHING | {"variance": 0.0}, range(len(risks.time)))
        if not len(self.claims):
            return table
        by_policy = risks.policy is not None and self.risks.policy is not None
        owner, rows = _owner(risks, by_policy), self._prior.rows(risks.values)
        moment = np.where(np.isinf(risks.time), len(self._moments), np.searchsorted(self._moments, risks.time)) - 1
        # A policy's own rows matter only once they are early enough to be used.
        first = pd.Series(self.risks.time).groupby(_owner(self.risks, by_policy)).min().reindex(owner).to_numpy()
        fold = np.where(first <= self._moments[moment], (owner % FOLDS).astype(int), -1)
        for (when, without), places in table.groupby([moment, fold]).indices.items():
            if when >= 0:
                steps = self._steps(
                    self._update(when, without, by_policy), [factor_rows[places] for factor_rows in rows]
                )
                table.iloc[places] = steps[table.columns]
        return table

    @cachedmethod(lambda self: self._updates)
    def _update(self, moment: int, fold: int, by_policy: bool) -> Update:
        """Return the update from the rows up to a moment, without one fold of policies."""
        owner = _owner(self.risks, by_policy)
        used = (self.risks.time <= self._moments[moment]) & ((owner % FOLDS).astype(int) != fold)
        claims, expected = self.claims[used], self.expected[used]
        policy = np.arange(used.sum()) if self.risks.policy is None else pd.factorize(self.risks.policy[used])[0]
        with threadpool_limits(1, "blas"):
            dispersion = POISSON.dispersion(claims, expected, policy)
            return update(self._prior, [rows[used] for rows in self._rows], claims, expected, dispersion)

    def _steps(self, updated: Update, rows: list[Codes]) -> pd.DataFrame:
        leading = np.abs([updated.table(t)[factor_rows] for t, factor_rows in enumerate(rows)]).argmax(0)
        tables = []
        for t, factor in enumerate(updated.prior.factors):
            levels = row_labels(factor)["level"]
            levels[: len(factor.points)] = [f"{value:.6g}" for value in factor.typical_values()]
            span = updated.prior.spans.get(t)
            left = updated.covariance.diagonal()[span] if span else updated.variances_alone[t]
            before = updated.prior.covariance.diagonal()[span] if span else updated.prior.alone[t]
            credibility = (1 - left / before.clip(min=1e-300)).clip(0, 1)
            table = {
                "level": levels,
                "claims": updated.claims[t],
                "expected": updated.expected[t],
                "credibility": credibility,
            }
            tables.append(pd.DataFrame(table).assign(factor=factor.name))
        firsts = np.cumsum([0, *map(len, tables)])
        steps = pd.concat(tables).iloc[firsts[leading] + np.array(rows)[leading, np.arange(len(leading))]]
        return steps.assign(multiplier=np.exp(updated.move(rows)), variance=updated.change_in_variance(rows))
