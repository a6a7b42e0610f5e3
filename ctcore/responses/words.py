"""How a response's figures are named and written for a reader. No statistic depends on any of it."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ctcore.portfolio.rate_unit import RateUnit
from ctcore.wording import Style, capitalised, counted, in_money

POLICY_YEAR = RateUnit()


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
    weights
        What the weights count, if they are not the portfolio's exposure, such as "claims".
    scale
        What a rate is multiplied by to be in the unit of `per`.
    currency
        The sign before totals and rates, if they are money and its currency is known.
    noun
        What a total counts. It is empty for money.
    restated_as
        A sentence on how the outcomes differ from what was reported.
    scope
        The perils that are added up, if any are named.
    rate_unit, unit_sign
        The unit of the portfolio's exposure, and the sign before it if it is money.
    events, volume, risks
        What sentences call the outcomes, the weights and the things that are ranked.
    estimate, estimated
        What they call a model's rate, and having one.
    """

    name: str
    measure: str
    per: str
    rate_style: Style
    claims_heading: str
    weights: str = ""
    scale: float = 1.0
    currency: str = ""
    noun: str = "claim"
    restated_as: str = ""
    scope: str = ""
    rate_unit: RateUnit = POLICY_YEAR
    unit_sign: str = ""
    events: str = "claims"
    volume: str = "exposure"
    risks: str = "risks"
    estimate: str = "price"
    estimated: str = "priced"

    @property
    def unit(self) -> str:
        """The unit of a scaled rate, such as "£ a claim"."""
        return f"{self.currency.strip() or (self.measure if self.is_money else '')} {self.per}".strip()

    @property
    def unit_of_one(self) -> str:
        """The unit of a rate that is not scaled, as downloads hold it, such as "claims a policy-year"."""
        if self.scale == 1:
            return self.unit
        return f"{self.events} {'for each of the ' + self.rate_unit.noun if self.rate_unit.is_offer else self.each}"

    @property
    def is_money(self) -> bool:
        return not self.noun

    @property
    def axis(self) -> str:
        return capitalised(self.unit)

    @property
    def exposure_unit(self) -> str:
        """What the weights count."""
        return self.weights or self.rate_unit.counted_in(self.unit_sign)

    @property
    def exposure_heading(self) -> str:
        return capitalised(self.exposure_unit)

    @property
    def book_exposure_heading(self) -> str:
        """The heading of a column of the portfolio's exposure, whatever the weights are."""
        return capitalised(self.rate_unit.counted_in(self.unit_sign))

    @property
    def each(self) -> str:
        """What a cost or a premium is for, such as "a policy-year" or "per 200,000 hours"."""
        return self.rate_unit.per(self.unit_sign)

    def of_each(self, title: str, joined_by: str = "of") -> str:
        """Title a figure for one unit of exposure, as in "Cost of a policy-year" or "Cost per 200,000 hours"."""
        return f"{title} {joined_by} {self.each}" if self.rate_unit.is_time else f"{title} {self.each}"

    def reworded(self, text: str) -> str:
        """Put fixed text on claims and prices into these words. It must hold nothing that a user wrote or named."""
        swaps = {"claims": self.events, "exposure": self.volume, "between risks": f"between {self.risks}"}
        swaps |= {"priced": self.estimated, "price": self.estimate}
        return re.sub(rf"\b({'|'.join(swaps)})(?=s?\b)", lambda word: swaps[word[1]], text)

    def claims(self, total: float) -> str:
        """Write a total with its unit."""
        return counted(total, self.noun) if self.noun else self.total(total)

    def total(self, total: float) -> str:
        """Write a total beside another that has already said what is counted."""
        return in_money(total, self.currency, 1 if self.noun and abs(total) < 100 else 0)

    def exposure(self, total: float) -> str:
        """Write a total of the weights, with its unit."""
        return f"{total:,.0f} {self.weights}" if self.weights else self.rate_unit.amount(total, self.unit_sign)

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
        """Add the currency, if there is one, to the heading of a column of totals."""
        return f"{title} ({self.currency.strip()})" if self.currency else title

    def rate_column(self, title: str) -> tuple[str, Style]:
        """Return the heading and style of a column of rates. One of percentages needs no unit."""
        unit = f"{self.currency.strip()} {self.per.removeprefix(f'{self.events} ')}".strip()
        return title if self.rate_style == "rate" else f"{title} ({unit})", self.rate_style


def frequency_words(unit: RateUnit, sign: str) -> Words:
    """Return the words for claims over exposure. A year on cover has few claims, so those are given per 100."""
    words = Words(
        "claim frequency", "frequency", f"claims {unit.per(sign)}", "3", "Claims", rate_unit=unit, unit_sign=sign
    )
    if not unit.is_time:
        return words
    return replace(words, per=f"claims per 100 {unit.noun}", rate_style="per 100", scale=100.0)
