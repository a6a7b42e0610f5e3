"""Fits each peril's models to restated claims."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.indication.basis import Basis
from ctcore.models.buhlmann.fitting import fit_buhlmann
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.buhlmann.tweedie import fit_tweedie
from ctcore.models.cost.model import CostModel, TariffPrior
from ctcore.models.fit import ManualOptions, TrainingData
from ctcore.models.manual.factors import categorical_factor
from ctcore.models.progress import Progress
from ctcore.portfolio.columns import EXPOSURE
from ctcore.responses.parts import Key, Part, parts_of
from ctcore.responses.restated_claims import outcomes
from ctcore.wording import listed

LEAST_CLAIMS = 30  # below which a peril is flat
LEAST_FOR_A_NETWORK = 1000  # claims; on fewer its interactions hardly ever prove out


@dataclass(frozen=True)
class CostSpecification:
    """What every peril's models are given."""

    categorical: Sequence[str]
    continuous: Sequence[str]
    options: ManualOptions
    smooth: Sequence[str] = ()
    policy_col: str | None = None
    prior_col: str | None = None
    members: int | None = None
    seed: int = 0


def fit_cost(
    rows: pd.DataFrame,
    claims: pd.DataFrame,
    basis: Basis,
    specification: CostSpecification,
    executor: Executor | None,
    progress: Progress,
) -> CostModel:
    """Fit each peril's frequency and severity, or its cost. Restated `claims` that are not on `rows` are ignored."""
    perils = range(len(basis.perils))
    totals = {part.id: [side.sum() for side in outcomes(part, basis, claims, rows)] for part in parts_of(basis)}
    costs = np.array([[side.sum() for side in outcomes(Part("cost", k), basis, claims, rows)] for k in perils])
    tariff, rates = None, np.ones(len(rows))
    if specification.prior_col:
        full_cover = costs[:, 0] / costs[:, 1]
        tariff = TariffPrior(
            column=specification.prior_col, shares=list(full_cover / full_cover.sum()), means=[], moves_are_net=True
        )
        rates = tariff.grossed_up(rows, [peril.covers(rows) for peril in basis.perils])

    names, years = [*specification.categorical, *specification.continuous], rows[EXPOSURE].to_numpy(float)
    flags = {names.index(name): categorical_factor(rows[name], years) for name in basis.cover_flags}
    specification = replace(
        specification, categorical=basis.risk_factors((specification.categorical, specification.continuous))[0]
    )
    if not (specification.categorical or specification.continuous):
        raise InputError(f"Name a rating factor besides {listed(names)}, which can only say who has cover.")

    models: dict[Key, BuhlmannModel] = {}
    means = []
    for k in perils:
        counts, exposure = outcomes(Part("frequency", k), basis, claims, rows)
        amounts = outcomes(Part("severity", k), basis, claims, rows)[0]
        means.append(float(np.average(rates, weights=exposure)))
        volume, few = exposure * rates / means[k], counts.sum() < LEAST_CLAIMS

        options = specification.options
        if options.interactions == "network" and (counts.sum() < LEAST_FOR_A_NETWORK or not basis.has_counts):
            options = options.model_copy(update={"interactions": "none"})
        if not basis.has_counts:
            cost = outcomes(Part("cost", k), basis, claims, rows)[0]
            data = _training_data(rows, cost, exposure, volume, specification, options, flat=few)
            models[k, "cost"] = fit_tweedie(data, executor, partial(_share_of, progress, k, len(perils)))
            continue
        data = _training_data(rows, counts, exposure, volume, specification, options, flat=few)
        frequency = fit_buhlmann(data, executor, partial(_share_of, progress, k, len(perils)))
        options = specification.options.model_copy(update={"interactions": "none", "amounts": True})
        severity = fit_buhlmann(
            _training_data(rows, amounts, counts, counts, specification, options, flat=few), None, lambda *_: None
        )

        # Each is balanced alone, but their product over the policies need not be.
        expected = _rates(frequency, data.frame) * data.volume
        frequency = balanced(frequency, counts.sum() / expected.sum())
        expected *= frequency.fit.balance
        severity = balanced(severity, amounts.sum() / (expected @ _rates(severity, data.frame)))
        models[k, "frequency"], models[k, "severity"] = frequency, severity

    priors = {name: float(total / volume) for name, (total, volume) in totals.items()}
    tariff = tariff and tariff.model_copy(update={"means": means})
    return CostModel(basis, models, priors, (costs[:, 0] / costs[:, 0].sum()).tolist(), tariff, flags)


def _share_of(progress: Progress, place: int, count: int, done: float, curve: list[float]) -> None:
    progress((place + done) / count, [])


def _training_data(
    rows: pd.DataFrame,
    totals: Floats,
    exposure: Floats,
    volume: Floats,
    specification: CostSpecification,
    options: ManualOptions,
    *,
    flat: bool,
) -> TrainingData:
    kept = exposure > 0
    frame = rows if kept.all() else rows[kept]
    if options.coordinates and not all(frame[name].nunique() > 1 for name in options.coordinates):
        options = options.model_copy(update={"coordinates": None})
    members = specification.members if options.interactions == "network" else None
    return TrainingData(
        frame=frame,
        totals=totals[kept],
        exposure=exposure[kept],
        volume=volume[kept],
        categorical=specification.categorical,
        continuous=specification.continuous,
        smooth=specification.smooth,
        policy=frame[specification.policy_col] if specification.policy_col else None,
        prior=float(totals.sum() / exposure.sum()),
        options=options,
        seed=specification.seed,
        given={"members": members, "embedding_dim": None, "seed": specification.seed},
        flat=flat,
    )


def _rates(model: BuhlmannModel, frame: pd.DataFrame) -> Floats:
    return model.rates(model.encode(frame))


def balanced(model: BuhlmannModel, balance: float) -> BuhlmannModel:
    """Return the model with this multiplier on every price."""
    return replace(model, fit=model.fit.model_copy(update={"balance": float(balance)}))
