"""A cost model whose frequencies are the published models': `base`, `deep`, or one that learns in context.

Severities stay the manual's. Each peril keeps a manual of frequency too, which prices it only if the peril is too small
for a network.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models import saving
from ctcore.models.cost.fitting import LEAST_CLAIMS
from ctcore.models.cost.model import CostModel
from ctcore.models.fit import FittedModel, spread
from ctcore.models.inputs import LEAST_ROWS
from ctcore.models.loading import restore_frequency
from ctcore.portfolio.columns import CLAIMS, EXPOSURE
from ctcore.responses.parts import WHOLE, Key, Part
from ctcore.responses.restated_claims import outcomes

if TYPE_CHECKING:
    from ctcore.models.in_context.model import InContextModel

    FrequencyModel = FittedModel | InContextModel


@dataclass(frozen=True)
class PublishedCostModel(CostModel):
    """The default cost model, with other models of frequency in place of its manuals."""

    frequencies: "dict[int, FrequencyModel]" = field(default_factory=dict)  # by peril

    @classmethod
    def on(
        cls,
        manuals: CostModel,
        rows: pd.DataFrame,
        claims: pd.DataFrame,
        fit_frequency: "Callable[[int, pd.DataFrame], FrequencyModel]",
    ) -> Self:
        """Replace the frequencies of a model that was fitted to these rows and restated claims.

        `fit_frequency` is given a peril's place, and its rows with their `CLAIMS` and `EXPOSURE`.
        """
        basis, models, frequencies = manuals.basis, dict(manuals.models), {}
        for k in range(len(basis.perils)):
            counts, exposure = outcomes(Part("frequency", k), basis, claims, rows)
            covered = rows.assign(**{CLAIMS: counts, EXPOSURE: exposure})[exposure > 0]
            if counts.sum() < LEAST_CLAIMS or len(covered) < LEAST_ROWS:
                continue
            frequencies[k] = fit_frequency(k, covered)
            # Severity was balanced with the manual's frequency. In-context learning keeps its base's total.
            severity = models[k, "severity"]
            expected = _without_context(frequencies[k]).predict(covered) * covered[EXPOSURE].to_numpy()
            amount = outcomes(Part("severity", k), basis, claims, rows)[0].sum()
            shortfall = amount / (expected @ severity.predict(covered))
            models[k, "severity"] = severity.with_balance(severity.fit.balance * shortfall)
        if not frequencies:
            raise InputError(
                f"No peril has the {LEAST_CLAIMS} claims and {LEAST_ROWS} rows that this model needs to learn from. "
                "Choose the default model."
            )
        return cls(**vars(replace(manuals, models=models)), frequencies=frequencies)

    def frequency(self, peril: int) -> "FrequencyModel":
        """Return the model that gives a peril's frequency."""
        return self.frequencies.get(peril, self.first(peril))

    def priced_by(self, key: Key) -> FittedModel:
        return _without_context(self.frequency(key[0])) if key[1] == "frequency" else self.models[key]

    def scales(self, frame: pd.DataFrame) -> list[Floats]:
        """Return what turns each peril's manual frequency into the one that it is priced at."""
        return [
            covers * self.frequency(k).predict(frame) / self.first(k).predict(frame)
            for k, covers in enumerate(self.covered(frame))
        ]

    def prices(self, frame: pd.DataFrame, part: Part = WHOLE) -> Floats:
        def rates(key: Key) -> Floats:
            return (self.frequency(key[0]) if key[1] == "frequency" else self.models[key]).predict(frame)

        return np.asarray(part.price(self.basis, self.covered(frame), rates))

    def member_prices(self, frame: pd.DataFrame, part: Part = WHOLE) -> Floats:
        """Return (policies, members) prices of a part, before any in-context learning."""
        covered = [covers[:, None] for covers in self.covered(frame)]
        return np.asarray(part.price(self.basis, covered, lambda key: self.priced_by(key).member_predictions(frame)))

    def contents(self) -> tuple[dict[str, Any], saving.Arrays]:
        description, arrays = super().contents()
        descriptions = {}
        for k, model in self.frequencies.items():
            descriptions[k], weights = model.contents()
            arrays |= saving.prefixed(f"published-{k}", weights)
        return description | {"frequencies": descriptions}, arrays

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: saving.Arrays) -> Self:
        frequencies = {
            int(k): restore_frequency(stored, saving.under(f"published-{k}", arrays))
            for k, stored in description["frequencies"].items()
        }
        return replace(super().restore(description, arrays), frequencies=frequencies)


def _without_context(model: "FrequencyModel") -> FittedModel:
    return model if isinstance(model, FittedModel) else model.base


@dataclass(frozen=True)
class PublishedEstimates:
    """What such a model says of some policies' frequency and cost. It has no interval for either."""

    model: PublishedCostModel
    frame: pd.DataFrame

    @cached_property
    def _explained(self) -> list[pd.DataFrame]:
        return [self.model.frequency(k).explain(self.frame) for k in range(len(self.model.basis.perils))]

    @cached_property
    def _rates(self) -> dict[Key, Floats]:
        rates: dict[Key, Floats] = {}
        for k, explained in enumerate(self._explained):
            rates[k, "frequency"] = explained["individual"].to_numpy()
            rates[k, "severity"] = self.model.models[k, "severity"].predict(self.frame)
        return rates

    @cached_property
    def _members(self) -> dict[Key, Floats]:
        return {key: self.model.priced_by(key).member_predictions(self.frame) for key in self.model.models}

    def explained(self, part: Part) -> pd.DataFrame:
        """Return a part's `price`, its members' `spread`, `prior_weight`, and `attention_<t>` for each factor.

        P and attention are the frequencies' alone, weighted by each peril's share of the price. A network's are not on
        the scale of a manual's, so the severities' are not mixed in.
        """
        model, covered = self.model, self.model.covered(self.frame)
        amounts = part.amounts(model.basis, covered, self._rates.__getitem__)
        price = np.asarray(sum(amounts.values()))
        columns = ["prior_weight", *(f"attention_{model.factors[t]}" for t in model.places)]
        weights = np.zeros((len(price), 1 + len(model.factors)))
        for k, amount in amounts.items():
            # A policy with no cover has no price to share out.
            share = np.where(price > 0, amount / np.maximum(price, 1e-300), 1 / len(amounts))
            weights[:, [0, *(1 + t for t in model.places)]] += share[:, None] * self._explained[k][columns].to_numpy()
        members = part.price(model.basis, [covers[:, None] for covers in covered], self._members.__getitem__)
        names = ["prior_weight", *(f"attention_{t}" for t in range(len(model.factors)))]
        table = pd.DataFrame(weights, self.frame.index, names)
        table["spread"] = np.nan_to_num(spread(np.maximum(members, 1e-300)))
        return table.astype(np.float32).assign(price=price)
