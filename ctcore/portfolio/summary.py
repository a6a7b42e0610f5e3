"""What is recorded of a portfolio beside its rows."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.money import Money
from ctcore.portfolio.reasons import INTENDED, NO_EXPOSURE


class CountedClaims(BaseModel, frozen=True):
    """What the claims that were counted from a claims file are."""

    perils: dict[str, int] = {}
    nil: int = 0
    recoveries: int = 0
    no_amount: int = 0  # blank, or not a number


class Step(BaseModel, frozen=True):
    reason: str
    rows: int = 0
    exposure: float = 0.0  # years
    claims: float = 0.0
    amount: float = 0.0
    premium: float = 0.0


@dataclass(frozen=True)
class Flow:
    """Where one kind of money went."""

    raw: float
    taken: dict[str, float]  # by reason
    used: float


class Reconciliation(BaseModel, frozen=True):
    """raw = used + the sum of `excluded`"""

    raw: Step
    excluded: list[Step]
    used: Step

    @property
    def faults(self) -> list[Step]:
        return [step for step in self.excluded if not step.reason.startswith(INTENDED)]

    def shares(self, steps: list[Step], *, money: bool = False) -> dict[str, float]:
        """What some faults took, as shares of the rows, policy-years, claims and money that should have been used."""
        names = ["rows", "policy-years", "claims", "claim amounts", "premium"]

        def sizes(of: list[Step]) -> np.ndarray:
            # A row that was never on cover is no loss, unless it holds claims.
            each = [[s.rows * (s.reason != NO_EXPOSURE), s.exposure, s.claims, s.amount, s.premium] for s in of]
            return np.asarray(np.abs(np.reshape(each, (-1, len(names)))).sum(axis=0))

        shares = sizes(steps) / np.maximum(sizes([self.used, *self.faults]), 1e-12)
        return dict(zip(names if money else names[:3], map(float, shares), strict=False))

    def with_money(self, measure: str, flow: Flow) -> "Reconciliation":
        steps = {step.reason: step for step in self.excluded}
        for reason, money in flow.taken.items():
            if reason in steps or abs(money) > 1e-4:
                steps[reason] = steps.get(reason, Step(reason=reason)).model_copy(update={measure: float(money)})
        return Reconciliation(
            raw=self.raw.model_copy(update={measure: float(flow.raw)}),
            excluded=list(steps.values()),
            used=self.used.model_copy(update={measure: float(flow.used)}),
        )


class Summary(BaseModel, frozen=True):
    """Everything about a portfolio except its rows."""

    mapping: Mapping
    reconciliation: Reconciliation
    notes: list[str]
    holdout: str
    holdout_rows: int
    segments: list[str]  # the columns that results are broken down by
    profile: list[dict[str, str | int]]
    claims: CountedClaims | None = None  # from a claims file
    money: Money = Money()
