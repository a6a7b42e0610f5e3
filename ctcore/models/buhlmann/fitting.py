"""One fit of the default model: the manual, then its interactions, then what doubt is left."""

from concurrent.futures import Executor
from itertools import count
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from ctcore.arrays import Floats
from ctcore.families import POISSON
from ctcore.models.buhlmann import training
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.buhlmann.network import InteractionNetwork, attention_terms
from ctcore.models.fit import FitSummary, ManualFit, TrainingData
from ctcore.models.manual.cells import Cells, raked
from ctcore.models.manual.fitting import ManualRate, fit_manual
from ctcore.models.manual.manual import Manual
from ctcore.models.networks.layers import seeded
from ctcore.models.networks.settings import LEAST_STEPS, NetworkSettings
from ctcore.models.progress import Progress

MANUAL_SHARE, NETWORK_SHARE = 0.45, 0.45  # of the progress bar
SAMPLE = 100_000  # cells, over which the variance between risks is taken


def default_settings(claims: float, given: dict[str, Any], *, has_network: bool) -> NetworkSettings:
    width = given["embedding_dim"] or 8
    defaults = {
        "members": 6 if has_network else 1,
        "embedding_dim": width,
        "heads": 2 if width % 2 else 4,
        "feed_forward": 32,
        "alpha": 1.0,  # the prior is exact, so nothing is trained for it
        "epochs": int(np.clip(round(12 * (25_000 / claims) ** 0.5), 3, 12)),
        "batch": int(np.clip((1 + training.THINNING) * claims / LEAST_STEPS, 128, 2048)),
        "learning_rate": 0.025,
        "weight_decay": 0.1,
    }
    chosen = defaults | {name: value for name, value in given.items() if value is not None}
    return NetworkSettings.model_validate(chosen | {"architecture": "buhlmann"})


# NumPy's and SciPy's threads fight over the cores on matrices this small, and one thread gives one answer everywhere.
@threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]
def fit_buhlmann(learning: TrainingData, executor: Executor | None, progress: Progress) -> BuhlmannModel:
    steps = count(1)
    rate = fit_manual(learning, lambda: progress(MANUAL_SHARE * (1 - 0.7 ** next(steps)), []), executor)
    claims, cells = learning.totals.sum(), rate.cells
    by_manual = rate.solver.expected * np.exp(rate.manual.log_relativity(cells.codes))
    expected = by_manual * claims / by_manual.sum()

    heard = [factor.name not in learning.options.directions for factor in rate.manual.factors]
    has_network = learning.options.interactions == "network" and sum(heard) > 1 and not learning.flat
    settings = default_settings(claims, learning.given, has_network=has_network)
    data = _residuals(rate, expected, heard, settings)
    deviance = _deviance(cells, expected)
    curve: list[float] = []

    def on_epoch(done: float, changes: list[float]) -> None:
        curve[:] = [deviance + 200 * change * claims / len(learning.totals) for change in changes]
        progress(MANUAL_SHARE + NETWORK_SHARE * done, list(curve))

    # Without interactions it stays untrained: in-context learning still compares policies by their tokens.
    state = (
        training.train(data, executor, on_epoch)
        if has_network
        else training.Team(data, range(settings.members)).state()
    )
    with seeded(0):
        network = InteractionNetwork(rate.manual, settings, learning.mean_rate, 0.0).eval().requires_grad_(False)
    network.load_state_dict(state | {"weights": torch.tensor(data.weights), "gains": torch.tensor(data.gains)})
    multiplier = np.ones(len(expected))
    if has_network:
        moves, factor_rows = network.moves(cells.codes), [rate.solver.rows[t] for t in rate.ordinary]
        network.credibility = training.credibility(moves, data, factor_rows, rate.solver.dispersion)
        multiplier = np.asarray(sum(np.exp(network.credibility * own) for own in moves.T)) / settings.members
        del moves  # a column for each member, which on a large book is the most held at once

    balance = claims / (by_manual @ multiplier)
    priced = by_manual * multiplier * balance
    balanced = rate.manual if rate.manual.is_flat else rate.manual.shifted(np.log(balance), rate.strength)
    network.manual = rate.with_interaction_variances(balanced, expected, priced)
    about = ManualFit(
        options=learning.options,
        prior=learning.prior,
        between=_between(rate, network.manual, multiplier),
        credibility=network.credibility,
        dispersion=rate.solver.dispersion,
    )
    totals = {"rows": len(learning.totals), "total": claims, "exposure": learning.exposure.sum()}
    progress(1.0, curve)
    return BuhlmannModel(
        FitSummary(settings=settings, factors=rate.manual.factors, learning_curve=curve, manual=about, **totals),
        network,
    )


def _residuals(rate: ManualRate, expected: Floats, heard: list[bool], settings: NetworkSettings) -> training.Residuals:
    weights, gains = attention_terms(rate.manual, heard, rate.strength.sum() + 1e-3, settings.heads)
    claims, features = rate.solver.totals, training.features(rate.manual)
    offset = raked(expected, claims, rate.solver.rows)
    return training.Residuals(rate.cells.codes, claims, offset, rate.cells.fold, features, weights, gains, settings)


def _deviance(cells: Cells, expected: Floats) -> float:
    rate = expected / cells.exposure
    loss = POISSON.loss(np.log(rate), rate, cells.totals, cells.exposure).sum() + cells.fold_constant.sum()
    return float(200 * loss / cells.fold_rows.sum())


def _between(rate: ManualRate, manual: Manual, multiplier: Floats) -> float:
    """Bühlmann's variance between risks: of the tables, of the network's interactions, and of those still in doubt."""
    rows = slice(None, None, 1 + len(multiplier) // SAMPLE)
    logs, share = np.log(multiplier[rows]), rate.solver.expected[rows] / rate.solver.expected[rows].sum()
    factor_rows = manual.factor_rows(rate.cells.codes[rows])
    interactions = (logs - share @ logs) ** 2 + sum(grid.at(factor_rows) for grid in manual.interaction_variances)
    return rate.between + float(share @ interactions)
