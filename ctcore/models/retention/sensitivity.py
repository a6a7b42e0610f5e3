"""Sensitivity to price as a credibility estimate: the fall in the log odds of renewing for each unit of log price."""

import math
from typing import Literal

from pydantic import BaseModel
from scipy import special

from ctcore.families import Z95
from ctcore.models.retention.price_changes import PriceVariation

DEFAULT_PRIOR = 3.0  # a 5% rise takes retention of 85% to 83%
MOST_SENSITIVE = 50  # a 5% rise would then cut the odds to under a tenth
LEAST_DEFAULT_SD = 1.0
CURVATURE = 1.5  # over a move of 5%, the sensitivity may differ by about 7% from that at the prices seen
ENOUGH = 0.8  # the Z at which prices varied enough

# Unless a person vouches for the price differences, a loyalty that no factor records may have set a tenth of their
# variance. It is taken to move the log odds as much as the factors do together, and by no less than this.
UNRECORDED_SHARE, LEAST_UNRECORDED = 0.1, 0.5

# What a person records of the differences in price between like customers.
PriceDifferences = Literal["unknown", "randomised", "factors-complete"]
_VOUCHED: dict[PriceDifferences, str] = {
    "unknown": "The offers cannot show whether prices also followed something that the factors lack, such as "
    "loyalty, and nobody has recorded that they did not. So the range is widened.",
    "randomised": "It rests on a person's word that the differences in price were a randomised test.",
    "factors-complete": "It rests on a person's word that the factors hold all that prices were set from.",
}

Verdict = Literal["enough", "unconfirmed", "too little", "formula", "wrong sign", "fixed"]


class SensitivityPrior(BaseModel, frozen=True):
    """What is believed of the sensitivity before any offer is seen."""

    mean: float
    sd: float
    is_judgement: bool  # a person set its mean

    @classmethod
    def of(cls, mean: float | None, sd: float | None) -> "SensitivityPrior":
        """Return the prior that a person set, with defaults for what they did not."""
        centre = DEFAULT_PRIOR if mean is None else mean
        return cls(mean=centre, sd=max(centre, LEAST_DEFAULT_SD) if sd is None else sd, is_judgement=mean is not None)


class Sensitivity(BaseModel, frozen=True):
    """The sensitivity to price, with all that it rests on.

    Attributes
    ----------
    estimate : float
        Z x `observed` + (1 - Z) x the prior's mean, and never below zero.
    lower, upper : float
        Its 95% range, with any `widening`.
    sd : float
        Its standard deviation, before zero is made a floor, and without the `widening`.
    credibility : float
        Z.
    observed, standard_error : float or None
        What the offers alone say. None where prices followed a formula.
    prior : SensitivityPrior
        Its `mean` and `sd`, and `is_judgement` if a person set the mean.
    variation : PriceVariation
        How far prices varied apart from the factors.
    verdict : {"enough", "unconfirmed", "too little", "formula", "wrong sign", "fixed"}
        Whether they varied enough to learn from. "unconfirmed" is enough, but with `price_differences` unknown. With
        the last three, Z is nil.
    price_differences : {"unknown", "randomised", "factors-complete"}
        What a person recorded of the differences in price between like customers.
    widening : float
        What the range gained at each end because that is unknown.
    """

    estimate: float
    lower: float
    upper: float
    sd: float
    credibility: float
    observed: float | None
    standard_error: float | None
    prior: SensitivityPrior
    variation: PriceVariation
    verdict: Verdict
    price_differences: PriceDifferences = "unknown"
    widening: float = 0.0

    @property
    def varied_enough(self) -> bool:
        """Whether the estimate rests mainly on the offers, with a Z of at least 0.8, and a person vouches for them."""
        return self.verdict == "enough"

    @property
    def sentence(self) -> str:
        """Whether prices varied enough to learn from, and what the answer therefore rests on, in plain words."""
        source = "a person's judgement" if self.prior.is_judgement else "the default"
        prior = f"the prior of {self.prior.mean:g}, which is {source}"
        spread = f"Changes differed by about {self.variation.residual_spread:.1%} either way between like customers"
        weights = f"so the offers have {self.credibility:.0%} of the weight."
        if round(self.credibility, 2) < 1:
            weights += f" The rest is on {prior}."
        if self.credibility:
            weights += f" {_VOUCHED[self.price_differences]}"
        findings: dict[Verdict, str] = {
            "enough": f"Prices varied enough, apart from the factors, to learn from. {spread}, {weights}",
            "unconfirmed": f"Prices varied enough to learn from, but the answer may be biased. {spread}, {weights}",
            "too little": "Prices varied too little, apart from the factors, for this many offers to settle the "
            f"sensitivity. {spread}, {weights}",
            "formula": "Prices followed a formula of the factors, as nearly as these offers can tell, so they "
            f"cannot show how customers respond to price. The answer is {prior}.",
            "wrong sign": "Among like customers, those who were offered higher prices accepted more often, so prices "
            f"probably followed something that the factors lack. The offers get no weight, and the answer is {prior}.",
            "fixed": f"The sensitivity was fixed, so the offers get no weight. It is {source}.",
        }
        spans = f" (95% range {self.lower:.2f} to {self.upper:.2f})" if self.sd else ""
        return f"{findings[self.verdict]} The sensitivity is {self.estimate:.2f}{spans}."

    def range_over(self, shift: float) -> tuple[float, float]:
        """Return the 95% range of the average sensitivity over a move of `shift` in log price.

        It widens with the move, since the log odds need not fall in a straight line. A fixed sensitivity has no range.
        """
        reach = Z95 * CURVATURE * abs(shift) * self.estimate if self.sd else 0.0
        below, above = (math.hypot(end - self.estimate, reach) for end in (self.lower, self.upper))
        return max(self.estimate - below, 0.0), self.estimate + above

    def __str__(self) -> str:
        return self.sentence


