"""A cost model can be looked at whole or in part: its cost, frequency or severity, for all perils or for one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np

from ctcore.indication.basis import Basis

Measure = Literal["cost", "frequency", "severity"]
Key = tuple[int, Measure]  # names a model by its peril, and by what it measures


def components(basis: Basis) -> tuple[Measure, ...]:
    """Name the models whose product is a peril's cost. With no counts, one Tweedie model gives it whole."""
    return ("frequency", "severity") if basis.has_counts else ("cost",)


def multiplier(basis: Basis, peril: int) -> float:
    """Return what multiplies that product. A model of cost has learned the large-loss loading with the claims."""
    return basis.perils[peril].loading if basis.has_counts else 1.0


@dataclass(frozen=True)
class Part:
    """A view of a cost model: one measure, for one peril or for all."""

    measure: Measure = "cost"
    peril: int | None = None  # a place in the basis's perils; None for all of them

    @property
    def id(self) -> str:
        return self.measure if self.peril is None else f"{self.measure}-{self.peril}"

    @classmethod
    def named(cls, name: str) -> Self:
        """Return the part with this id, or the whole if the id is empty."""
        measure: Any
        measure, _, peril = name.partition("-")
        return cls(measure or "cost", int(peril) if peril else None)

    def perils(self, basis: Basis) -> Sequence[int]:
        return range(len(basis.perils)) if self.peril is None else [self.peril]

    def models(self, basis: Basis) -> list[Key]:
        """List the perils' models that it rests on."""
        measures = components(basis) if self.measure == "cost" else (self.measure,)
        return [(k, measure) for k in self.perils(basis) for measure in measures]

    def amounts(self, basis: Basis, scales: Sequence[Any], rates: Callable[[Key], Any]) -> dict[int, Any]:
        """Return each peril's piece of the price.

        `rates` gives each model's rates. `scales` multiply each peril's first, and are nil where it is not covered.
        """
        perils = self.perils(basis)
        first = {k: rates((k, components(basis)[0])) * scales[k] for k in perils}
        if self.measure == "frequency" or not basis.has_counts:
            return first
        severity = {k: rates((k, "severity")) for k in perils}
        if self.measure == "cost":
            return {k: first[k] * severity[k] * basis.perils[k].loading for k in perils}
        if len(perils) == 1:
            return severity
        claims = np.maximum(sum(first.values()), 1e-300)
        return {k: severity[k] * first[k] / claims for k in perils}

    def price(self, basis: Basis, scales: Sequence[Any], rates: Callable[[Key], Any]) -> Any:
        return sum(self.amounts(basis, scales, rates).values())


WHOLE = Part()


def parts_of(basis: Basis) -> list[Part]:
    """List every part of a cost model, starting with the whole."""
    perils = [None, *range(len(basis.perils))] if len(basis.perils) > 1 else [None]
    measures = get_args(Measure) if basis.has_counts else ("cost",)
    return [Part(measure, peril) for peril in perils for measure in measures]
