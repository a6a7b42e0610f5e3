"""A manual rate of cost, for a book with no claim counts.

Tweedie's estimating equations are Poisson's with each row's total and exposure both weighted by its rate to the power
of 1 - p. So the Poisson manual, refitted under those weights, gives the Tweedie one with the same P and intervals.
"""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from ctcore.families import TWEEDIE
from ctcore.models.buhlmann.fitting import fit_buhlmann
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.fit import TrainingData
from ctcore.models.inputs import policy_numbers
from ctcore.models.progress import Progress

ROUNDS = 4  # the first has no weights
MOST_LEVERAGE = 0.75


def fit_tweedie(data: TrainingData, executor: Executor | None, progress: Progress) -> BuhlmannModel:
    """Fit the default model's manual to totals of money."""
    policy = np.arange(len(data.totals)) if data.policy is None else policy_numbers(data.policy)
    rates, leverage = np.full(len(data.totals), data.mean_rate), np.zeros(len(data.totals))
    for done in range(1, ROUNDS + 1):
        weights = rates ** (1 - TWEEDIE.power)
        weights *= data.totals.sum() / (data.totals @ weights)
        totals, volume = data.totals * weights, data.volume * weights
        # Money is counted in lumps that scatter as Poisson claims would. A row pulls the fit towards itself, so its
        # residual understates that scatter.
        residuals = np.bincount(policy, (totals - volume * rates) / np.sqrt(1 - leverage))
        lump = max(residuals @ residuals / totals.sum(), 1e-9 * totals.sum())
        model: BuhlmannModel = fit_buhlmann(
            replace(data, totals=totals / lump, volume=volume), executor, lambda *_: None
        )

        codes = model.encode(data.frame)
        lumps = model.rates(codes)
        leverage = (model.manual.variance(codes) * volume * lumps / model.manual_fit.dispersion).clip(max=MOST_LEVERAGE)
        balance = float(data.totals.sum() / (data.volume @ lumps))
        rates = lumps * balance
        progress(done / ROUNDS, [])
    return replace(model, fit=model.fit.model_copy(update={"balance": balance}))
