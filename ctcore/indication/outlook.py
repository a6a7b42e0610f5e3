"""What the model of time projects, as it is stored with a basis."""

import math
from datetime import date
from typing import Literal

from pydantic import BaseModel

# The causes of a range. A person can settle each but "scatter", which is how good or bad the periods happened to be.
Cause = Literal[
    "development",
    "frequency_trend",
    "severity_trend",
    "cost_trend",
    "shifts",
    "events",
    "large_losses",
    "rate_level",
    "scatter",
]


class Estimate(BaseModel, frozen=True):
    """A figure with its 95% range."""

    value: float
    low: float
    high: float
    is_set: bool = False
    is_assumed: bool = False  # the data says next to nothing of it, so it is the prior's


class ShiftOrEvent(BaseModel, frozen=True):
    """A lasting shift or an event that is more likely than not."""

    kind: Literal["shift", "event"]
    measure: Literal["frequency", "severity", "cost"]
    first: date
    last: date
    change: float


class PerilOutlook(BaseModel, frozen=True):
    """One peril's cost in the rate period, and the estimates behind it."""

    cost: Estimate  # of the latest year's policies, renewed at the new rates
    frequency_trend: Estimate  # a year
    severity_trend: Estimate
    cost_trend: Estimate | None = None  # the two together, if that was set or the book has no counts to part them by
    measured_trends: list[Estimate]  # those of frequency, severity and cost in the data, whatever was set
    tail: Estimate  # a factor, beyond the oldest age
    event_loading: Estimate
    findings: list[ShiftOrEvent]


class BackTest(BaseModel, frozen=True):
    """The capped cost of the latest twelve months' losses, for one peril or for all."""

    peril: int | None
    forecast: Estimate  # a year earlier, on the business that was then written. Its range allows for chance.
    now: Estimate


class Outlook(BaseModel, frozen=True):
    """The cost, premium and loss ratio of the rate period, and the causes of their uncertainty."""

    cost: Estimate
    premium: Estimate | None  # of the same policies, at today's rates
    measured_premium: Estimate | None  # the same as the data shows it, whatever was set
    loss_ratio: Estimate | None
    perils: list[PerilOutlook]
    reach: float  # half the width of the answer's range, in logarithms
    reach_without: dict[Cause, float]  # what would be left of it, were each cause set
    r_hat: float  # the worst among the samplers; 1 is full agreement between chains
    changed_development: list[int] = []  # the perils whose claims have lately developed otherwise, unless it was set
    contradicted_development: dict[int, Estimate] = {}  # by year of loss: the data's factor, if a set one is outside it
    back_test: list[BackTest] = []
    back_test_has_leakage: bool = False  # it had today's amounts, for want of dated movements

    def reach_of(self, cause: Cause) -> float:
        """Return the reach that one cause would give alone."""
        return math.sqrt(max(self.reach**2 - self.reach_without[cause] ** 2, 0))
