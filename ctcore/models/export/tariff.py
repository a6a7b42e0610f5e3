"""A one-layer model as factor tables and a short formula, ready to be written as SQL or ONNX.

For each member, look up one row per factor and add the rows up. With w the sum of the weights and v of the weighted
values, the attended token is (v + cls_value) / (w + 1) in each head. `steps` take it from there to a log frequency.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from ctcore.errors import InputError
from ctcore.models.inputs import Floats
from ctcore.models.networks.layers import Linear, Norm
from ctcore.models.networks.one_layer import GAIN, OneLayerNetwork
from ctcore.models.tables.factors import Factor
from ctcore.models.transformer import CredibilityTransformer

NORM_EPSILON = 1e-5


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
    if not isinstance(network, OneLayerNetwork):
        raise InputError("Only a one-layer model (buhlmann or base) is a set of factor tables.")
    table = network.table()
    cls_value = _array(table.cls_value)
    if network.gated:
        steps = [Step("scale", np.full_like(cls_value, GAIN), -GAIN * cls_value)]
    else:
        scale = _array(network.attention_scale) * np.ones_like(cls_value)
        steps = [*_norm(network.attention_norm), Step("scale", scale, _array(table.cls_token))]
    steps += [
        Step("keep"),
        *_norm(network.inner_norm),
        _linear(network.expand),
        Step("gelu"),
        _linear(network.contract),
    ]
    steps += [*_norm(network.output_norm), Step("add"), _linear(network.decoder.hidden), Step("gelu")]
    steps.append(_linear(network.decoder.output, network.decoder.offset + np.log(model.fit_.balance)))
    values = _array(table.weight)[..., None] * _array(table.value)
    return Tariff(model.fit_.factors, _array(table.weight), values.reshape(*values.shape[:2], -1), cls_value, steps)


def _array(tensor: torch.Tensor) -> Floats:
    return tensor.detach().double().numpy()


def _linear(layer: Linear, shift: float = 0.0) -> Step:
    return Step("linear", _array(layer.weight), _array(layer.bias) + shift)


def _norm(layer: torch.nn.Module) -> list[Step]:
    return (
        [Step("standardise"), Step("scale", _array(layer.gain), _array(layer.bias))] if isinstance(layer, Norm) else []
    )
