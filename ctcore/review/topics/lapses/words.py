"""The names and units that the figures after lapses share."""

from dataclasses import dataclass
from typing import Self

from ctcore.review.results import Results
from ctcore.wording import Style

_PROFIT_NAMES = {"all": "Profit", "fixed": "Premium less claims and fixed expenses", "none": "Premium less claims"}


def profit_name(expenses: str) -> str:
    """Name what is left of premium, by which `expenses` are known. Only a build-up has them all."""
    return _PROFIT_NAMES[expenses]


@dataclass(frozen=True)
class MoneyUnit:
    """The unit in which a book's sums of money are short enough to have their ranges beside them."""

    size: float
    name: str
    style: Style

    @classmethod
    def for_sum(cls, results: Results, total: float) -> Self:
        sign = results.words.currency.strip()
        if total >= 1e8:
            return cls(1e6, f"{sign} million".strip(), "2")
        return cls(1e3, f"{sign} thousand".strip(), "count") if total >= 1e6 else cls(1.0, sign, "count")

    def heading(self, title: str) -> str:
        return f"{title} ({self.name})" if self.name else title
