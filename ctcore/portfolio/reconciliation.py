"""Accounts for every row, year of exposure, claim and penny between the raw files and the portfolio."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.portfolio.parsing import Parser

Mask = NDArray[np.bool_]

UNEARNED, IMMATURE = "After the valuation date", "Immature months"
REVERSAL, REVERSED = "Reversal, netted against the cover it cancels", "Cover reversed in full"
ADJUSTED = "Replaced by a mid-term adjustment"
DUPLICATE, OVERLAP, NO_EXPOSURE = "Duplicate row", "Overlapping cover", "Zero or negative exposure"
UNEARNED_CLAIM, IMMATURE_CLAIM = "Claim after the valuation date", "Claim in immature months"
OTHER_PERIL, SAME_CLAIM, NIL, RECOVERY = (
    "Claim for another peril",
    "Further row of the same claim",
    "Nil claim",
    "Recovery",
)
EARLIER_TOTAL, COPIED_AMOUNT = "Earlier total of the same claim", "Amount on a copy of a claim's row"
OFF_COVER = "Premium for time outside the exposure"
TAX = "Premium tax"
# What leaves for these reasons was never meant to be counted. Every other reason is a fault in the files.
_INTENDED = (
    *(UNEARNED, IMMATURE, REVERSAL, REVERSED, ADJUSTED),
    *(UNEARNED_CLAIM, IMMATURE_CLAIM, OTHER_PERIL, SAME_CLAIM, NIL, RECOVERY),
    *(EARLIER_TOTAL, OFF_COVER, TAX),
)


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


@dataclass(frozen=True)
class Taken:
    """Rows, or parts of their cover, that left for one reason."""

    reason: str
    rows: np.ndarray
    years: np.ndarray
    share: np.ndarray | float  # of what each row had
    whole: bool


@dataclass(frozen=True)
class Netted:
    """The exposure of some rows before and after the reversals in each group were netted."""

    rows: np.ndarray
    group: np.ndarray
    before: np.ndarray
    after: np.ndarray
    heirs: np.ndarray  # the row that takes a spent row's claims, or -1


class Reconciliation(BaseModel, frozen=True):
    """raw = used + the sum of `excluded`"""

    raw: Step
    excluded: list[Step]
    used: Step

    @property
    def faults(self) -> list[Step]:
        return [step for step in self.excluded if not step.reason.startswith(_INTENDED)]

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


class Ledger:
    """The policy rows still in use. A row leaves for the first reason that applies to it."""

    def __init__(self, policies: Parser, exposure: "pd.Series", claims: "pd.Series") -> None:
        self.policies = policies
        self.exposure = exposure.fillna(0).to_numpy(float, copy=True)
        self.claims = claims.fillna(0).to_numpy(float, copy=True)
        self.used = np.ones(len(exposure), dtype=bool)
        self.raw = self._total("In the files", self.used)
        self.steps: list[Step] = []
        self.history: list[Taken | Netted] = []  # for the money to follow
        self._rows: list[pd.DataFrame] = []
        self._left: dict[str, Mask] = {}

    def exclude(self, reason: str, rows: "Mask | pd.Series") -> None:
        rows = np.asarray(rows, dtype=bool) & self.used
        if rows.any():
            self.steps.append(self._total(reason, rows))
            self.history.append(Taken(reason, np.flatnonzero(rows), self.exposure[rows], 1.0, whole=True))
            self.used &= ~rows
            self._left[reason] = self.left_for(reason) | rows
            self._keep_for_download(reason, self.policies, rows)

    def left_for(self, reason: str) -> Mask:
        return self._left.get(reason, np.zeros(len(self.used), dtype=bool))

    def shorten(self, reason: str, exposure: "pd.Series") -> None:
        """Cut rows' exposure down to `exposure`."""
        self.exclude(reason, exposure <= 0)
        rows = self.used & (exposure.to_numpy() < self.exposure)
        if rows.any():
            reason, cut = f"{reason} (part of a row)", (self.exposure - exposure.to_numpy())[rows]
            self.steps.append(Step(reason=reason, exposure=cut.sum()))
            self.history.append(Taken(reason, np.flatnonzero(rows), cut, cut / self.exposure[rows], whole=False))
            self.exposure[rows] = exposure[rows]
            self._keep_for_download(reason, self.policies, rows)

    def years_cut(self, reason: str) -> np.ndarray:
        """From each row, by `shorten`."""
        years = np.zeros(len(self.used))
        for event in self.history:
            if isinstance(event, Taken) and not event.whole and event.reason.startswith(reason):
                years[event.rows] += event.years
        return years

    def receive_claims(self, rows: int) -> None:
        self.raw = self.raw.model_copy(update={"claims": float(rows)})

    def exclude_claims(self, reason: str, claims: Parser, rows: Mask) -> None:
        if rows.any():
            self.steps.append(Step(reason=reason, claims=rows.sum()))
            self._keep_for_download(reason, claims, rows)

    def reconciliation(self) -> Reconciliation:
        """With one step for each reason."""
        steps: dict[str, Step] = {}
        for step in self.steps:
            so_far = steps.get(step.reason, Step(reason=step.reason))
            steps[step.reason] = Step(
                reason=step.reason,
                rows=so_far.rows + step.rows,
                exposure=so_far.exposure + step.exposure,
                claims=so_far.claims + step.claims,
            )
        return Reconciliation(raw=self.raw, excluded=list(steps.values()), used=self._total("Used", self.used))

    def excluded_rows(self) -> pd.DataFrame:
        return (
            pd.concat(self._rows, ignore_index=True)
            if self._rows
            else pd.DataFrame({"_reason": pd.Series(dtype="str")})
        )

    def _total(self, reason: str, rows: Mask) -> Step:
        return Step(
            reason=reason, rows=int(rows.sum()), exposure=self.exposure[rows].sum(), claims=self.claims[rows].sum()
        )

    def _keep_for_download(self, reason: str, source: Parser, rows: Mask) -> None:
        cells = source.frame[rows]
        labels = pd.DataFrame({"_reason": reason, "_file": source.table.name, "_row": cells.index}, cells.index)
        self._rows.append(labels.join(cells.astype("str")))
