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


LOG, LOGIT = Link("log", np.log, np.exp), Link("logit", special.logit, special.expit)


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

    def interval_within(self, totals: Any, dispersion: float) -> tuple[Any, Any]:
        """Return the `interval` of each segment's `claims`, given its sums and the book's dispersion."""
        return self.interval(totals["claims"], self.dispersion_within(totals, dispersion))

    def p_within(self, totals: Any, dispersion: float) -> Floats:
        """Return the `two_sided_p` of each segment's `claims` against its `expected`."""
        within = np.asarray(self.dispersion_within(totals, dispersion))
        return self.two_sided_p(totals["claims"].to_numpy(), totals["expected"].to_numpy(), within)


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


class Binomial(Family):
    """The family of an outcome that is yes or no. Exposure counts the trials, and a rate is a chance.

    Its dispersion is how much more a policy's trials scatter together than they would apart.
    """

    name, power = "Binomial", 1.0

    @property
    def glum_name(self) -> str:
        return "binomial"

    @property
    def lightgbm_objective(self) -> str:
        return "cross_entropy"

    def loss(self, log_rate: Any, rate: Any, claims: Any, exposure: Any) -> Any:
        return -claims * log_rate - (exposure - claims) * np.log1p(-np.minimum(rate, 1 - 1e-12))

    def saturated(self, claims: Floats, exposure: Floats) -> Floats:
        share = claims / exposure
        return np.asarray(special.xlogy(claims, share) + special.xlogy(exposure - claims, 1 - share))

    def dispersion(self, claims: Floats, expected: Floats, policy: Policies) -> float:
        residual = claims - expected * claims.sum() / expected.sum()
        by_policy = np.bincount(policy, residual)
        return max(1.0, float(by_policy @ by_policy / max(float(residual @ residual), 1e-300)))

    def dispersion_within(self, totals: Any, dispersion: float) -> Any:
        """Return the variance of each segment's count over its mean, which falls as its chance nears 1."""
        return dispersion * np.maximum(1 - totals["price"] / totals["exposure"], 1e-6)

    def claim_size(self, dispersion: float) -> float:
        return 1.0

    def interval_within(self, totals: Any, dispersion: float) -> tuple[Any, Any]:
        """Return Wilson's interval, which stays between none and all of the trials."""
        count, trials, width = totals["claims"], totals["exposure"], Z95**2 * dispersion
        half = np.sqrt(width * (count * (1 - count / trials) + width / 4))
        low, high = ((count + width / 2 + side * half) / (1 + width / trials) for side in (-1, 1))
        return np.maximum(low, 0), np.minimum(high, trials)

    def p_within(self, totals: Any, dispersion: float) -> Floats:
        count, trials = (totals[name].to_numpy(float) / dispersion for name in ("claims", "exposure"))
        chance = (totals["expected"] / totals["exposure"]).to_numpy(float).clip(0, 1)
        at_least = np.where(count > 0, special.betainc(count.clip(min=1e-12), trials - count + 1, chance), 1.0)
        at_most = np.where(count < trials, special.betaincc(count + 1, (trials - count).clip(min=1e-12), chance), 1.0)
        return np.asarray(np.minimum(1.0, 2 * np.minimum(at_least, at_most)))


POISSON, GAMMA, TWEEDIE, BINOMIAL = Poisson(), Gamma(), Tweedie(), Binomial()
