"""How claims scatter about their expected value. Every loss, interval and test comes from here."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ctcore.arrays import Floats

Z95 = 1.959964
Policies = NDArray[np.intp]  # a number from 0 for each row's policy


@dataclass(frozen=True)
class Link:
    """The scale on which a model's effects add up."""

    name: str  # as glum has it
    of_rate: Callable[[Any], Any]
    inverse: Callable[[Any], Any]


LOG = Link("log", np.log, np.exp)


class Family(ABC):
    """The distribution of an outcome about its mean, with its loss, intervals and tests.

    `claims` are totals, counted or in money. A rate is claims over exposure.

    The intervals treat a total as a Poisson count of lumps the size of the dispersion. That needs a tail that is not
    too heavy, so amounts are capped first.
    """

    name: str
    power: float  # Tweedie's: the variance of a rate grows with this power of its mean

    @property
    def glum_name(self) -> str:
        return {1.0: "poisson", 2.0: "gamma"}.get(self.power, f"tweedie({self.power})")

    @property
    def lightgbm_objective(self) -> str:
        return {1.0: "poisson", 2.0: "gamma"}.get(self.power, "tweedie")

    @abstractmethod
    def loss(self, log_rate: Any, rate: Any, claims: Any, exposure: Any) -> Any:
        """Return each row's half deviance, less `saturated`, by arithmetic that serves arrays and tensors alike."""

    @abstractmethod
    def saturated(self, claims: Floats, exposure: Floats) -> Floats:
        """Return the part of each row's half deviance that no model changes."""

    def deviance(self, claims: Floats, exposure: Floats, rate: Floats) -> Floats:
        """Return 100 x the deviance of each row. Its mean is the figure quoted everywhere."""
        log_rate = np.log(np.maximum(rate, np.finfo(float).tiny))
        return np.asarray(200 * (self.loss(log_rate, rate, claims, exposure) + self.saturated(claims, exposure)))

    def dispersion(self, claims: Floats, expected: Floats, policy: Policies) -> float:
        """Estimate the variance over the mean of policies' claims, at least 1.

        A ratio of sums, because Pearson's mean of ratios is ruled by a few claims on very short exposures.
        """
        if not claims.any():
            return 1.0
        residual = np.bincount(policy, claims - expected * claims.sum() / expected.sum())
        return max(1.0, float(residual @ residual / claims.sum()))

    def dispersion_within(self, totals: Any, dispersion: float) -> Any:
        """Estimate each segment's dispersion from its `claims`, and its rows' squared residuals summed as `scatter`.

        A segment's claims may be larger than the book's, and a few large ones must not look like much evidence. So it
        gets its own dispersion wherever that is the greater.
        """
        return np.maximum(dispersion, totals["scatter"] / np.maximum(totals["claims"], dispersion))

    def claim_size(self, dispersion: float) -> float:
        """Return how much of a total carries the evidence of one claim."""
        return dispersion

    def interval(self, claims: Any, dispersion: Any) -> tuple[Any, Any]:
        """Return the 95% score interval for the mean of a total."""
        centre = claims + Z95**2 * dispersion / 2
        half = Z95 * np.sqrt(dispersion * (claims + Z95**2 * dispersion / 4))
        return np.maximum(centre - half, 0), centre + half

    def two_sided_p(self, claims: Floats, expected: Floats, dispersion: Any) -> Floats:
        """Return the p-value of a total against its expected value: twice the smaller tail."""
        actual, mean = claims / dispersion, expected / dispersion
        upper = np.where(actual > 0, special.gammainc(np.maximum(actual, 1e-12), mean), 1.0)
        p: Floats = np.minimum(1.0, 2 * np.minimum(upper, special.gammaincc(actual + 1, mean)))
        return p


class Poisson(Family):
    name, power = "Poisson", 1.0

    def loss(self, log_rate: Any, rate: Any, claims: Any, exposure: Any) -> Any:
        return exposure * rate - claims * log_rate

    def saturated(self, claims: Floats, exposure: Floats) -> Floats:
        return np.asarray(claims * (np.log(np.where(claims > 0, claims / exposure, 1)) - 1))

    def dispersion_within(self, totals: Any, dispersion: float) -> Any:
        return dispersion

    def claim_size(self, dispersion: float) -> float:
        return 1.0


class Gamma(Family):
    """The family of severity. It is fitted by its mean and variance alone, so a nil claim is as good as any other."""

    name, power = "Gamma", 2.0

    def loss(self, log_rate: Any, rate: Any, claims: Any, exposure: Any) -> Any:
        return claims / rate + exposure * log_rate

    def saturated(self, claims: Floats, exposure: Floats) -> Floats:
        """A nil claim's deviance would be infinite for every model, so it is measured from the mean claim's."""
        mean = max(claims.sum() / exposure.sum(), 1e-300)
        return np.asarray(
            -exposure * np.where(claims > 0, 1 + np.log(claims.clip(min=1e-300) / exposure), np.log(mean))
        )


class Tweedie(Family):
    """The family of cost. Its power only scores models, and trains the GBM."""

    name, power = "Tweedie", 1.5

    def loss(self, log_rate: Any, rate: Any, claims: Any, exposure: Any) -> Any:
        return 2 * (exposure * rate + claims) / rate**0.5

    def saturated(self, claims: Floats, exposure: Floats) -> Floats:
        return np.asarray(-4 * np.sqrt(claims * exposure))


POISSON, GAMMA, TWEEDIE = Poisson(), Gamma(), Tweedie()
