"""A cost model can be looked at whole or in part: its cost, frequency or severity, for all perils or for one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np

from ctcore.indication.basis import Basis

Measure = Literal["cost", "frequency", "severity"]


@dataclass(frozen=True)
class Part:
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

    def models(self, basis: Basis) -> list[tuple[int, Measure]]:
        """List the perils' frequency and severity models that it rests on."""
        measures: list[Measure] = ["frequency", "severity"] if self.measure == "cost" else [self.measure]
        return [(k, measure) for k in self.perils(basis) for measure in measures]

    def amounts(self, basis: Basis, frequency: Sequence[Any], severity: Sequence[Any]) -> dict[int, Any]:
        """Return each peril's piece of the price. `frequency` is nil where a peril is not covered."""
        perils = self.perils(basis)
        if self.measure == "frequency":
            return {k: frequency[k] for k in perils}
        if self.measure == "cost":
            return {k: frequency[k] * severity[k] * basis.perils[k].loading for k in perils}
        if len(perils) == 1:
            return {k: severity[k] for k in perils}
        claims = np.maximum(sum(frequency[k] for k in perils), 1e-300)
        return {k: severity[k] * frequency[k] / claims for k in perils}

    def price(self, basis: Basis, frequency: Sequence[Any], severity: Sequence[Any]) -> Any:
        return sum(self.amounts(basis, frequency, severity).values())


WHOLE = Part()


def parts_of(basis: Basis) -> list[Part]:
    """List every part of a cost model, starting with the whole."""
    perils = [None, *range(len(basis.perils))] if len(basis.perils) > 1 else [None]
    return [Part(measure, peril) for peril in perils for measure in get_args(Measure)]
