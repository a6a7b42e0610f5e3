"""A manual rate of cost, for a book with no claim counts.

Tweedie's estimating equations are Poisson's with each row's total and exposure both weighted by its rate to the power
of 1 - p. So the Poisson manual, refitted under those weights, gives the Tweedie one with the same P and intervals.
"""

from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ctcore.arrays import Floats
from ctcore.families import TWEEDIE
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.by_partition.fitting import fit_default
from ctcore.models.fit import TrainingData
from ctcore.models.progress import Progress
from ctcore.partitioned import Partitioned

ROUNDS = 4  # the first has no weights
MOST_LEVERAGE = 0.75


@dataclass(frozen=True)
class _PricedRows:
    """Some rows, with their rates and leverage by the last round's fit."""

    data: TrainingData
    rates: Floats
    leverage: Floats

    @property
    def weights(self) -> Floats:
        return np.asarray(self.rates ** (1 - TWEEDIE.power))


@dataclass(frozen=True)
class _Weighting:
    """What turns rows' money into lumps that scatter as Poisson claims would."""

    scale: float  # on the weights, so that they leave the total as it was
    lump: float = 1.0

    def scatter(self, rows: _PricedRows) -> tuple[float, float]:
        """Return the sum of policies' squared residuals, and the weighted total."""
        data = self.applied(rows)
        policy = data.policy_numbers
        # A row pulls the fit towards itself, so its residual understates the scatter.
        residuals = np.bincount(policy, (data.totals - data.volume * rows.rates) / np.sqrt(1 - rows.leverage))
        return float(residuals @ residuals), data.totals.sum()

    def applied(self, rows: _PricedRows) -> TrainingData:
        weights = rows.weights * self.scale
        return replace(rows.data, totals=rows.data.totals * weights / self.lump, volume=rows.data.volume * weights)

    def refitted(self, model: BuhlmannModel, balance: float, rows: _PricedRows) -> _PricedRows:
        """Return the rows with their rates and leverage by a fit under these weights."""
        codes = model.encode(rows.data.frame)
        lumps, volume = model.rates(codes), self.applied(rows).volume
        leverage = (model.manual.variance(codes) * volume * lumps / model.manual_fit.dispersion).clip(max=MOST_LEVERAGE)
        return _PricedRows(rows.data, lumps * balance, leverage)


def fit_tweedie(book: Partitioned[TrainingData], executor: Executor | None, progress: Progress) -> BuhlmannModel:
    """Fit the default model's manual to totals of money. Their `prior` must be their mean rate."""
    priced = book.then(_at_the_prior)
    with ExitStack() as files:
        for done in range(1, ROUNDS + 1):
            priced = files.enter_context(priced.cached())
            total, weighted = priced.sum(_totals)
            squares, weighted_total = priced.sum(_Weighting(total / weighted).scatter)
            weighting = _Weighting(total / weighted, max(squares / weighted_total, 1e-9 * weighted_total))
            model = fit_default(priced.then(weighting.applied), executor, lambda *_: None)
            balance = float(total / priced.sum(partial(_lumps, model))[0])
            priced = priced.then(partial(weighting.refitted, model, balance))
            progress(done / ROUNDS, [])
    return model.with_balance(balance)


def _at_the_prior(data: TrainingData) -> _PricedRows:
    return _PricedRows(data, np.full(len(data.totals), data.prior), np.zeros(len(data.totals)))


def _totals(rows: _PricedRows) -> tuple[float, float]:
    return rows.data.totals.sum(), float(rows.data.totals @ rows.weights)


def _lumps(model: BuhlmannModel, rows: _PricedRows) -> list[float]:
    return [float(rows.data.volume @ model.rates(model.encode(rows.data.frame)))]
