"""A one-layer model as factor tables and a short formula, ready to be written as SQL or ONNX.

For each member, look up one row per factor and add the rows up. With w the sum of the weights and v of the weighted
values, the attended token is (v + cls_value) / (w + 1) in each head. `steps` take it from there to a log frequency.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch

from ctcore.errors import InputError
from ctcore.models.inputs import Floats
from ctcore.models.networks.layers import Linear, Norm
from ctcore.models.networks.lookup import LookupNetwork
from ctcore.models.networks.steps import Residual, ScaledNorm
from ctcore.models.tables.factors import Factor
from ctcore.models.transformer import CredibilityTransformer


@dataclass(frozen=True)
class Step:
    """`linear`: x @ weight + bias. `scale`: x * weight + bias. `keep` notes x, and `add` adds what was noted."""

    kind: Literal["linear", "scale", "standardise", "gelu", "keep", "add"]
    weight: Floats | None = None  # (M, inputs, outputs) or (M, 1, width)
    bias: Floats | None = None  # (M, 1, outputs)


@dataclass(frozen=True)
class Tariff:
    factors: list[Factor]
    weights: Floats  # (M, V, H)
    values: Floats  # (M, V, d), already weighted
    cls_value: Floats  # (M, 1, d)
    steps: list[Step]


def tariff_of(model: CredibilityTransformer) -> Tariff:
    network = model.network_
    if not isinstance(network, LookupNetwork):
        raise InputError("Only a one-layer model (buhlmann or base) is a set of factor tables.")
    table = network.table()
    *steps, last = _translate([*network.after_attention(table), *network.decoder.steps()])
    steps.append(replace(last, bias=last.bias + (network.decoder.offset + np.log(model.fit_.balance))))
    weights = _array(table.weight)
    values = (weights[..., None] * _array(table.value)).reshape(*weights.shape[:2], -1)
    return Tariff(model.fit_.factors, weights, values, _array(table.cls_value), steps)


def _translate(path: Iterable[object]) -> Iterator[Step]:
    for layer in path:
        match layer:
            case Linear():
                yield Step("linear", _array(layer.weight), _array(layer.bias))
            case Norm():
                yield Step("standardise")
                yield Step("scale", _array(layer.gain), _array(layer.bias))
            case ScaledNorm():
                yield from _translate([layer.norm])
                yield Step("scale", _array(layer.scale.expand_as(layer.shift)), _array(layer.shift))
            case torch.nn.GELU():
                yield Step("gelu")
            case Residual():
                yield Step("keep")
                yield from _translate(layer.steps)
                yield Step("add")
            case _:
                raise TypeError(f"A tariff has no step for {layer!r}.")


def _array(tensor: torch.Tensor) -> Floats:
    return tensor.detach().double().numpy()
