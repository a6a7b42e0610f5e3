"""The rule by which a risk's own history moves the price that its factors give.

    multiplier = (kappa x prior + balance x actual) / (kappa + expected)

`actual` and `expected` are sums over the risk's earlier periods, each weighted by decay ^ age. The prior is 1. A cost
model applies the rule twice: to claim counts, and then to cost, with the first multiplier as its prior.
"""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import special

from ctcore.arrays import Floats

HistoryMeasure = Literal["claims", "cost"]
_TINY = 1e-300


def inputs_of(measure: HistoryMeasure) -> tuple[str, str]:
    """Name the columns of a risk's weighted past outcome, and of what was expected of it."""
    return f"history_{measure}", f"history_expected_{measure}"


ALL_INPUTS = [name for measure in get_args(HistoryMeasure) for name in inputs_of(measure)]


@dataclass(frozen=True)
class RiskEstimate:
    """What their histories say of some risks, as multiples of their factors' prices."""

    multiplier: Floats
    variance: Floats
    credibility: Floats  # Z

    @classmethod
    def without_history(cls, count: int) -> "RiskEstimate":
        return cls(np.ones(count), np.zeros(count), np.zeros(count))

    @property
    def own_experience(self) -> Floats:
        """The multiple that a risk's history alone would give, or NaN if it has none."""
        credibility = np.where(self.credibility > 0, self.credibility, np.nan)
        return np.asarray(((self.multiplier - 1) / credibility + 1).clip(min=0))

    def interval(self, price: Any, lower: Any, upper: Any) -> tuple[Floats, Floats]:
        """Return the 95% interval of each risk's true rate, given its factors' price and that price's interval.

        The multiplier has a gamma distribution, and is independent of the error in the factors' price.
        """
        is_doubted = self.variance > 0
        shape = self.multiplier**2 / np.where(is_doubted, self.variance, 1.0)
        ends = []
        for side, share, end in ((-1, 0.025, lower), (1, 0.975, upper)):
            of_risk = np.log((special.gammaincinv(shape, share) / shape).clip(min=_TINY)) * is_doubted
            of_factors = np.log(np.maximum(end, _TINY) / np.maximum(price, _TINY))
            ends.append(np.asarray(price * self.multiplier * np.exp(side * np.hypot(of_risk, of_factors))))
        return ends[0], ends[1]


class HistoryStage(BaseModel, frozen=True):
    """How far a risk's past claims, or their past cost, count."""

    measure: HistoryMeasure
    kappa: float  # the expected outcome at which a history counts by half
    decay: float = 1.0  # the weight of a period that began one year earlier
    balance: float = 1.0  # brings the risks with a history to the total that their factors give
    spread: float = 1.0  # over kappa, the variance between risks that this stage can show
    drift: float = 0.0  # the relative variance of a risk's true rate that no history can show
    reported: list[float] = []  # the share that is known at each of `reporting.AGES`, if dates show it
    # The whole book's A/E by year, which is in what is expected of that year: a bad winter is no one risk's doing.
    levels: dict[int, float] = {}

    @property
    def inputs(self) -> tuple[str, str]:
        return inputs_of(self.measure)

    def after(self, prior: RiskEstimate, actual: Floats, expected: Floats) -> RiskEstimate:
        """Update some risks' estimates with their weighted histories."""
        volume = self.kappa + expected
        multiplier, left = (self.kappa * prior.multiplier + self.balance * actual) / volume, self.kappa / volume
        # Amounts say nothing more of the number of claims, so an earlier stage's relative doubt stays whole.
        carried = prior.variance * (multiplier / prior.multiplier) ** 2
        variance = carried + self.spread * multiplier / volume + self.drift * multiplier**2
        return RiskEstimate(multiplier, variance, 1 - left * (1 - prior.credibility))


class HistoryRule(BaseModel, frozen=True):
    """The stages by which history moves a price. It has none if risks were not shown to differ."""

    risk: str  # the column that names a risk
    stages: list[HistoryStage] = []
    typical: dict[HistoryMeasure, float] = {}  # what is expected of the median risk in a year

    @property
    def inputs(self) -> list[str]:
        """The numbers that a quote needs. A new risk's are missing, or nil."""
        return [name for stage in self.stages for name in stage.inputs]

    def estimate(self, inputs: pd.DataFrame, of: str = "cost") -> RiskEstimate:
        """Return what history does to the "cost", "frequency" or "severity" of risks with these inputs."""
        estimate = frequency = RiskEstimate.without_history(len(inputs))
        for stage in self.stages:
            actual, expected = (np.nan_to_num(inputs[name].to_numpy(float)) for name in stage.inputs)
            if stage.measure == "claims":
                estimate = frequency = stage.after(estimate, actual, expected)
            elif of == "severity":
                given = RiskEstimate(frequency.multiplier, *np.zeros((2, len(inputs))))
                cost = stage.after(given, actual, expected)
                return RiskEstimate(
                    cost.multiplier / given.multiplier, cost.variance / given.multiplier**2, cost.credibility
                )
            elif of == "cost":
                estimate = stage.after(estimate, actual, expected)
        return RiskEstimate.without_history(len(inputs)) if of == "severity" else estimate

    def multiplier(self, inputs: pd.DataFrame, of: str = "cost") -> Floats:
        return self.estimate(inputs, of).multiplier

    def as_new(self, policies: pd.DataFrame) -> pd.DataFrame:
        """Return some policies with the inputs of risks that have no history."""
        return policies.assign(**dict.fromkeys(self.inputs, np.nan))

    def no_claims_scale(self, most_years: int = 10, most_claims: int = 4) -> pd.DataFrame:
        """Return the `multiplier` of the median risk, by its `years` of history and its `claims` in them.

        The claims are of average size, and spread evenly over the years. The table is empty if history does not count,
        or if the median risk expects over a claim a year.
        """
        if not self.stages or not 0 < self.typical.get("claims", 0) <= 1:
            return pd.DataFrame(columns=["years", "claims", "multiplier"])
        scale = pd.DataFrame(
            [(years, claims) for years in range(1, most_years + 1) for claims in range(most_claims + 1)],
            columns=["years", "claims"],
        )
        inputs: dict[str, Any] = {}
        for stage in self.stages:
            weighted_years = np.cumsum(stage.decay ** np.arange(1, most_years + 1))[scale["years"] - 1]
            expected = self.typical[stage.measure] * weighted_years
            actual = expected * scale["claims"] / (self.typical["claims"] * scale["years"])
            inputs |= dict(zip(stage.inputs, (actual, expected), strict=True))
        return scale.assign(multiplier=self.multiplier(pd.DataFrame(inputs)))
