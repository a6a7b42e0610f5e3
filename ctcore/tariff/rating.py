"""All that a rating engine needs to give a price: a sum of products of tariffs, and perhaps the steps to a premium.

    rate = overall x the sum, over the products that a policy covers, of multiplier x each of its tariffs' prices

With a `prior_col`, the rate is also multiplied by that column and divided by the covered products' `cover_share`s.
With `history`, it is multiplied by what that rule makes of the quote's past.
A build-up's fixed expenses are further products, which come last, and which neither of those multiplies.
"""

from dataclasses import dataclass, replace

import numpy as np

from ctcore.history.rule import HistoryRule
from ctcore.portfolio.money import NotCovered
from ctcore.tariff.loadings import CoverLoadings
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
    loadings: CoverLoadings | None = None  # any build-up that is in its products
    history: HistoryRule | None = None

    def with_history(self, rule: HistoryRule | None) -> "Rating":
        """Return it with a model's rule for history, unless that moves no price."""
        return replace(self, history=rule if rule and rule.stages else None)

    def built_up(self, loadings: CoverLoadings) -> "Rating":
        """Return it with a build-up: a table of channels in each product, and a product for each fixed expense."""
        changes = [self.overall] if self.overall else []  # they are to cost, and never to an expense
        products = [replace(product, tariffs=[*product.tariffs, *changes]) for product in self.products]
        for k in loadings.expenses:
            cover = self.products[k] if k < len(loadings.covers) else Product("Policy", [])
            products.append(Product(f"{cover.name} fixed expense", [], 1.0, cover.not_covered, 0.0))
        by_channel = loadings.by_product(len(products), loadings.build_up.commissions)
        for place, (product, multipliers) in enumerate(zip(products, by_channel.T, strict=True)):
            # The base is for any other channel, so a table has 1 there and for a missing value.
            effects = np.log(np.append(multipliers, multipliers[-1]) / multipliers[-1])
            tables = [Tariff([channel], 0.0, effects, [], None)] if (channel := loadings.channel) else []
            products[place] = replace(
                product,
                name=product.name or ("Claims" if loadings.expenses else ""),
                tariffs=[*product.tariffs, *tables],
                multiplier=product.multiplier * multipliers[-1],
            )
        return replace(self, products=products, overall=None, loadings=loadings)

    @property
    def tariffs(self) -> list[Tariff]:
        return [*(tariff for product in self.products for tariff in product.tariffs), *filter(None, [self.overall])]

    @property
    def is_multiplicative(self) -> bool:
        """Whether tables alone give its prices."""
        return not any(tariff.network for tariff in self.tariffs)
