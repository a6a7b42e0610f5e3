"""A fitted cost model: for each peril, models of frequency and severity or, with no counts, one of cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.families import Z95
from ctcore.indication.basis import Basis
from ctcore.models import saving
from ctcore.models.buhlmann.model import BuhlmannModel, RateEstimate
from ctcore.models.fit import FitSummary, FittedModel, spread
from ctcore.models.inputs import prior_rates, require_columns
from ctcore.models.manual.factors import Factor, ReadColumns
from ctcore.responses.parts import WHOLE, Key, Part, components


class TariffPrior(BaseModel, frozen=True):
    """A column of cost or premium that frequencies start from. It is first grossed up to full cover."""

    column: str
    shares: list[float]  # each peril's, of the cost of full cover
    means: list[float]  # of the grossed-up column, over the exposure that each peril learned from
    moves_are_net: bool = False  # of cover, which the tariff has priced already; format 2's tables counted it again

    def grossed_up(self, frame: pd.DataFrame, covered: Sequence[Any]) -> Floats:
        """Return the column's rates as they would be for full cover."""
        share = sum(share * covers for share, covers in zip(self.shares, covered, strict=True))
        return np.asarray(prior_rates(frame, self.column) / np.maximum(share, 1e-12))


@dataclass(frozen=True)
class CostModel:
    """Each peril's models, and the basis that they were fitted on."""

    basis: Basis
    models: dict[Key, BuhlmannModel]
    priors: dict[str, float]  # each part's mean rate on the learning data
    shares: list[float]  # each peril's, of the learning data's cost
    tariff: TariffPrior | None = None
    # By their place among all the factors. Each switches a peril on or off, and none of `models` has it.
    flags: dict[int, Factor] = field(default_factory=dict)

    @property
    def factors(self) -> list[str]:
        return [factor.name for factor in self.with_flags(self.first().fit.factors)]

    def with_flags(self, rated: list[Factor]) -> list[Factor]:
        """Return all the factors, given those of one of `models`."""
        every = list(rated)
        for place in sorted(self.flags):
            every.insert(place, self.flags[place])
        return every

    @property
    def places(self) -> list[int]:
        """The places, among all the factors, of those that `models` have."""
        return [t for t in range(len(self.factors)) if t not in self.flags]

    def covered(self, frame: pd.DataFrame) -> list[np.ndarray]:
        """Return, for each peril, whether each policy has its cover."""
        require_columns(frame, self.factors)
        return [peril.covers(frame) for peril in self.basis.perils]

    def scales(self, frame: pd.DataFrame) -> list[Floats]:
        """Return what multiplies each peril's frequency: nil without cover, and any prior's rate over its mean."""
        covered = self.covered(frame)
        if not self.tariff:
            return [covers.astype(float) for covers in covered]
        rates = self.tariff.grossed_up(frame, covered)
        return [covers * rates / mean for covers, mean in zip(covered, self.tariff.means, strict=True)]

    def first(self, peril: int = 0) -> BuhlmannModel:
        """Return the model of a peril that learned from every policy with its cover: of its frequency, or its cost."""
        return self.models[peril, components(self.basis)[0]]

    def priced_by(self, key: Key) -> FittedModel:
        """Return the model that gives one of a peril's rates from a policy's factors alone."""
        return self.models[key]

    def member_prices(self, frame: pd.DataFrame, part: Part = WHOLE) -> Floats:
        """Return (policies, members) prices of a part."""

        columns: ReadColumns = {}

        def rates(key: Key) -> Floats:
            return _as_members(self.models[key], self.models[key].encode(frame, columns))

        return np.asarray(part.price(self.basis, [scale[:, None] for scale in self.scales(frame)], rates))

    def prices(self, frame: pd.DataFrame, part: Part = WHOLE) -> Floats:
        """Return each policy's price for a part."""

        columns: ReadColumns = {}

        def rates(key: Key) -> Floats:
            return self.models[key].rates(self.models[key].encode(frame, columns))

        return np.asarray(part.price(self.basis, self.scales(frame), rates))

    def unseen(self, frame: pd.DataFrame) -> np.ndarray:
        """Return (policies, factors) flags on the values that no peril's frequency met."""
        by_peril = [self.first(k).unseen_mask(frame) for k in range(len(self.basis.perils))]
        unseen = np.zeros((len(frame), len(self.factors)), dtype=bool)
        unseen[:, self.places] = np.all(by_peril, axis=0)
        for t, flag in self.flags.items():
            unseen[:, t] = flag.rows_of(frame[flag.name]) == flag.unseen_row
        return unseen

    def without_networks(self) -> Self:
        """Return the model that prices by its manuals alone, and so never loads torch."""
        return replace(self, models={key: model.without_network() for key, model in self.models.items()})

    def save(self, path: saving.PathLike) -> None:
        saving.write_model(path, *self.contents())

    def contents(self) -> tuple[dict[str, Any], saving.Arrays]:
        """Return the description and the arrays of its file."""
        arrays: saving.Arrays = {}
        for (k, measure), model in self.models.items():
            arrays |= saving.prefixed(Part(measure, k).id, model.arrays())
        description = {
            "basis": self.basis.model_dump(mode="json"),
            "fits": {Part(measure, k).id: model.fit.model_dump() for (k, measure), model in self.models.items()},
            "priors": self.priors,
            "shares": self.shares,
            "tariff": self.tariff and self.tariff.model_dump(),
            "flags": [(t, flag.model_dump()) for t, flag in self.flags.items()],
        }
        return description, arrays

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: saving.Arrays) -> Self:
        """Rebuild a model from the contents of its file."""
        basis, models = Basis.model_validate(description["basis"]), {}
        for k, measure in WHOLE.models(basis):
            name = Part(measure, k).id
            models[k, measure] = BuhlmannModel.restore(
                FitSummary.model_validate(description["fits"][name]), saving.under(name, arrays)
            )
        tariff = description["tariff"] and TariffPrior.model_validate(description["tariff"])
        flags = {t: Factor.model_validate(flag) for t, flag in description.get("flags", [])}
        return cls(basis, models, description["priors"], description["shares"], tariff, flags)


