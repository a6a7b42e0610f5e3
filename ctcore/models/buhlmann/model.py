"""A fitted default model.

log price = log prior + the sum of each factor's effect + lambda x the decoder's reading of the CLS token
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models import saving
from ctcore.models.buhlmann.residuals import STANDARDISED_EFFECTS, token_features
from ctcore.models.fit import FitSummary, FittedModel, ManualFit, members_mean, spread
from ctcore.models.inputs import prior_rates
from ctcore.models.manual.factors import Codes, ReadColumns, encode
from ctcore.models.manual.manual import Manual, interval

if TYPE_CHECKING:
    from ctcore.models.buhlmann.network import InteractionNetwork

MOST_BEYOND = 1.0  # variance added for a number outside the learning range


@dataclass(frozen=True)
class RateEstimate:
    """Some policies' rates, with how sure each is and what it rests on."""

    codes: Codes
    members: Floats  # (policies, members) rates, at the mean prior rate
    variance: Floats  # of the log price
    weight: Floats  # P
    attention: Floats  # (policies, factors)


@dataclass(frozen=True)
class BuhlmannModel(FittedModel):
    """A manual rate, times the interactions of a network as far as they are credible.

    Unless `uses_network`, nothing but `network` and `n_parameters` loads torch.
    """

    fit: FitSummary
    manual: Manual
    network_arrays: saving.Arrays

    @cached_property
    def network(self) -> "InteractionNetwork":
        """The network, built on first use. One that was never trained still gives in-context learning its tokens."""
        from ctcore.models.buhlmann.network import InteractionNetwork
        from ctcore.models.buhlmann.training import Members

        weights, settings = dict(self.network_arrays), self.fit.settings
        standardised = weights.pop(STANDARDISED_EFFECTS, None)
        if standardised is not None:
            weights |= Members(token_features(self.manual, standardised), settings, range(settings.members)).arrays()
        return InteractionNetwork.restore(
            self.manual, settings, self.fit.mean_rate, self.manual_fit.credibility, weights
        )

    @property
    def uses_network(self) -> bool:
        """Whether the network has any part in the price."""
        return bool(self.manual_fit.credibility)

    def without_network(self) -> Self:
        """Return the model that prices by the manual alone. Its variances, P and attention are the same."""
        manual_fit = self.manual_fit.model_copy(update={"credibility": 0.0})
        return replace(self, fit=self.fit.model_copy(update={"manual": manual_fit}))

    def with_balance(self, balance: float) -> Self:
        """Return the model with this multiplier on every price."""
        return replace(self, fit=self.fit.model_copy(update={"balance": float(balance)}))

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
        rates = self.manual_rates(codes)
        if self.uses_network:
            return self.network.rates(codes, rates)
        return np.repeat(rates[:, None], self.fit.settings.members, axis=1)

    def rates(self, codes: Codes) -> Floats:
        """Return the members' mean rate, at the mean prior rate. Without a network it skips the members."""
        rates = self.manual_rates(codes)
        return self.network.rates(codes, rates, as_mean=True)[:, 0] if self.uses_network else rates

    def price_of(self, codes: Codes) -> Floats:
        return self.rates(codes)

    def predict(self, frame: pd.DataFrame) -> Floats:
        return self.rates(self.encode(frame)) * self.prior_relativity(frame)

    def encode(self, frame: pd.DataFrame, columns: ReadColumns | None = None) -> Codes:
        return encode(self.fit.factors, frame, "F", columns)

    def manual_rates(self, codes: Codes) -> Floats:
        """Return the rates without the network, at the mean prior rate."""
        return np.asarray(self.base * np.exp(self.manual.log_relativity(codes)))

    def variance(self, frame: pd.DataFrame, codes: Codes) -> Floats:
        """Return the variance of each policy's log price."""
        return self.manual.variance(codes) + self.variance_beyond(frame)

    def variance_beyond(self, frame: pd.DataFrame) -> Floats:
        """Return the variance added outside the learning range, where the price stops moving but the truth may not."""
        variance = np.zeros(len(frame))
        for t, factor in enumerate(self.fit.factors):
            if factor.span and (distance := factor.beyond(frame[factor.name])).any():
                bands = slice(self.manual.spans[t].start, self.manual.spans[t].start + len(factor.points))
                slope = np.average(
                    (self.manual.explained + self.manual.unexplained)[bands], weights=factor.exposure[:-2]
                )
                variance += (slope * (distance + distance**2)).clip(max=MOST_BEYOND)
        return variance

    def credibility_weights(self, frame: pd.DataFrame) -> Floats:
        codes = self.encode(frame)
        return self._weight(self.variance(frame, codes), codes)

    def member_credibility_weights(self, frame: pd.DataFrame) -> Floats:
        """Return P for each member. They share one manual, so they share P."""
        return np.repeat(self.credibility_weights(frame)[:, None], self.fit.settings.members, axis=1)

    def _weight(self, variance: Floats, codes: Codes) -> Floats:
        weight: Floats = (variance / self.manual_fit.between).clip(max=1)
        # Only a policy of unseen values can have nothing explained, and its variance is large.
        suspects = np.flatnonzero(self.manual.explained[codes[:, 0]] == 0)
        weight[suspects[self.manual.explained[codes[suspects]].sum(1) == 0]] = 1
        return weight

    def _explanation(self, frame: pd.DataFrame) -> tuple[dict[str, Floats], Floats]:
        estimate, prior_relativity = self.estimate(frame), self.prior_relativity(frame)
        manual = self.manual_rates(estimate.codes)
        price = (members_mean(estimate.members) if self.uses_network else manual) * prior_relativity
        lower, upper = interval(price, estimate.variance)
        columns = {
            "prior": prior_relativity * self.prior,
            "individual": price,
            "prior_weight": estimate.weight,
            "spread": spread(estimate.members),
            "manual": manual * prior_relativity,
            "lower": lower,
            "upper": upper,
        }
        return columns, estimate.attention

    def estimate(self, frame: pd.DataFrame) -> "RateEstimate":
        """Return the members' rates, with their variance, P and attention."""
        codes = self.encode(frame)
        variance, explained = self.variance(frame, codes), self.manual.explained.take(codes.T).T
        weight = self._weight(variance, codes)
        attention = explained * ((1 - weight) / sum(explained.T, np.zeros(len(codes))).clip(min=1e-300))[:, None]
        return RateEstimate(codes, self.member_rates(codes), variance, weight, attention)

    def credibility(self, codes: Codes) -> Floats:
        manual = self.manual
        return np.asarray((manual.explained / (manual.explained + manual.unexplained).clip(min=1e-300))[codes])

    def unseen_mask(self, frame: pd.DataFrame) -> np.ndarray:
        has_no_exposure = np.concatenate([factor.exposure for factor in self.fit.factors]) == 0
        by_factor = has_no_exposure.take(self.encode(frame).T)
        for flags, factor in zip(by_factor, self.fit.factors, strict=True):
            if factor.span:
                flags |= factor.beyond(frame[factor.name]) > 0
        return np.asarray(by_factor.T)

    def arrays(self) -> saving.Arrays:
        return saving.prefixed("network", self.network_arrays) | saving.prefixed("manual", self.manual.arrays())

    @classmethod
    def restore(cls, fit: FitSummary, arrays: saving.Arrays) -> Self:
        """Rebuild a model from the arrays of its file."""
        return cls(fit, Manual.restore(fit.factors, saving.under("manual", arrays)), saving.under("network", arrays))
