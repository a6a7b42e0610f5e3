"""Fits each peril's models to restated claims."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.indication.basis import Basis
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.buhlmann.tweedie import fit_tweedie
from ctcore.models.by_partition.encoding import exposure_by_value, together
from ctcore.models.by_partition.fitting import fit_default
from ctcore.models.cost.model import CostModel, TariffPrior
from ctcore.models.fit import ManualOptions, TrainingData
from ctcore.models.manual.factors import categorical_factor
from ctcore.models.progress import Progress
from ctcore.partitioned import Partitioned
from ctcore.portfolio.columns import EXPOSURE
from ctcore.responses.parts import Key, Measure, Part, components, parts_of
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


class RowsWithClaims(NamedTuple):
    """Some rows, and restated claims. Those that are not on the rows are ignored."""

    rows: pd.DataFrame
    claims: pd.DataFrame


def fit_cost(
    book: Partitioned[RowsWithClaims],
    basis: Basis,
    specification: CostSpecification,
    executor: Executor | None,
    progress: Progress,
) -> CostModel:
    """Fit each peril's frequency and severity, or its cost."""
    perils = range(len(basis.perils))
    parts = [*parts_of(basis), *(Part(measure, k) for k in perils for measure in get_args(Measure))]
    parts = list(dict.fromkeys(parts))
    by_partition = np.array(list(book.each(partial(_totals, parts, basis))))
    totals = dict(zip(parts, by_partition.sum(0), strict=True))
    sampled = dict(zip(parts, by_partition[: book.sampled].sum(0), strict=True))
    costs = np.array([totals[Part("cost", k)] for k in perils])
    tariff, means = None, [1.0] * len(perils)
    if specification.prior_col:
        full_cover = costs[:, 0] / costs[:, 1]
        tariff = TariffPrior(
            column=specification.prior_col, shares=list(full_cover / full_cover.sum()), means=[], moves_are_net=True
        )
        by_tariff = book.sum(partial(_by_tariff, tariff, basis))
        means = [float(by_tariff[k] / totals[Part("frequency", k)][1]) for k in perils]
        tariff = tariff.model_copy(update={"means": means})

    names = [*specification.categorical, *specification.continuous]
    flags = {
        names.index(name): categorical_factor(*together(name, list(book.each(partial(_flag_exposure, name)))))
        for name in basis.cover_flags
    }
    specification = replace(
        specification, categorical=basis.risk_factors((specification.categorical, specification.continuous))[0]
    )
    if not (specification.categorical or specification.continuous):
        raise InputError(f"Name a rating factor besides {listed(names)}, which can only say who has cover.")

    models: dict[Key, BuhlmannModel] = {}
    for k in perils:
        counts, exposure = totals[Part("frequency", k)]
        options, report = specification.options, partial(_share_of, progress, k, len(perils))
        is_too_few = sampled[Part("frequency", k)][0] < LEAST_FOR_A_NETWORK
        if options.interactions == "network" and (is_too_few or not basis.has_counts):
            options = options.model_copy(update={"interactions": "none"})
        part = Part(components(basis)[0], k)
        component = _Component(
            part, basis, specification, options, totals[part][0] / exposure, counts < LEAST_CLAIMS, tariff
        )
        policies = book.then(component.training_data)
        if not basis.has_counts:
            models[k, "cost"] = fit_tweedie(policies, executor, report)
            continue
        frequency, amounts = fit_default(policies, executor, report), totals[Part("severity", k)][0]
        options = specification.options.model_copy(update={"interactions": "none", "amounts": True})
        component = replace(component, part=Part("severity", k), options=options, prior=amounts / counts, tariff=None)
        severity = fit_default(book.then(component.training_data), None, lambda *_: None)

        # Each is balanced alone, but their product over the policies need not be.
        expected_counts, expected_amounts = policies.sum(partial(_expected, frequency, severity))
        models[k, "frequency"] = frequency.with_balance(counts / expected_counts)
        models[k, "severity"] = severity.with_balance(amounts / (expected_amounts * counts / expected_counts))

    priors = {part.id: float(totals[part][0] / totals[part][1]) for part in parts_of(basis)}
    return CostModel(basis, models, priors, (costs[:, 0] / costs[:, 0].sum()).tolist(), tariff, flags)


@dataclass(frozen=True)
class _Component:
    """One of a peril's models, as it is to be fitted."""

    part: Part
    basis: Basis
    specification: CostSpecification
    options: ManualOptions
    prior: float  # its mean rate
    flat: bool
    tariff: TariffPrior | None

    def training_data(self, partition: RowsWithClaims) -> TrainingData:
        rows, specification, options = partition.rows, self.specification, self.options
        totals, exposure = outcomes(self.part, self.basis, partition.claims, rows)
        volume = exposure
        if self.tariff and self.part.peril is not None:
            volume = exposure * _grossed_up(self.tariff, self.basis, rows) / self.tariff.means[self.part.peril]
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
            prior=float(self.prior),
            options=options,
            seed=specification.seed,
            given={"members": members, "embedding_dim": None, "seed": specification.seed},
            flat=self.flat,
        )


def _totals(parts: list[Part], basis: Basis, partition: RowsWithClaims) -> list[list[float]]:
    return [[side.sum() for side in outcomes(part, basis, partition.claims, partition.rows)] for part in parts]


def _grossed_up(tariff: TariffPrior, basis: Basis, rows: pd.DataFrame) -> Floats:
    return tariff.grossed_up(rows, [peril.covers(rows) for peril in basis.perils])


def _by_tariff(tariff: TariffPrior, basis: Basis, partition: RowsWithClaims) -> list[float]:
    """Return the tariff's total for full cover, over the exposure to each peril."""
    rates = _grossed_up(tariff, basis, partition.rows)
    frequencies = [Part("frequency", k) for k in range(len(basis.perils))]
    return [(rates * outcomes(part, basis, partition.claims, partition.rows)[1]).sum() for part in frequencies]


def _flag_exposure(name: str, partition: RowsWithClaims) -> "pd.Series":
    return exposure_by_value(partition.rows[name], partition.rows[EXPOSURE].to_numpy(float), is_number=False)


def _share_of(progress: Progress, place: int, count: int, done: float, curve: list[float]) -> None:
    progress((place + done) / count, [])


def _expected(frequency: BuhlmannModel, severity: BuhlmannModel, data: TrainingData) -> tuple[float, float]:
    """Return the claims that some policies are expected to have, and their amount."""
    counts = frequency.rates(frequency.encode(data.frame)) * data.volume
    return counts.sum(), float(counts @ severity.rates(severity.encode(data.frame)))
