"""A one-layer model as factor tables and a short formula, ready to be written as SQL or ONNX.

Look up one row for each factor. The price is the prior's rate, if that is a column, times the exponential of the
offset, the rows' effects and the two-way tables' entries, times the network's mean multiplier.

For each member of a network, with w the sum of the rows' weights and v of their weighted values, the attended token is
(v + cls_value) / (w + 1) in each head. `steps` take it from there to a log multiplier.
"""

from dataclasses import dataclass
from typing import Literal

from ctcore.arrays import Floats
from ctcore.models.manual.factors import Factor
from ctcore.models.manual.manual import TwoWayTable


@dataclass(frozen=True)
class NetworkStep:
    """One operation of an exported network.

    `linear`: x @ weight + bias. `scale`: x * weight + bias. `keep` notes x, and `add` adds what was noted.
    """

    kind: Literal["linear", "scale", "standardise", "gelu", "keep", "add"]
    weight: Floats | None = None  # (M, inputs, outputs) or (M, 1, width)
    bias: Floats | None = None  # (M, 1, outputs)


@dataclass(frozen=True)
class Attention:
    """A one-layer network as tables to look up, and the steps that follow."""

    weights: Floats  # (M, V, H)
    values: Floats  # (M, V, d), already weighted
    cls_value: Floats  # (M, 1, d)
    steps: list[NetworkStep]


@dataclass(frozen=True)
class Tariff:
    """One model's tables of log relativities, and any network."""

    factors: list[Factor]
    offset: float
    effects: Floats  # (V,)
    tables: list[TwoWayTable]
    network: Attention | None
    prior_col: str | None = None
