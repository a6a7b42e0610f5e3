"""How a response's figures are named and written for a reader. No statistic depends on any of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ctcore.wording import Style, capitalised, counted, in_money


@dataclass(frozen=True)
class Words:
    """The names, units and formats of one response.

    Parameters
    ----------
    name
        In full, such as "claim frequency".
    measure
        In one word, such as "frequency".
    per
        What follows a rate in a sentence, such as "claims per 100 policy-years" or "a claim".
    rate_style
        The format of a rate in a table.
    claims_heading
        The heading of a column of totals.
    exposure_unit
        What the weights count, such as "policy-years".
    scale
        What a rate is multiplied by to be in the unit of `per`.
    currency
        The sign before totals and rates, if they are money.
    noun
        What a total counts, if it is not money.
    restated_as
        A sentence on how the outcomes differ from what was reported.
    scope
        The perils that are added up, if any are named.
    """

    name: str
    measure: str
    per: str
    rate_style: Style
    claims_heading: str
    exposure_unit: str
    scale: float = 1.0
    currency: str = ""
    noun: str = "claim"
    restated_as: str = ""
    scope: str = ""

    @property
    def unit(self) -> str:
        """The unit of a scaled rate, such as "£ a claim"."""
        return f"{self.currency.strip()} {self.per}".strip()

    @property
    def axis(self) -> str:
        return capitalised(self.unit)

    @property
    def exposure_heading(self) -> str:
        return capitalised(self.exposure_unit)

    def claims(self, total: float) -> str:
        """Write a total with its unit."""
        return self.total(total) if self.currency else counted(total, self.noun)

    def total(self, total: float) -> str:
        """Write a total beside another that has already said what is counted."""
        return in_money(total, self.currency, 1 if not self.currency and abs(total) < 100 else 0)

    def exposure(self, total: float) -> str:
        return f"{total:,.0f} {self.exposure_unit}"

    def figure(self, rate: float) -> str:
        """Write a rate without its unit."""
        return in_money(self.scale * rate, self.currency, 2)

    def rate(self, rate: float) -> str:
        """Write a rate with its unit."""
        return f"{self.figure(rate)} {self.per}"

    def scaled(self, rates: Any) -> list[float]:
        """Put rates in the unit of a chart's `axis`."""
        return list(self.scale * np.asarray(rates, dtype=float))

    def heading(self, title: str) -> str:
        """Add the currency, if there is one, to the heading of a column of totals or rates."""
        return f"{title} ({self.currency.strip()})" if self.currency else title


CLAIM_FREQUENCY = Words(
    name="claim frequency",
    measure="frequency",
    per="claims per 100 policy-years",
    rate_style="rate",
    claims_heading="Claims",
    exposure_unit="policy-years",
    scale=100.0,
)
