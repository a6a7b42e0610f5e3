"""From a risk's rate to the price that it is offered."""

from typing import Any

import numpy as np
from pydantic import BaseModel

from ctcore.arrays import Floats

LEAST_PREMIUM, MOST_PRICE = 0.005, 1e12  # less rounds to nil, and more is a slip in any currency


class PremiumRule(BaseModel, frozen=True):
    """The rule that takes a cost to a premium.

        new business = max(scale x (rate + fixed_expense), minimum)

    A renewal is then held between (1 + floor) and (1 + cap) times its current price, so the cap outranks the minimum. A
    quote whose current price is missing, nil or negative is new business.
    """

    scale: float = 1.0
    fixed_expense: float = 0.0
    minimum: float = 0.0
    floor: float | None = None  # -0.1 for a fall of at most 10%
    cap: float | None = None

    @property
    def has_limits(self) -> bool:
        return self.floor is not None or self.cap is not None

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
