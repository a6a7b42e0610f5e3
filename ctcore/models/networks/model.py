"""A model that is a network and nothing else: `base`, `deep`, or format 1's gated one."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import Tensor

from ctcore.arrays import Floats
from ctcore.models import saving
from ctcore.models.fit import FitSummary, FittedModel, TrainingData, spread
from ctcore.models.manual.cells import folds, merge_rows
from ctcore.models.manual.factors import Codes, encode, learn_factors, unseen_rows
from ctcore.models.networks.architectures import choose_settings, network_class
from ctcore.models.networks.ensemble import in_chunks
from ctcore.models.networks.layers import load_weights, seeded
from ctcore.models.networks.network import Network
from ctcore.models.networks.settings import Architecture, DataSize, row_credibility
from ctcore.models.networks.training import fitting
from ctcore.models.networks.training.batches import TrainingCells
from ctcore.models.progress import Progress


@dataclass(frozen=True)
class NetworkModel(FittedModel):
    """An ensemble of networks, with no manual rate."""

    fit: FitSummary
    network: Network

    @classmethod
    def untrained(cls, architecture: Architecture, data: TrainingData) -> tuple[Self, TrainingCells]:
        """Return a model with its starting weights, and the cells to train it on."""
        frame, claims, exposure = data.frame, data.totals, data.exposure
        factors = learn_factors(frame, exposure, data.categorical, data.continuous, data.smooth)
        codes = encode(factors, frame)
        cells = merge_rows(codes, claims, exposure, folds(codes, claims, exposure, data.policy, data.seed))
        settings = choose_settings(architecture, DataSize(len(frame), len(cells.fold), claims.sum()), **data.given)
        fit = FitSummary(
            settings=settings, factors=factors, rows=len(frame), total=claims.sum(), exposure=exposure.sum()
        )
        return cls(fit, _new_network(fit)), TrainingCells(factors, cells, settings)

    @classmethod
    def trained(
        cls,
        architecture: Architecture,
        data: TrainingData,
        device: str,
        executor: Executor | None,
        progress: Progress,
    ) -> Self:
        """Train a model, and balance it on its learning data."""
        model, training = cls.untrained(architecture, data)
        model.fit.learning_curve = fitting.train(model.network, training, device, executor, progress)
        model.network.eval().requires_grad_(False)
        model.fit.balance = model.fit.total / float(
            model.member_rates(training.cells.codes).mean(1) @ training.cells.exposure
        )
        return model

    @classmethod
    def restore(cls, fit: FitSummary, arrays: saving.Arrays) -> Self:
        """Rebuild a model from the arrays of its file."""
        network = _new_network(fit).eval().requires_grad_(False)
        load_weights(network, saving.under("network", arrays))
        return cls(fit, network)

    @property
    def prior(self) -> float:
        return float(self.network.prior_log_frequency(self.network.table()).double().exp().mean()) * self.fit.balance

    def member_rates(self, codes: Codes) -> Floats:
        return np.exp(self._by_policy(codes, self.network.log_frequency)) * self.fit.balance

    def member_credibility_weights(self, frame: pd.DataFrame) -> Floats:
        return self._by_policy(encode(self.fit.factors, frame), self.network.prior_weight)

    def _explanation(self, frame: pd.DataFrame) -> tuple[dict[str, Floats], Floats]:
        codes = encode(self.fit.factors, frame)
        members = self.member_rates(codes)
        columns = {
            "prior": np.full(len(frame), self.prior),
            "individual": members.mean(1),
            "prior_weight": self._by_policy(codes, self.network.prior_weight).mean(1),
            "spread": spread(members),
        }
        return columns, self._by_policy(codes, lambda table, chunk: self.network.attention(table, chunk).mean(0).T)

    def credibility(self, codes: Codes) -> Floats:
        return np.asarray(row_credibility(self.fit.factors, self.fit.settings, self.fit.mean_rate)[codes])

    def unseen_mask(self, frame: pd.DataFrame) -> np.ndarray:
        factors = self.fit.factors
        beyond = np.column_stack([factor.beyond(frame[factor.name]) > 0 for factor in factors])
        return np.asarray((encode(factors, frame) == unseen_rows(factors)) | beyond)

    def _by_policy(self, codes: Codes, compute: Callable[[Any, Tensor], Tensor]) -> Floats:
        """Run `compute`, which has the policies on its last axis, and return its results with them on the first."""
        table = self.network.table()
        results = in_chunks(lambda chunk: compute(table, chunk).T, self.network.chunk, codes)
        return np.ascontiguousarray(results, dtype=np.float64)


def _new_network(fit: FitSummary) -> Network:
    with seeded(fit.settings.seed):
        return network_class(fit.settings.architecture)(fit.factors, fit.settings, fit.mean_rate)
