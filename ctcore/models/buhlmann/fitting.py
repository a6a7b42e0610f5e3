"""One fit of the default model: the manual, then its interactions, then the variance that is left."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ctcore.arrays import Floats
from ctcore.families import POISSON
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.buhlmann.residuals import (
    STANDARDISED_EFFECTS,
    THINNING,
    Residuals,
    attention_terms,
    chances,
    interaction_credibility,
    standardised_effects,
    token_features,
)
from ctcore.models.fit import FitSummary, LearningTotals, ManualFit, TrainingData
from ctcore.models.manual.cells import Cells, raked
from ctcore.models.manual.fitting import ManualRate, fit_manual
from ctcore.models.manual.manual import Manual
from ctcore.models.networks.settings import LEAST_STEPS, NetworkSettings
from ctcore.models.progress import Progress
from ctcore.models.saving import Arrays

MANUAL_SHARE, NETWORK_SHARE = 0.45, 0.45  # of the progress bar
MOST_PASSES = 4  # times the usual epochs; with more, the network memorises a small table
SAMPLE = 100_000  # cells, over which the variance between risks is taken


def default_settings(claims: float, drawn: float, given: dict[str, Any], *, has_network: bool) -> NetworkSettings:
    """Return the network's defaults, with any of `given` that are set. `drawn` is the cells that an epoch takes."""
    # Where a cell holds many claims, an epoch has few cells and so few steps. More epochs make up for that.
    passes = int(np.clip(round((1 + THINNING) * claims / drawn), 1, MOST_PASSES))
    in_a_pass = claims if passes == 1 else drawn / (1 + THINNING)
    width = given["embedding_dim"] or 8
    defaults = {
        "members": 6 if has_network else 1,
        "embedding_dim": width,
        "heads": 2 if width % 2 else 4,
        "feed_forward": 32,
        "alpha": 1.0,  # the prior is exact, so nothing is trained for it
        "epochs": passes * int(np.clip(round(12 * (25_000 / in_a_pass) ** 0.5), 3, 12)),
        "batch": int(np.clip((1 + THINNING) * claims / LEAST_STEPS, 128, 2048)),
        "learning_rate": 0.025,
        "weight_decay": 0.1,
    }
    chosen = defaults | {name: value for name, value in given.items() if value is not None}
    return NetworkSettings.model_validate(chosen | {"architecture": "buhlmann"})


@dataclass(frozen=True)
class FittedInteractions:
    """What a manual's network learned, or the arrays that stand for one that was not trained."""

    settings: NetworkSettings
    arrays: Arrays
    credibility: float
    curve: list[float]
    by_manual: Floats  # this and the next two are for each of the manual's cells: its claims by the manual,
    expected: Floats  # those scaled to the actual total,
    multiplier: Floats  # and what the network multiplies them by

    def model(self, data: TrainingData, rate: ManualRate, manual: Manual, totals: LearningTotals) -> BuhlmannModel:
        """Return the model that they make with a finished manual."""
        summary = FitSummary(
            settings=self.settings,
            factors=manual.factors,
            rows=totals.rows,
            total=totals.total,
            exposure=totals.exposure,
            learning_curve=self.curve,
            manual=ManualFit(
                options=data.options,
                prior=data.prior,
                between=_between(rate, manual, self.multiplier),
                credibility=self.credibility,
                dispersion=rate.solver.dispersion,
            ),
        )
        return BuhlmannModel(summary, manual, self.arrays)


def manual_steps(progress: Progress) -> Callable[[], None]:
    """Return what reports each of the manual's steps, whose number is not known in advance."""
    steps = count(1)
    return lambda: progress(MANUAL_SHARE * (1 - 0.7 ** next(steps)), [])


# NumPy's and SciPy's threads fight over the cores on matrices this small, and one thread gives one answer everywhere.
@threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]
def fit_buhlmann(data: TrainingData, executor: Executor | None, progress: Progress) -> BuhlmannModel:
    """Fit the default model. It loads torch only if there is a network to train."""
    rate, totals = fit_manual(data, manual_steps(progress), executor), data.summed
    learned = fit_interactions(data, rate, totals.total, rate.solver.dispersion, executor, progress)
    balance = totals.total / float(learned.by_manual @ learned.multiplier)
    priced = learned.by_manual * learned.multiplier * balance
    manual = rate.with_interaction_variances(rate.balanced(balance), learned.expected, priced)
    progress(1.0, learned.curve)
    return learned.model(data, rate, manual, totals)


