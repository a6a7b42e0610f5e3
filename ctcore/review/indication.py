"""The rate change that experience indicates, from a review's sums of cost and premium and its target."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ctcore.responses.family import Z95
from ctcore.review.paper import Target
from ctcore.review.results import Results


@dataclass(frozen=True)
class Indication:
    """The level comes from all the experience. It is applied to the mix of the policies written most lately."""

    results: Results

    @cached_property
    def whole(self) -> "pd.Series":
        return self.results.evidence["rate_adequacy"].sum()

    @property
    def has_premium(self) -> bool:
        return bool(self.whole.get("renewing_current", 0) > 0)

    @property
    def a_year(self) -> str:
        """Without dates, sums are for all the rows, over however long they ran."""
        return " a year" if self.results.portfolio.money.as_at else ""

    @property
    def model(self) -> str:
        """The column that says what a policy costs: a proposal's changes do not alter that."""
        return "fitted" if "fitted" in self.whole else "price"

    @property
    def level(self) -> float:
        """Projected cost over the model's."""
        return float(self.whole["claims"] / self.whole[self.model])

    @property
    def fixed_expense(self) -> float:
        return self.target.fixed_expense if self.target else 0.0

    @property
    def target(self) -> Target | None:
        """Fixed expenses belong to no one peril, so a target that has them does not hold for one."""
        target = self.results.paper.target
        return None if target and target.fixed_expense and self.results.layout.part else target

    @property
    def ratio(self) -> float:
        """The target or, for want of one, the loss ratio at which the book has run."""
        return self.target.ratio if self.target else float(self.whole["developed"] / self.whole["charged"])

    def cost(self, totals: Any) -> Any:
        """Of a year's renewing policies."""
        return self.level * totals[f"renewing_{self.model}"]

    def premium(self, totals: Any, cost: Any = None) -> Any:
        return ((self.cost(totals) if cost is None else cost) + self.fixed_expense * totals["renewing"]) / self.ratio

    @cached_property
    def cost_range(self) -> tuple[float, float]:
        """95%, of the true expected cost over the projected one."""
        total, layout = self.whole["claims"], self.results.layout
        if not total > 0:
            return 0.0, np.inf
        low, high = layout.family.interval(total, layout.family.dispersion_within(self.whole, self.results.dispersion))
        return self.results.response.doubt.around(1.0, np.log(total / max(low, total / 100)), np.log(high / total))

    def change(self, against: str = "current") -> dict[str, float]:
        """From `current` or `proposed` premium, with its range."""
        basis = self.results.layout.basis
        assert basis
        rate_level = Z95 * basis.on_level_error if against == "current" else 0.0
        low, high = np.exp(np.hypot(np.log(self.cost_range), rate_level) * [-1, 1])
        cost, premium = self.cost(self.whole), self.whole[f"renewing_{against}"]
        multiples = {"change": 1, "change_low": low, "change_high": high}
        return {name: float(self.premium(self.whole, cost * k) / premium - 1) for name, k in multiples.items()}

    def steps(self) -> list[tuple[str, float]]:
        """The loss ratio, or without premium the cost of a policy-year, that is reached after each step."""
        whole, basis = self.whole, self.results.layout.basis
        assert basis
        then, now = ("charged", "current") if self.has_premium else ("exposure", "exposure")
        steps = [
            ("As reported", whole["incurred"] / whole[then]),
            ("Cost above the cap, and recoveries, out", whole["capped"] / whole[then]),
            ("Loading in", whole["loaded"] / whole[then]),
            ("Development", whole["developed"] / whole[then]),
            ("Trend", whole["claims"] / whole[then]),
        ]
        if self.has_premium:
            steps.append(("Rate changes already made", whole["claims"] / whole[now]))
        if not np.isclose(whole["renewing"], whole["exposure"]):
            volume = whole["renewing_current" if self.has_premium else "renewing"]
            steps.append(("Today's mix of business", self.cost(whole) / volume))
        if self.has_premium and self.fixed_expense:
            steps.append(("Fixed expenses", self.premium(whole) * self.ratio / whole["renewing_current"]))
        return steps
