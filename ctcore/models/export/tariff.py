"""A one-layer model as factor tables and a short formula, ready to be written as SQL or ONNX.

Look up one row for each factor. The price is the prior's rate, if that is a column, times the exponential of the
offset, the rows' effects and the two-way tables' entries, times the network's mean multiplier.

For each member of a network, with w the sum of the rows' weights and v of their weighted values, the attended token is
(v + cls_value) / (w + 1) in each head. `steps` take it from there to a log multiplier.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from ctcore.errors import InputError
from ctcore.models.buhlmann.model import Buhlmann
from ctcore.models.inputs import Floats
from ctcore.models.networks.layers import Linear, Norm
from ctcore.models.networks.lookup import LookupNetwork
from ctcore.models.networks.steps import Residual, ScaledNorm
from ctcore.models.tables.factors import Factor
from ctcore.models.tables.manual import Grid
from ctcore.models.transformer import CredibilityTransformer


@dataclass(frozen=True)
class Step:
    """`linear`: x @ weight + bias. `scale`: x * weight + bias. `keep` notes x, and `add` adds what was noted."""

    kind: Literal["linear", "scale", "standardise", "gelu", "keep", "add"]
    weight: Floats | None = None  # (M, inputs, outputs) or (M, 1, width)
    bias: Floats | None = None  # (M, 1, outputs)


@dataclass(frozen=True)
class Attention:
    weights: Floats  # (M, V, H)
    values: Floats  # (M, V, d), already weighted
    cls_value: Floats  # (M, 1, d)
    steps: list[Step]


@dataclass(frozen=True)
class Tariff:
    factors: list[Factor]
    offset: float
    effects: Floats  # (V,)
    tables: list[Grid]
    network: Attention | None
    prior_col: str | None = None


def tariff_of(model: CredibilityTransformer) -> Tariff:
    if isinstance(model.fitted_, Buhlmann):
        return on_a_manual(model.fitted_)
    network = model.network_
    if not isinstance(network, LookupNetwork):
        raise InputError("Only a one-layer model (buhlmann or base) is a set of factor tables.")
    table = network.table()
    steps = list(_translate([*network.after_attention(table), *network.decoder.steps()]))
    weights = _array(table.weight)
    values = (weights[..., None] * _array(table.value)).reshape(*weights.shape[:2], -1)
    attention = Attention(weights, values, _array(table.cls_value), steps)
    offset = network.decoder.offset + float(np.log(model.fit_.balance))
    return Tariff(model.fit_.factors, offset, np.zeros(weights.shape[1]), [], attention)


def on_a_manual(model: Buhlmann) -> Tariff:
    network, attention, prior_col = model.network, None, model.about.options.prior_col
    if network.credibility:
        values, at_zero = _array(network.table().values.transpose(0, 1)), _array(network.decoder.at_zero())[..., None]
        credible = Step("scale", np.full_like(at_zero, network.credibility), -network.credibility * at_zero)
        weights = np.tile(_array(network.weights), (len(values), 1, 1))
        attention = Attention(weights, values, 0 * values[:, :1], [*_translate(network.decoder.steps()), credible])
    base = model.base / model.prior if prior_col else model.base
    return Tariff(
        model.fit.factors, float(np.log(base)), model.manual.effects, model.manual.tables, attention, prior_col
    )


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