def fit_interactions(
    data: TrainingData, rate: ManualRate, total: float, dispersion: float, executor: Executor | None, progress: Progress
) -> FittedInteractions:
    """Train any network that `data` asks for on the manual's cells, whose claims have this total and dispersion."""
    cells = rate.cells
    by_manual = rate.solver.expected * np.exp(rate.manual.log_relativity(cells.codes))
    expected = by_manual * total / by_manual.sum()

    # A factor with a direction is kept from the network, which could undo it.
    in_network = [factor.name not in data.options.directions for factor in rate.manual.factors]
    has_network = data.options.interactions == "network" and sum(in_network) > 1 and not data.flat
    settings = default_settings(
        total, float(chances(rate.solver.totals, expected).sum()), data.given, has_network=has_network
    )
    weights, gains = attention_terms(rate.manual, in_network, rate.strength.sum() + 1e-3, settings.heads)
    standardised = standardised_effects(rate.manual)
    network_arrays = {"weights": weights.astype(np.float32), "gains": gains.astype(np.float32)}

    curve: list[float] = []
    if has_network:
        deviance = _deviance(cells, expected)

        def on_epoch(done: float, changes: list[float]) -> None:
            curve[:] = [deviance + 200 * change * total / cells.fold_rows.sum() for change in changes]
            progress(MANUAL_SHARE + NETWORK_SHARE * done, list(curve))

        offset = raked(expected, rate.solver.totals, rate.solver.rows)
        features = token_features(rate.manual, standardised)
        residuals = Residuals(cells.codes, rate.solver.totals, offset, cells.fold, features, weights, gains, settings)
        network_arrays, credibility, multiplier = _fit_network(
            rate, residuals, network_arrays, dispersion, executor, on_epoch
        )
    else:
        network_arrays[STANDARDISED_EFFECTS] = standardised
        credibility, multiplier = 0.0, np.ones(len(expected))
    return FittedInteractions(settings, network_arrays, credibility, curve, by_manual, expected, multiplier)


def _fit_network(
    rate: ManualRate,
    residuals: Residuals,
    attention: Arrays,
    dispersion: float,
    executor: Executor | None,
    on_epoch: Progress,
) -> tuple[Arrays, float, Floats]:
    """Train the network, and return its arrays, its credibility, and its multiplier on each cell."""
    from ctcore.models.buhlmann.network import InteractionNetwork
    from ctcore.models.buhlmann.training import train

    arrays, settings = attention | train(residuals, executor, on_epoch), residuals.settings
    network = InteractionNetwork.restore(rate.manual, settings, mean_rate=1.0, credibility=0.0, weights=arrays)
    moves, factor_rows = network.moves(residuals.codes), [rate.solver.rows[t] for t in rate.ordinary]
    credibility = interaction_credibility(moves, residuals, factor_rows, dispersion)
    multiplier = np.asarray(sum(np.exp(credibility * member) for member in moves.T)) / settings.members
    return arrays, credibility, multiplier


def _deviance(cells: Cells, expected: Floats) -> float:
    rate = expected / cells.exposure
    loss = POISSON.loss(np.log(rate), rate, cells.totals, cells.exposure).sum() + cells.fold_constant.sum()
    return float(200 * loss / cells.fold_rows.sum())


def _between(rate: ManualRate, manual: Manual, multiplier: Floats) -> float:
    """Return Bühlmann's variance between risks: of the tables, of the network's interactions, and of any others."""
    rows = slice(None, None, 1 + len(multiplier) // SAMPLE)
    logs, share = np.log(multiplier[rows]), rate.solver.expected[rows] / rate.solver.expected[rows].sum()
    factor_rows = manual.factor_rows(rate.cells.codes[rows])
    interactions = (logs - share @ logs) ** 2 + sum(grid.at(factor_rows) for grid in manual.interaction_variances)
    return rate.between + float(share @ interactions)
