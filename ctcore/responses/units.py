"""The units that a model's rates are in, which are those of the portfolio that it learned from."""

from typing import Self

from pydantic import BaseModel

from ctcore.portfolio.money import may_be_alike, symbol
from ctcore.portfolio.rate_unit import RateUnit
from ctcore.portfolio.summary import Summary


class Units(BaseModel, frozen=True):
    """The unit of exposure that a rate is for, with its currency."""

    exposure: RateUnit = RateUnit()
    currency: str = "GBP"  # of the exposure, if that is money

    @classmethod
    def of(cls, portfolio: Summary) -> Self:
        return cls(exposure=portfolio.unit, currency=portfolio.money.currency)

    @property
    def sign(self) -> str:
        return symbol(self.currency)

    def mismatch(self, portfolio: Summary) -> str | None:
        """Say why rates in these units cannot be set against a portfolio's exposure, if they cannot."""
        other = self.of(portfolio)
        is_one_currency = may_be_alike(other.currency, self.currency) or not self.exposure.is_money
        if other.exposure == self.exposure and is_one_currency:
            return None
        ours, theirs = self.exposure.per(self.sign), other.exposure.per(other.sign)
        return (
            f"The model's rates are {ours}, and this portfolio's {theirs}. "
            "Import it again with the mapping of the model's own portfolio (--mapping)."
        )


POUNDS_AND_YEARS = Units()
