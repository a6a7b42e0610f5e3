"""What is recorded of a tariff or model from outside, and of a portfolio that was re-rated on one."""

from datetime import date
from typing import Literal

from pydantic import BaseModel

Gives = Literal["premium", "cost", "frequency"]
LearnedFrom = Literal["other-data", "learning-rows", "all-rows", "unknown"]
TOLERANCE = 0.005  # within which a premium is the tariff's. Rounding and leap years come to less.


class Departure(BaseModel, frozen=True):
    """One way in which the premium charged differs from the tariff's."""

    what: str
    rows: int
    change: float  # of the tariff's premium on those rows
    money: float
    column: str | None = None  # with `levels`, if it is for some levels of a category
    levels: list[str] = []


class PeriodPremium(BaseModel, frozen=True):
    """The earned premium of the policies that began in one period."""

    period: str
    charged: float
    rerated: float
    matched: float  # the share of its rows


class PremiumReconciliation(BaseModel, frozen=True):
    """The premium that was charged against the tariff's, on the business written since rates last changed."""

    since: date | None  # None if that is all the rows
    rows: int
    charged: float
    rerated: float
    matched: float  # the share of rows that pay the tariff's premium
    departures: list[Departure]
    unexplained: float  # the share of rows that still differ after those
    typical_gap: float  # on those rows, either way
    by_period: list[PeriodPremium]
    is_on_tariff: bool  # as far as the premiums show
    is_newer: bool = False  # the user said that the tariff came in after these policies were written

    @property
    def collected(self) -> float:
        """The share of the tariff's premium that is really charged."""
        return 1.0 if self.is_newer else self.charged / self.rerated

    def lasting(self, audit_only: list[str]) -> list[Departure]:
        """Return the discounts and loadings that today's premium keeps on their own levels. The rest are spread."""
        if self.is_newer:
            return []
        return [each for each in self.departures if each.levels and each.column not in audit_only]


class AdoptedRates(BaseModel, frozen=True):
    """A tariff or model from outside, as it stands beside one portfolio."""

    adopted: str  # the id of its record
    name: str
    gives: Gives
    may_have_seen_holdout: bool
    has_tables: bool = False  # it is a tariff, and not a model
    at_one: list[str] = []  # the values that it does not list, which the user said to price at 1
    add_on_covers: list[str] = []  # those of its covers that are the portfolio's add-ons, and so are left out
    reconciliation: PremiumReconciliation | None = None  # if it gives premiums, and the portfolio has its own

    def serves(self, response: str) -> bool:
        """Say whether its rates can be set against a response's."""
        return self.gives == response or (self.gives, response) == ("premium", "cost")

    @property
    def as_rival(self) -> str:
        """The id of the rival in force that holds its rates."""
        return "premium" if self.gives == "premium" else "incumbent"
