"""What a review needs to know about the thing modelled. Analyses and sections take it as given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.families import Family
from ctcore.indication.basis import Basis, LogRange
from ctcore.indication.development import maturity
from ctcore.portfolio.money import Money
from ctcore.portfolio.summary import Summary
from ctcore.wording import Style, capitalised, in_money


class Response(ABC):
    """A rate is `claims` over `exposure`. Claims may be counted or in money, and exposure is whatever they are spread
    over: years for frequency, and the number of claims for severity.
    """

    id: str
    family: Family
    basis: Basis | None = None
    needs_basis = False  # its claims are restated before they are modelled
    count_column: str | None = None  # of its scored table, with claims as they were counted

    name: str  # "claim frequency"
    measure: str  # "frequency"
    unit: str  # of a rate once it is multiplied by `scale`
    scale: float = 1.0
    rate_style: Style  # of a rate in a table
    claims_heading: str
    exposure_unit: str
    currency = ""  # the sign before its totals and rates, if they are money
    terms: Mapping[str, str]  # for the glossary
    limitations: Sequence[str]

    def refusal(self, portfolio: Summary) -> str | None:
        """Why a portfolio cannot be reviewed for it, if it cannot."""
        return None

    def on(self, basis: Basis | None, part: str | None = None) -> "Response":
        """As one model has it, or one part of that model."""
        return self

    @property
    def parts(self) -> dict[str, "Response"]:
        """By id: what it is made of, each of which can be reviewed alone."""
        return {}

    @property
    def doubt(self) -> LogRange:
        """About the level of its outcomes, beyond the chance in claims."""
        return LogRange()

    @property
    def restated_as(self) -> str:
        """How its outcomes differ from what was reported, in a sentence."""
        return ""

    @property
    def scope(self) -> str:
        """The perils that it adds up, if it knows of any."""
        return ""

    @abstractmethod
    def columns(self, portfolio: Summary) -> list[str]:
        """Those of a portfolio that it reads, besides the factors."""

    def supplied(self, portfolio: Summary) -> dict[str, str]:
        """The rivals in force, by id, and the columns that hold their rates."""
        return {}

    def supplied_rates(self, rows: pd.DataFrame, column: str) -> Floats:
        rates: Floats = rows[column].to_numpy(float)
        return rates

    def more_columns(self, rows: pd.DataFrame) -> dict[str, Any]:
        """For its scored table."""
        return {}

    def tables(self) -> dict[str, pd.DataFrame]:
        """Result tables on the portfolio's claims, whatever the model."""
        return {}

    @abstractmethod
    def outcomes(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        """Each row's claims and exposure. A row with no exposure is left out of the review."""

    def as_known(self, rows: pd.DataFrame, money: Money) -> pd.DataFrame:
        """Each row's `claims` so far, with the columns of `indication.maturity`."""
        return maturity.as_reported(rows, money).assign(claims=self.outcomes(rows)[0])

    @abstractmethod
    def claims(self, total: float) -> str:
        """A total, with its unit."""

    def exposure(self, total: float) -> str:
        return f"{total:,.0f} {self.exposure_unit}"

    def total(self, total: float) -> str:
        """Beside another that has said what is counted."""
        return in_money(total, self.currency, 1 if not self.currency and abs(total) < 100 else 0)

    def figure(self, rate: float) -> str:
        return in_money(self.scale * rate, self.currency, 2)

    def heading(self, words: str) -> str:
        """Of a column of its totals or rates."""
        return f"{words} ({self.currency.strip()})" if self.currency else words

    def rate(self, rate: float) -> str:
        return f"{self.figure(rate)} {self.unit}"

    def scaled(self, rates: Any) -> list[float]:
        return list(self.scale * np.asarray(rates, dtype=float))

    @property
    def axis(self) -> str:
        return capitalised(self.unit)

    @property
    def exposure_heading(self) -> str:
        return capitalised(self.exposure_unit)