def credibility_of(prior: SensitivityPrior, standard_error: float) -> float:
    """Return Z, the weight on an observed sensitivity."""
    return prior.sd**2 / (prior.sd**2 + standard_error**2)


def blended(
    prior: SensitivityPrior, variation: PriceVariation, observed: float | None, standard_error: float | None
) -> Sensitivity:
    """Return the credibility estimate. `observed` is None if the offers show nothing."""
    verdict: Verdict
    credibility, mean = 0.0, prior.mean
    if not prior.sd:
        verdict = "fixed"
    elif observed is None or standard_error is None:
        verdict = "formula" if variation.follows_formula else "too little"
    elif observed < -Z95 * standard_error:
        verdict = "wrong sign"
    else:
        credibility = credibility_of(prior, standard_error)
        mean += credibility * (observed - prior.mean)
        verdict = "enough" if credibility >= ENOUGH else "too little"

    sd = prior.sd * (1 - credibility) ** 0.5
    # With values below zero ruled out, the top 2.5% of what remains starts higher.
    upper = mean - sd * special.ndtri(0.025 * special.ndtr(mean / sd)) if sd else mean
    return Sensitivity(
        estimate=max(mean, 0.0),
        lower=max(mean - Z95 * sd, 0.0),
        upper=upper,
        sd=sd,
        credibility=credibility,
        observed=observed,
        standard_error=standard_error,
        prior=prior,
        variation=variation,
        verdict=verdict,
    )


def allowing_for_bias(sensitivity: Sensitivity, differences: PriceDifferences, factors_spread: float) -> Sensitivity:
    """Return the sensitivity with what a person recorded or, failing that, with room for what the factors may lack.

    No test on the offers can find that bias. Its size is the covariance of the unrecorded log odds with the residual
    price changes, over their variance. `factors_spread` is the standard deviation of the tables' log odds.
    """
    if differences != "unknown" or not sensitivity.credibility:
        return sensitivity.model_copy(update={"price_differences": differences})
    bias = UNRECORDED_SHARE**0.5 * max(factors_spread, LEAST_UNRECORDED) / sensitivity.variation.residual_spread
    widening = sensitivity.credibility * bias
    return sensitivity.model_copy(
        update={
            "lower": max(sensitivity.lower - widening, 0.0),
            "upper": sensitivity.upper + widening,
            "widening": widening,
            "verdict": "unconfirmed" if sensitivity.verdict == "enough" else sensitivity.verdict,
        }
    )
