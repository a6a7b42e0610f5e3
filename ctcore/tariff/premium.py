"""From a risk's rate to the price that it is offered."""

from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.portfolio.columns import ADD_ON_PREMIUM, PREMIUM_TAX, PRICE_PAID

LEAST_PREMIUM, MOST_PRICE = 0.005, 1e12  # less rounds to nil, and more is a slip in any currency
PAYS_NOW = "What it pays now"  # shown among the steps to a premium, though it is none of them


class PremiumRule(BaseModel, frozen=True):
    """The rule that takes a cost to a premium.

        new business = max(scale x (rate + fixed_expense), minimum)

    A renewal is then held between (1 + floor) and (1 + cap) times its current price, so the cap outranks the minimum. A
    quote whose current price is missing, nil or negative is new business.

    Add-ons and tax are outside all that: price paid = (premium + add-ons) x (1 + tax).
    """

    scale: float = 1.0
    fixed_expense: float = 0.0
    minimum: float = 0.0
    floor: float | None = None  # -0.1 for a fall of at most 10%
    cap: float | None = None
    tax: float = 0.0
    has_add_ons: bool = False  # a quote gives their premium

    @property
    def has_limits(self) -> bool:
        return self.floor is not None or self.cap is not None

    @property
    def adds_to_premium(self) -> bool:
        """Whether the price paid can differ from the premium."""
        return self.has_add_ons or self.tax > 0

    def paid(self, premium: Floats, add_ons: Any) -> Floats:
        return np.asarray((premium + add_ons * self.has_add_ons) * (1 + self.tax))

    def premium_in(self, paid: Floats, add_ons: Any) -> Floats:
        """Return the premium that gives a price paid."""
        return np.asarray(paid / (1 + self.tax) - add_ons * self.has_add_ons)

    def beside(self, premium: Floats, add_ons: Any) -> dict[str, Floats]:
        """Return the tax and the price paid, by the names of their columns, or nothing if it adds nothing."""
        paid = self.paid(premium, add_ons)
        return {PREMIUM_TAX: paid * self.tax / (1 + self.tax), PRICE_PAID: paid} if self.adds_to_premium else {}

    def new_business(self, rate: Floats) -> Floats:
        """Return the premium before any limits on a renewal's change."""
        return np.maximum(self.scale * (rate + self.fixed_expense), self.minimum)

    def price(self, rate: Floats, current: Any = np.nan) -> Floats:
        """Return the premium, held within the limits wherever there is a `current` price."""
        offered = self.new_business(rate)
        if not self.has_limits:
            return offered
        low = -np.inf if self.floor is None else (1 + self.floor) * current
        high = np.inf if self.cap is None else (1 + self.cap) * current
        return np.where(current > 0, offered.clip(low, high), offered)


def add_ons_of(quotes: pd.DataFrame) -> Floats:
    """Return the premium of each quote's add-ons. One that gives none has none."""
    return np.nan_to_num(quotes[ADD_ON_PREMIUM].to_numpy(float)) if ADD_ON_PREMIUM in quotes else np.zeros(len(quotes))
