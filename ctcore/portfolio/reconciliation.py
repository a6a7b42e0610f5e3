"""Accounts for every row, year of exposure and claim between the raw files and the portfolio."""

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
# What leaves for these reasons was never meant to be counted. Every other reason is a fault in the files.
_INTENDED = (
    *(UNEARNED, IMMATURE, REVERSAL, REVERSED, ADJUSTED),
    *(UNEARNED_CLAIM, IMMATURE_CLAIM, OTHER_PERIL, SAME_CLAIM, NIL, RECOVERY),
)


class Step(BaseModel, frozen=True):
    reason: str
    rows: int = 0
    exposure: float = 0.0  # years
    claims: float = 0.0


class Reconciliation(BaseModel, frozen=True):
    """raw = used + the sum of `excluded`"""

    raw: Step
    excluded: list[Step]
    used: Step

    @property
    def faults(self) -> list[Step]:
        return [step for step in self.excluded if not step.reason.startswith(_INTENDED)]

    def shares(self, steps: list[Step]) -> dict[str, float]:
        """What some faults took, as shares of the rows, policy-years and claims that should have been used."""

        def sizes(of: list[Step]) -> np.ndarray:
            # A row that was never on cover is no loss, unless it holds claims.
            each = [[s.rows * (s.reason != NO_EXPOSURE), abs(s.exposure), abs(s.claims)] for s in of]
            return np.asarray(np.reshape(each, (-1, 3)).sum(axis=0))

        shares = sizes(steps) / np.maximum(sizes([self.used, *self.faults]), 1e-12)
        return dict(zip(("rows", "policy-years", "claims"), map(float, shares), strict=True))


class Ledger:
    """The policy rows still in use. A row leaves for the first reason that applies to it."""

    def __init__(self, policies: Parser, exposure: "pd.Series", claims: "pd.Series") -> None:
        self.policies = policies
        self.exposure = exposure.fillna(0).to_numpy(float, copy=True)
        self.claims = claims.fillna(0).to_numpy(float, copy=True)
        self.used = np.ones(len(exposure), dtype=bool)
        self.raw = self._total("In the files", self.used)
        self.steps: list[Step] = []
        self._rows: list[pd.DataFrame] = []
        self._left: dict[str, Mask] = {}

    def exclude(self, reason: str, rows: "Mask | pd.Series") -> None:
        rows = np.asarray(rows, dtype=bool) & self.used
        if rows.any():
            self.steps.append(self._total(reason, rows))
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
            self.steps.append(Step(reason=f"{reason} (part of a row)", exposure=(self.exposure - exposure)[rows].sum()))
            self.exposure[rows] = exposure[rows]
            self._keep_for_download(self.steps[-1].reason, self.policies, rows)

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
