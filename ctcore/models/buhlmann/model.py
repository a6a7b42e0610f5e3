"""A fitted default model.

log price = log prior + the sum of each factor's effect + lambda x the decoder's reading of the CLS token
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch

from ctcore.arrays import Floats
from ctcore.models import saving
from ctcore.models.buhlmann.network import InteractionNetwork
from ctcore.models.fit import FitSummary, FittedModel, ManualFit, spread
from ctcore.models.inputs import prior_rates
from ctcore.models.manual.factors import Codes, encode
from ctcore.models.manual.manual import Manual, interval
from ctcore.models.networks.layers import seeded

MOST_BEYOND = 1.0  # variance added for a number outside the learning range


@dataclass(frozen=True)
class RateEstimate:
    codes: Codes
    members: Floats  # (policies, members) rates, at the mean prior rate
    variance: Floats  # of the log price
    weight: Floats  # P
    attention: Floats  # (policies, factors)


@dataclass(frozen=True)
class BuhlmannModel(FittedModel):
    fit: FitSummary
    network: InteractionNetwork

    @property
    def manual(self) -> Manual:
        return self.network.manual

    @property
    def manual_fit(self) -> ManualFit:
        assert self.fit.manual
        return self.fit.manual

    @property
    def prior(self) -> float:
        return self.manual_fit.prior

    @property
    def base(self) -> float:
        return self.fit.mean_rate * self.fit.balance

    def prior_relativity(self, frame: pd.DataFrame) -> Floats:
        column = self.manual_fit.options.prior_col
        return prior_rates(frame, column) / self.prior if column else np.ones(len(frame))

    def member_rates(self, codes: Codes) -> Floats:
        rates = self.manual_rates(codes)[:, None]
        if not self.manual_fit.credibility:
            return np.repeat(rates, self.fit.settings.members, axis=1)
        members = self.network.moves(codes)
        members *= self.manual_fit.credibility
        np.exp(members, out=members)
        members *= rates
        return members

    def rates(self, codes: Codes) -> Floats:
        return np.asarray(self.member_rates(codes).mean(1)) if self.manual_fit.credibility else self.manual_rates(codes)

    def manual_rates(self, codes: Codes) -> Floats:
        return np.asarray(self.base * np.exp(self.manual.log_relativity(codes)))

    def variance(self, frame: pd.DataFrame, codes: Codes) -> Floats:
        """Of the log price."""
        return self.manual.variance(codes) + self.variance_beyond(frame)

    def variance_beyond(self, frame: pd.DataFrame) -> Floats:
        """Outside the learning range the price stays at the edge, while the true curve may go on."""
        variance = np.zeros(len(frame))
        for t, factor in enumerate(self.fit.factors):
            if (distance := factor.beyond(frame[factor.name])).any():
                bands = slice(self.manual.spans[t].start, self.manual.spans[t].start + len(factor.points))
                slope = np.average(
                    (self.manual.explained + self.manual.unexplained)[bands], weights=factor.exposure[:-2]
                )
                variance += (slope * (distance + distance**2)).clip(max=MOST_BEYOND)
        return variance

    def weights(self, frame: pd.DataFrame) -> Floats:
        codes = encode(self.fit.factors, frame)
        return self._weight(self.variance(frame, codes), codes)

    def member_weights(self, frame: pd.DataFrame) -> Floats:
        """The members share one manual, so they share P."""
        return np.repeat(self.weights(frame)[:, None], self.fit.settings.members, axis=1)

    def _weight(self, variance: Floats, codes: Codes) -> Floats:
        weight: Floats = (variance / self.manual_fit.between).clip(max=1)
        # Only a policy of unseen values can have nothing explained, and its variance is large.
        doubtful = np.flatnonzero(self.manual.explained[codes[:, 0]] == 0)
        weight[doubtful[self.manual.explained[codes[doubtful]].sum(1) == 0]] = 1
        return weight

    def explain(self, frame: pd.DataFrame) -> tuple[dict[str, Floats], Floats]:
        found, tariff = self.estimate(frame), self.prior_relativity(frame)
        members = found.members * tariff[:, None]
        price = members.mean(1)
        lower, upper = interval(price, found.variance)
        columns = {
            "prior": tariff * self.prior,
            "individual": price,
            "prior_weight": found.weight,
            "spread": spread(members),
            "manual": self.manual_rates(found.codes) * tariff,
            "lower": lower,
            "upper": upper,
        }
        return columns, found.attention

    def estimate(self, frame: pd.DataFrame) -> "RateEstimate":
        codes = encode(self.fit.factors, frame)
        variance, explained = self.variance(frame, codes), self.manual.explained[codes]
        weight = self._weight(variance, codes)
        attention = explained * ((1 - weight) / explained.sum(1).clip(min=1e-300))[:, None]
        return RateEstimate(codes, self.member_rates(codes), variance, weight, attention)

    def credibility(self, codes: Codes) -> Floats:
        manual = self.manual
        return np.asarray((manual.explained / (manual.explained + manual.unexplained).clip(min=1e-300))[codes])

    def unseen(self, frame: pd.DataFrame) -> np.ndarray:
        found = [
            (factor.beyond(frame[factor.name]) > 0) | (np.array(factor.exposure)[rows] == 0)
            for factor, rows in zip(
                self.fit.factors, self.manual.factor_rows(encode(self.fit.factors, frame)), strict=True
            )
        ]
        return np.column_stack(found)

    def arrays(self) -> saving.Arrays:
        return super().arrays() | saving.prefixed("manual", self.manual.arrays())

    @classmethod
    def restore(cls, fit: FitSummary, arrays: saving.Arrays) -> Self:
        assert fit.manual
        manual = Manual.restore(fit.factors, saving.under("manual", arrays))
        with seeded(0):
            network = InteractionNetwork(manual, fit.settings, fit.mean_rate, fit.manual.credibility)
        network.load_state_dict({k: torch.tensor(v) for k, v in saving.under("network", arrays).items()})
        return cls(fit, network.eval().requires_grad_(False))
