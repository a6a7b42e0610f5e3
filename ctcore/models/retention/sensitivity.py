"""Sensitivity to price as a credibility estimate: the fall in the log odds of renewing for each unit of log price."""

import math
from typing import Literal

from pydantic import BaseModel
from scipy import special

from ctcore.families import Z95
from ctcore.models.retention.price_changes import PriceVariation

DEFAULT_PRIOR = 3.0  # a 5% rise takes retention of 85% to 83%
LEAST_DEFAULT_SD = 1.0
CURVATURE = 1.5  # over a move of 5%, the sensitivity may differ by about 7% from that at the prices seen
ENOUGH = 0.8  # the Z at which prices varied enough

Verdict = Literal["enough", "too little", "formula", "wrong sign", "fixed"]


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
        Its 95% range.
    sd : float
        Its standard deviation, before zero is made a floor.
    credibility : float
        Z.
    observed, standard_error : float or None
        What the offers alone say. None where prices followed a formula.
    prior : SensitivityPrior
        Its `mean` and `sd`, and `is_judgement` if a person set the mean.
    variation : PriceVariation
        How far prices varied apart from the factors.
    verdict : {"enough", "too little", "formula", "wrong sign", "fixed"}
        Whether they varied enough to learn from. With the last three, Z is nil.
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

    @property
    def varied_enough(self) -> bool:
        """Whether the estimate rests mainly on the offers, with a Z of at least 0.8."""
        return self.verdict == "enough"

    @property
    def sentence(self) -> str:
        """Whether prices varied enough to learn from, and what the answer therefore rests on, in plain words."""
        source = "a person's judgement" if self.prior.is_judgement else "the default"
        prior = f"the prior of {self.prior.mean:g}, which is {source}"
        spread = f"Changes differed by about {self.variation.residual_spread:.1%} either way between like customers"
        weights = f"so the offers have {self.credibility:.0%} of the weight. The rest is on {prior}."
        weights += " This assumes that the factors hold all that prices were set from."
        findings: dict[Verdict, str] = {
            "enough": f"Prices varied enough, apart from the factors, to learn from. {spread}, {weights}",
            "too little": "Prices varied too little, apart from the factors, for this many offers to settle the "
            f"sensitivity. {spread}, {weights}",
            "formula": "Prices followed a formula of the factors, as nearly as these offers can tell, so they "
            f"cannot show how customers respond to price. The answer is {prior}.",
            "wrong sign": "Among like customers, those who were offered higher prices accepted more often, so prices "
            f"probably followed something that the factors lack. The offers get no weight, and the answer is {prior}.",
            "fixed": f"The prior was given no doubt, so the offers get no weight. The answer is {prior}.",
        }
        figures = f"The sensitivity is {self.estimate:.2f} (95% range {self.lower:.2f} to {self.upper:.2f})."
        return f"{findings[self.verdict]} {figures}"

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
    if observed is None or standard_error is None:
        verdict = "formula" if variation.follows_formula else "too little"
    elif not prior.sd:
        verdict = "fixed"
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
