"""All that a rating engine needs to give a price: a sum of products of tariffs, and perhaps the steps to a premium.

    rate = overall x the sum, over the products that a policy covers, of multiplier x each of its tariffs' prices

With a `prior_col`, the rate is also multiplied by that column and divided by the covered products' `cover_share`s.
"""

from dataclasses import dataclass

from ctcore.portfolio.money import NotCovered
from ctcore.tariff.premium import PremiumRule
from ctcore.tariff.tables import Tariff


@dataclass(frozen=True)
class Product:
    """One peril's rate, as a product of tariffs."""

    name: str  # of its peril; empty if there is only one
    tariffs: list[Tariff]
    multiplier: float = 1.0
    not_covered: NotCovered | None = None
    cover_share: float = 1.0


@dataclass(frozen=True)
class Rating:
    """A sum of products, and any steps from there to a premium."""

    output: str  # what the price is called: "frequency", "cost" or "premium"
    products: list[Product]
    prior_col: str | None = None
    overall: Tariff | None = None  # a committee's changes; tables alone
    pricing: PremiumRule | None = None
    is_short: bool = False  # so levels that are priced alike are a group, and a flat table is no part of it

    @property
    def tariffs(self) -> list[Tariff]:
        return [*(tariff for product in self.products for tariff in product.tariffs), *filter(None, [self.overall])]

    @property
    def is_multiplicative(self) -> bool:
        """Whether tables alone give its prices."""
        return not any(tariff.network for tariff in self.tariffs)
