"""Works out the rate change that experience indicates, from a review's sums of cost and premium and its target."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis import covers
from ctcore.arrays import Floats
from ctcore.families import Z95
from ctcore.indication.basis import Basis
from ctcore.indication.outlook import Estimate
from ctcore.responses.parts import Part
from ctcore.review.paper import Target
from ctcore.review.results import Results
from ctcore.review.topics.adequacy.tables import AdequacyTables, BuildUpTables, RestatingTables


@dataclass(frozen=True)
class WaterfallStep:
    """One step from reported to expected cost."""

    name: str
    label: str  # for a chart
    reached: float


@dataclass(frozen=True)
class Indication:
    """A review's indicated cost, loss ratio and rate change.

    The level comes from all the experience. It is applied to the mix of the policies written most lately.
    """

    results: Results

    @property
    def basis(self) -> Basis:
        assert self.results.layout.basis
        return self.results.layout.basis

    @property
    def peril(self) -> int | None:
        """Return the peril that is being looked at, or None for all of them."""
        return Part.named(part).peril if (part := self.results.layout.part) else None

    @cached_property
    def whole(self) -> "pd.Series":
        """Return the sums of `AdequacyTables.rate_adequacy`, over all years."""
        return self.by_year.sum()

    @cached_property
    def by_year(self) -> pd.DataFrame:
        """Return `AdequacyTables.rate_adequacy`, with the sums of any build-up."""
        totals, built = self.results.tables(AdequacyTables).rate_adequacy, self.results.find(BuildUpTables)
        return totals.merge(built.build_up_by_year, "left", "year") if built else totals

    def by_segment(self, j: int) -> pd.DataFrame:
        """Return one factor's rows of `AdequacyTables.adequacy_by_segment`, with the sums of any build-up."""
        totals = self.results.tables(AdequacyTables).adequacy_by_segment.query(f"column == {int(j)}")
        built = self.results.find(BuildUpTables)
        return totals.merge(built.build_up_by_segment, "left", ["column", "band"]) if built else totals

    @cached_property
    def channels(self) -> covers.ChannelTotals | None:
        """Return the whole book by channel and cover, if its target is a build-up."""
        target, built = self.results.paper.target, self.results.find(BuildUpTables)
        if not (target and target.build_up and built):
            return None
        names = [peril.name for peril in self.basis.perils] if len(self._cover_levels) > 1 else covers.ONE_COVER
        build_up = target.build_up.spelt_as(names, covers.channel_levels(self.results.layout))
        return covers.ChannelTotals.of(build_up, names, built.build_up_by_channel, self._cover_levels)

    @cached_property
    def _cover_levels(self) -> Floats:
        totals = self.results.tables(BuildUpTables).build_up_by_channel.sum()
        count = int(totals.index.str.startswith("cost_").sum())
        levels = covers.cover_levels(self.basis, self.level, totals, count)
        return levels if self.peril is None else levels * self.level / levels[self.peril]

    def _built_up(self, totals: Any) -> tuple[Any, Any]:
        """Return the indicated premium for claims and their reinsurance, and that for fixed expenses.

        One peril bears the policy's own expense in proportion to its cost.
        """
        assert self.channels
        levels, count = self._cover_levels, len(self._cover_levels)
        if (k := self.peril) is None:
            for_cost = sum(levels[k] * totals[f"for_cost_{k}"] for k in range(count))
            return for_cost, sum(totals[f"for_expense_{k}"] for k in range(count + 1))
        share = levels[k] * totals[f"cost_{k}"] / self.channels.cost.sum()
        of_policy = share * self.channels.indicated[:, -1].sum()
        return levels[k] * totals[f"for_cost_{k}"], totals[f"for_expense_{k}"] + of_policy

    @cached_property
    def claims(self) -> "pd.Series":
        """Return the claims' totals at each step of restating, with the loading in its three parts."""
        table = self.results.tables(RestatingTables).restating
        table = table if self.peril is None else table[table["peril"] == self.peril]
        shares = np.array([[peril.credits, peril.uncovered] for peril in self.basis.perils])[table["peril"].astype(int)]
        sums = table.assign(credits=table["capped"] * shares[:, 0], uncovered=table["capped"] * shares[:, 1]).sum()
        sums["excess"] = sums["loaded"] - sums[["capped", "credits", "uncovered"]].sum()
        # Format 2 had no such steps.
        return sums.combine_first(
            pd.Series({"kept": sums["incurred"], "without_cover": 0, "trended": sums["projected"]})
        )

    @property
    def has_premium(self) -> bool:
        return bool(self.whole.get("renewing_current", 0) > 0)

    @property
    def a_year(self) -> str:
        """Return the words that follow an annual sum. Without dates, sums are for all rows, however long they ran."""
        return " a year" if self.results.portfolio.money.as_at else ""

    @property
    def model(self) -> str:
        """Name the column that says what a policy costs: a proposal's changes do not alter that."""
        return "fitted" if "fitted" in self.whole else "price"

    @property
    def level(self) -> float:
        """Return the indicated cost over the model's."""
        whole = self.whole
        return float(self.basis.level(self.peril, whole["claims"] / whole[self.model], whole[f"renewing_{self.model}"]))

    @property
    def fixed_expense(self) -> float:
        """Return the expense for a policy-year that goes with `ratio`."""
        if self.channels:
            return float(self._built_up(self.whole)[1] * self.ratio / self.whole["renewing"])
        return self.target.fixed_expense if self.target else 0.0

    @property
    def target(self) -> Target | None:
        """Return the target. Fixed expenses belong to no one peril, so a target that has them does not hold for one."""
        target = self.results.paper.target
        if target and target.build_up:
            return target if self.channels else None
        return None if target and target.fixed_expense and self.results.layout.part else target

    @property
    def ratio(self) -> float:
        """Return the target or, for want of one, the expected loss ratio, at which premium keeps its total.

        For a build-up, it is the one ratio that gives the same premium for the whole book.
        """
        if self.channels:
            return float(self.cost(self.whole) / self._built_up(self.whole)[0])
        return (self.target and self.target.ratio) or self.loss_ratio()["ratio"]

    @property
    def aim(self) -> str:
        """Name the target, in a phrase."""
        return "the build-up" if self.channels else f"the target of {self.ratio:.1%}"

    def cost(self, totals: Any) -> Any:
        """Return the indicated cost of a year's renewing policies, from their sums."""
        return self.level * totals[f"renewing_{self.model}"]

    def premium(self, totals: Any, cost: Any = None) -> Any:
        """Return the premium at which their cost, or another `cost`, meets the target."""
        if self.channels:
            for_cost, for_expenses = self._built_up(totals)
            return for_cost * (1 if cost is None else cost / self.cost(totals)) + for_expenses
        return ((self.cost(totals) if cost is None else cost) + self.fixed_expense * totals["renewing"]) / self.ratio

    @cached_property
    def cost_range(self) -> tuple[float, float]:
        """Return the 95% range of the true expected cost, as multiples of the projected one."""
        if outlook := self.basis.outlook:
            return _multiples((outlook if self.peril is None else outlook.perils[self.peril]).cost)
        total, layout = self.whole["claims"], self.results.layout
        if not total > 0:
            return 0.0, np.inf
        low, high = layout.family.interval(total, layout.family.dispersion_within(self.whole, self.results.dispersion))
        return self.results.response.doubt.around(1.0, np.log(total / max(low, total / 100)), np.log(high / total))

    @property
    def unit_cost(self) -> Estimate:
        """Return the indicated cost of one unit of exposure, with its range."""
        cost, (low, high) = float(self.cost(self.whole) / self.whole["renewing"]), self.cost_range
        return Estimate(value=cost, low=cost * low, high=cost * high)

    @property
    def volumes(self) -> tuple[str, str]:
        """Name the sums that cost is set against, as they were and today: the premium or, without it, exposure."""
        return ("charged", "current") if self.has_premium else ("exposure", "exposure")

    def ratio_range(self, against: str) -> tuple[float, float]:
        """Return `cost_range`, widened by the uncertainty in today's rate level."""
        if against != "current":
            return self.cost_range
        if self.peril is None and self.basis.outlook and self.basis.outlook.loss_ratio:
            return _multiples(self.basis.outlook.loss_ratio)
        low, high = np.exp(np.hypot(np.log(self.cost_range), Z95 * self.basis.on_level_error) * [-1, 1])
        return low, high

    def loss_ratio(self) -> dict[str, float]:
        """Return the loss ratio at today's rates, with its range."""
        ratio, (low, high) = float(self.cost(self.whole) / self.whole["renewing_current"]), self.ratio_range("current")
        return {"ratio": ratio, "ratio_low": ratio * low, "ratio_high": ratio * high}

    def change(self, against: str = "current") -> dict[str, float]:
        """Return the indicated change from `current` or `proposed` premium, with its range."""
        cost, premium = self.cost(self.whole), self.whole[f"renewing_{against}"]
        multiples = dict(zip(("change", "change_low", "change_high"), (1, *self.ratio_range(against)), strict=True))
        return {name: float(self.premium(self.whole, cost * k) / premium - 1) for name, k in multiples.items()}

    def steps(self) -> list[WaterfallStep]:
        """Return the loss ratio, or without premium the cost of a policy-year, after each step that moves it."""
        whole, claims = self.whole, self.claims
        then, now = self.volumes
        earned = whole.get("earned_charged" if self.has_premium else "earned", whole[then])
        covered, with_excess = claims["kept"] - claims["without_cover"], claims["capped"] + claims["excess"]
        costs = [
            ("Periods left out", "Left out", claims["kept"]),
            ("Claims on policies without that cover, out", "Claims with no cover", covered),
            ("Cost above the cap, and recoveries, out", "Large losses out", claims["capped"]),
            ("Large-loss loading in", "Large-loss loading", with_excess),
            ("Recoveries, and money with no claim, in", "Recoveries", with_excess + claims["credits"]),
            ("Claims without cover, spread over the policies with it", "No-cover loading", claims["loaded"]),
            ("Development", "Development", claims["developed"]),
            ("Trend", "Trend", claims["trended"]),
            ("Seasons, shifts, events and the weight of each month", "Seasons and events", claims["projected"]),
        ]
        steps = [WaterfallStep("As reported", "Reported", claims["incurred"] / earned)]
        steps += [WaterfallStep(name, label, total / whole[then]) for name, label, total in costs]
        steps.append(WaterfallStep("Rate changes already made", "On-level", claims["projected"] / whole[now]))
        volume = whole["renewing_current" if self.has_premium else "renewing"]
        name, label = "Today's mix of business", "Mix"
        if self.basis.is_carried and self.basis.as_at:  # the steps above stop at the model's own rate period
            name, label = f"{name}, and the move to this extract's rate period", "Mix and later period"
        steps.append(WaterfallStep(name, label, self.cost(whole) / volume))
        moved = [step for before, step in pairwise(steps) if not np.isclose(step.reached, before.reached, 1e-9)]
        return [steps[0], *moved]


def _multiples(estimate: Estimate) -> tuple[float, float]:
    return estimate.low / estimate.value, estimate.high / estimate.value