def _as_members(model: BuhlmannModel, codes: np.ndarray) -> Floats:
    """Return (policies, members) rates. One column stands for all the members of a model without a network."""
    return model.member_rates(codes) if model.uses_network else model.manual_rates(codes)[:, None]


@dataclass(frozen=True)
class PartEstimate:
    """One part of the model, for some policies."""

    price: Floats
    lower: Floats
    upper: Floats
    weight: Floats  # P
    spread: Floats
    attention: Floats  # (policies, factors)
    shares: list[Floats]  # of the price, that rests on each of the part's models


@dataclass(frozen=True)
class CostEstimates:
    """What each of a cost model's models says of some policies. Every part is put together from these."""

    model: CostModel
    frame: pd.DataFrame

    @cached_property
    def scales(self) -> list[Floats]:
        return self.model.scales(self.frame)

    @cached_property
    def each(self) -> dict[Key, RateEstimate]:
        return {key: model.estimate(self.frame) for key, model in self.model.models.items()}

    @cached_property
    def _rates(self) -> dict[Key, Floats]:
        return {key: estimate.members.mean(1) for key, estimate in self.each.items()}

    def price(self, part: Part) -> Floats:
        """Return each policy's price for a part."""
        return np.asarray(part.price(self.model.basis, self.scales, self._rates.__getitem__))

    def explained(self, part: Part) -> PartEstimate:
        """Return a part's price, with its interval, P and attention.

        The models' errors are independent. P and attention are theirs, weighted by their share of the price and by
        their variance between risks.
        """
        basis, keys = self.model.basis, part.models(self.model.basis)
        amounts = part.amounts(basis, self.scales, self._rates.__getitem__)
        price = np.asarray(sum(amounts.values()))
        # A policy with no cover has no price to share out.
        shares = [np.where(price > 0, amounts[k] / np.maximum(price, 1e-300), 1 / len(amounts)) for k, _ in keys]
        between = [share * self.model.models[key].manual_fit.between for share, key in zip(shares, keys, strict=True)]
        total_between = sum(between)
        variance, weight = np.zeros((2, len(price)))
        attention = np.zeros((len(price), len(self.model.factors)))
        for share, model_between, key in zip(shares, between, keys, strict=True):
            estimate, influence = self.each[key], model_between / total_between
            variance += share**2 * estimate.variance
            weight += influence * estimate.weight
            attention[:, self.model.places] += influence[:, None] * estimate.attention

        # The squares of how far the interval reaches each way, in logarithms.
        below = above = Z95**2 * variance
        if part.measure != "frequency":
            for k, amount in amounts.items():
                if basis.perils[k].excess_tables:
                    share = amount / np.maximum(price, 1e-300)
                    below = above = below + Z95**2 * share**2 * basis.perils[k].loading_variance(self.frame)
        if part.measure == "cost":
            below, above = self._with_the_basis(part, amounts, price, below)
        members = part.price(self.model.basis, [scale[:, None] for scale in self.scales], self._members)
        return PartEstimate(
            price=price,
            lower=price / np.exp(np.sqrt(below)),
            upper=price * np.exp(np.sqrt(above)),
            weight=weight,
            spread=np.nan_to_num(spread(np.maximum(members, 1e-300))),
            attention=attention,
            shares=shares,
        )

    def without_loading(self, severity: PartEstimate, peril: int | None) -> PartEstimate:
        """Return a severity without each segment's large-loss loading, which the model learned with its claims."""
        part, basis = Part("severity", peril), self.model.basis
        amounts = part.amounts(basis, self.scales, self._rates.__getitem__)
        plain = sum(
            amount / basis.perils[k].relative_loading(basis.perils[k].excess_relativity(self.frame))
            for k, amount in amounts.items()
        )
        share = plain / np.maximum(severity.price, 1e-300)
        return replace(severity, price=np.asarray(plain), lower=severity.lower * share, upper=severity.upper * share)

    def _members(self, key: Key) -> Floats:
        members = self.each[key].members
        return members if self.model.models[key].uses_network else members[:, :1]

    def _with_the_basis(self, part: Part, amounts: dict[int, Floats], price: Floats, square: Any) -> tuple[Any, Any]:
        """Add the basis's range to an interval's squared reaches. That range follows each policy's mix of perils."""
        basis, sides = self.model.basis, []
        for side in ("below", "above"):
            by_peril = {k: getattr(basis.perils[k].doubt, side) for k in amounts}
            reach = sum(by_peril[k] * amounts[k] for k in amounts) / np.maximum(price, 1e-300)
            if len(amounts) > 1:  # perils' errors partly offset each other, as they do over the whole book
                usual = sum(by_peril[k] * self.model.shares[k] for k in amounts)
                reach = reach * getattr(basis.doubt, side) / max(usual, 1e-12)
            sides.append(square + reach**2)
        return sides[0], sides[1]
