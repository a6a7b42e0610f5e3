"""What is recorded of a portfolio beside its rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel, model_validator

from ctcore.portfolio.adopted import AdoptedRates
from ctcore.portfolio.columns import YEARS_A_ROW
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.money import MoneyFacts, symbol
from ctcore.portfolio.rate_unit import RateUnit
from ctcore.portfolio.reasons import INTENDED, NO_EXPOSURE
from ctcore.portfolio.schema import ExtractFacts, OfferSchema, Schema
from ctcore.wording import counted

if TYPE_CHECKING:
    import pandas as pd

LEAST_POLICIES = 10  # that must hold a level before a document names it

ColumnRole = Literal[
    "categorical", "continuous", "audit-only", "time", "claims", "exposure", "cover-date", "policy", "incumbent",
    "amount", "premium", "tax", "incumbent-cost", "outcome", "holdout", "not-modelled", "unused",
    "offer", "compared-price",
]  # fmt: skip
UnusedReason = Literal[
    "prediction", "outcome", "possible-outcome", "price", "constant", "date", "calendar-year", "exposure", "personal",
    "identifier", "many-levels", "ambiguous", "not-set-from",
]  # fmt: skip
TimingSign = Literal[
    "own-claims", "other-claims", "later-claims", "from-exposure", "cover-end", "renewal",
    "like-claims", "like-exposure", "like-date", "like-ending", "earlier-claims", "own-outcome", "like-outcome",
]  # fmt: skip


class ColumnProfile(BaseModel, frozen=True):
    """What became of one column of the policy file, and what it holds."""

    column: str
    role: ColumnRole
    reason: UnusedReason | None = None  # why an unused column could not be a factor
    timing: TimingSign | None = None  # what showed when it was known, if anything did
    distinct: int
    missing: int
    values: str  # for a reader; empty if they may not be printed

    @model_validator(mode="before")
    @classmethod
    def _from_words(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields["role"][:1].isupper():
            from ctcore.legacy.profiles import upgraded

            return upgraded(fields)
        return fields


class CountedClaims(BaseModel, frozen=True):
    """What the claims that were counted are."""

    perils: dict[str, int] = {}
    nil: int = 0
    recoveries: int = 0
    no_amount: int = 0  # blank, or not a number


class ReconciliationLine(BaseModel, frozen=True):
    """The totals that were in the files, that were used, or that left for one reason."""

    reason: str
    rows: int = 0
    exposure: float = 0.0  # in the portfolio's `RateUnit`
    claims: float = 0.0
    amount: float = 0.0
    premium: float = 0.0


@dataclass(frozen=True)
class MoneyFlow:
    """Where one kind of money went."""

    raw: float
    taken: dict[str, float]  # by reason
    used: float


class Reconciliation(BaseModel, frozen=True):
    """The way from the files' totals to the portfolio's: raw = used + the sum of `excluded`."""

    raw: ReconciliationLine
    excluded: list[ReconciliationLine]
    used: ReconciliationLine

    @property
    def faults(self) -> list[ReconciliationLine]:
        return [step for step in self.excluded if not step.reason.startswith(INTENDED)]

    def shares(self, steps: list[ReconciliationLine], unit: RateUnit, *, money: bool = False) -> dict[str, float]:
        """Return what some faults took, as shares of the rows, exposure, claims and money meant for use."""
        # Each offer is a row, so the two shares go under one name.
        of_offers = {"offers": ["rows", "rows", "lapses"], "quotes": ["rows", "rows", "sales"]}
        names = [*of_offers.get(unit.measure, ["rows", unit.noun, "claims"]), "claim amounts", "premium"]

        def sizes(of: list[ReconciliationLine]) -> np.ndarray:
            # A row that was never on cover is no loss, unless it holds claims.
            each = [[s.rows * (s.reason != NO_EXPOSURE), s.exposure, s.claims, s.amount, s.premium] for s in of]
            return np.asarray(np.abs(np.reshape(each, (-1, len(names)))).sum(axis=0))

        shares = sizes(steps) / np.maximum(sizes([self.used, *self.faults]), 1e-12)
        return dict(zip(names if money else names[:3], map(float, shares), strict=False))

    def with_exposure_times(self, factor: float) -> "Reconciliation":
        """Return the reconciliation with its exposure on another scale."""
        raw, *excluded, used = (
            step.model_copy(update={"exposure": step.exposure * factor})
            for step in (self.raw, *self.excluded, self.used)
        )
        return Reconciliation(raw=raw, excluded=excluded, used=used)

    def with_money(self, measure: str, flow: MoneyFlow) -> "Reconciliation":
        """Return the reconciliation with one kind of money, "amount" or "premium", on each line."""
        steps = {step.reason: step for step in self.excluded}
        for reason, money in flow.taken.items():
            if reason in steps or abs(money) > 1e-4:
                steps[reason] = steps.get(reason, ReconciliationLine(reason=reason)).model_copy(
                    update={measure: float(money)}
                )
        return Reconciliation(
            raw=self.raw.model_copy(update={measure: float(flow.raw)}),
            excluded=list(steps.values()),
            used=self.used.model_copy(update={measure: float(flow.used)}),
        )


class Summary(BaseModel, frozen=True):
    """Everything about a portfolio except its rows."""

    mapping: Mapping  # with its gaps filled: what the user said, and what the next extract starts from
    reconciliation: Reconciliation
    notes: list[str]
    holdout: str
    holdout_rows: int
    segments: list[str]  # the columns that results are broken down by
    profile: list[ColumnProfile]
    claims: CountedClaims | None = None  # from a claims file, or from perils in columns
    money: MoneyFacts = MoneyFacts()
    unit: RateUnit = RateUnit()
    years_in_columns: list[int] = []  # if the file has a column for each year; each of its rows then gave one for each
    in_force: AdoptedRates | None = None  # this and the next are on a portfolio that was re-rated
    rival: AdoptedRates | None = None
    rows_are_cells: bool = False  # of a tariff, so that even a level of one row is many policies
    stock_total: float | None = None  # of a column of members or sums insured, before any is multiplied by its years
    partition_rows: list[int] = []  # in each partition, if it is stored as several

    @property
    def is_partitioned(self) -> bool:
        """Whether it is stored as partitions of whole policies, any set of which is a fair sample."""
        return bool(self.partition_rows)

    def rated_on(self, gives: str) -> bool:
        """Say whether it was re-rated on adopted rates in force of this kind."""
        return bool(self.in_force and self.in_force.gives == gives)

    @property
    def counts(self) -> str:
        """What its reconciliation's `claims` count."""
        return offers.counts if (offers := OfferSchema.of(self.mapping)) else "claim"

    @property
    def size(self) -> str:
        """The exposure that is used and its claims, in words."""
        used, sign = self.reconciliation.used, symbol(self.money.currency)
        claims = counted(used.claims, self.counts) if self.money.has_counts else f"{sign}{used.amount:,.0f} of claims"
        return f"{self.unit.amount(used.exposure, sign)} and {claims}"

    @property
    def rows_in_file(self) -> int:
        return self.reconciliation.raw.rows // max(len(self.years_in_columns), 1)

    def file_rows(self, rows: "pd.Series") -> "pd.Series":
        """Return the numbers that some stored rows have in the user's file."""
        return rows // YEARS_A_ROW if self.years_in_columns else rows

    @property
    def exposure_in_file(self) -> tuple[str, float]:
        """The name and the total of the exposure as the user would add it up, for their control total."""
        if self.stock_total is None:
            return self.unit.noun, self.reconciliation.raw.exposure * self.unit.size
        return "members" if self.unit.is_time else self.unit.noun, self.stock_total

    @property
    def schema(self) -> Schema:  # type: ignore[override]  # pydantic's method of that name is deprecated
        """What each column is."""
        rules = {peril.name: peril.not_covered for peril in self.money.perils if peril.not_covered}
        return Schema.of(self.mapping, rules)

    @property
    def extract(self) -> ExtractFacts:
        """What was settled for this extract alone."""
        return ExtractFacts.of(self.mapping, self.money.gaps)
