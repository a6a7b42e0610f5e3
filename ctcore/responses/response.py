"""What is modelled: an outcome, a weight, a family and a link. A rate is the outcome over the weight."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pandas as pd

from ctcore.arrays import Floats
from ctcore.families import LOG, Family, Link
from ctcore.indication.basis import Basis, LogRange
from ctcore.indication.development import maturity
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.dataset import Dataset, Partition
from ctcore.portfolio.money import MoneyFacts, NotCovered
from ctcore.portfolio.summary import Summary
from ctcore.responses.units import POUNDS_AND_YEARS, Units
from ctcore.responses.words import Words

ITSELF = ""  # the id of a response itself, among its parts
NO_CLAIMS = "This portfolio holds offers and no claims, so only retention can be modelled (--response retention)."


@dataclass(frozen=True)
class PerilProduct:
    """One term of the sum that is a response's rate: a multiplier times its components' rates, where there is cover."""

    name: str
    components: tuple[str, ...]  # parts of the response, each of which has a model of its own
    multiplier: float = 1.0
    not_covered: NotCovered | None = None


class Outcomes(ABC):
    """A response, measured on one portfolio. It can be sent to a cluster."""

    @abstractmethod
    def totals(self, rows: pd.DataFrame, part: str = ITSELF) -> tuple[Floats, Floats]:
        """Return each row's outcome and weight. A row with no weight is left out of the review.

        Scored tables call these `claims` and `exposure`, whatever they measure.
        """

    def within(self, *partitions: Partition) -> "Outcomes":
        """Return it for some partitions' rows alone. Ask this first, or a large book's claims may all be read."""
        return self

    def as_known(self, rows: pd.DataFrame, money: MoneyFacts, part: str = ITSELF) -> pd.DataFrame:
        """Return each row's `claims` so far, with the columns of `maturity.maturity`."""
        return maturity.as_reported(rows, money).assign(claims=self.totals(rows, part)[0])

    def more_columns(self, rows: pd.DataFrame, part: str = ITSELF) -> dict[str, Any]:
        """Return any further columns for the scored table."""
        return {}

    def tables(self, dataset: Dataset, align: Alignment) -> dict[str, pd.DataFrame]:
        """Return the result tables that describe the outcomes, whatever the model."""
        return {}


class Response(ABC):
    """Something that a model can be fitted to and reviewed on. The class is the choice that a user is offered, and an
    instance is the response as one model has it.

    Attributes
    ----------
    id
        Its name in `--response`, and in stored records.
    title
        Its name in a sentence.
    needs_basis
        Whether its claims are restated, on a basis that is estimated before any model is fitted.
    sets_prices
        Whether anything may be charged by its rates. If not, a model of it has no rates to change, export or quote.
    glossary, limitations, assumptions
        The terms, the limits and the assumptions that documents print for it.
    """

    id: ClassVar[str]
    title: ClassVar[str]
    needs_basis: ClassVar[bool] = False
    sets_prices: ClassVar[bool] = True
    glossary: ClassVar[Mapping[str, str]]
    limitations: ClassVar[Sequence[str]]
    assumptions: ClassVar[Sequence[str]] = ("Expected claims are in proportion to exposure.",)

    def __init__(self, units: Units = POUNDS_AND_YEARS) -> None:
        self.units = units

    @classmethod
    def of(cls, units: Units, basis: Basis | None = None, part: str = ITSELF) -> Self:
        """Return the response of a model with these units and on this basis, or one of its parts."""
        return cls(units)

    @classmethod
    def refusal(cls, portfolio: Summary) -> str | None:
        """Say why a portfolio cannot be reviewed for it, if it cannot."""
        return None

    @classmethod
    def no_prices(cls) -> str:
        """Say why nothing can be charged by a model of a response that does not set prices."""
        return f"A model of {cls.title} is never a price. Choose a review of claim frequency or cost."

    @classmethod
    @abstractmethod
    def columns(cls, portfolio: Summary) -> list[str]:
        """Name the columns of a portfolio that it reads, besides the factors."""

    @classmethod
    def supplied(cls, portfolio: Summary) -> dict[str, str]:
        """Name the rivals in force that a portfolio holds, by id, with the column of each one's rates."""
        return {}

    @property
    @abstractmethod
    def family(self) -> Family: ...

    @property
    def link(self) -> Link:
        return LOG

    @property
    @abstractmethod
    def words(self) -> Words: ...

    @abstractmethod
    def outcomes(self, dataset: Dataset, align: Alignment) -> Outcomes:
        """Measure it on a portfolio, whose factors `align` gives the model's names."""

    def mismatch(self, portfolio: Summary) -> str | None:
        """Say why a model of it cannot be tested on a portfolio, if it cannot."""
        return self.refusal(portfolio) or self.units.mismatch(portfolio)

    def supplied_rates(self, rows: pd.DataFrame, column: str) -> Floats:
        """Read the rates of a rival in force."""
        rates: Floats = rows[column].to_numpy(float)
        return rates

    @property
    def is_money(self) -> bool:
        """Whether its outcomes are amounts of money, which scatter far more than counts do."""
        return False

    @property
    def count_column(self) -> str | None:
        """The column of its scored table that has claims as they were counted, if any does."""
        return None

    @property
    def doubt(self) -> LogRange:
        """The uncertainty in the level of its outcomes, beyond the chance in claims."""
        return LogRange()

    @property
    def parts(self) -> list[str]:
        """The ids of what it is made of, each of which can be reviewed alone."""
        return []

    def in_part(self, part: str) -> Self:
        return self

    @property
    def products(self) -> list[PerilProduct]:
        """The terms whose sum is its rate. Most responses are modelled directly, and so are their own one component."""
        return [PerilProduct("", (ITSELF,))]

    @property
    def cover_flags(self) -> list[str]:
        """The factors that only switch one of `products` on or off, and that no component may depend on."""
        return []

    @property
    def outcome_factors(self) -> list[str]:
        """The factors that its outcomes depend on, such as those that say who has cover."""
        return []

    def combine(self, rates: Mapping[str, Floats], policies: pd.DataFrame) -> Floats:
        """Put its rate together from its components' rates, whichever models gave them."""
        return rates[ITSELF]
