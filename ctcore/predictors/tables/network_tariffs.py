"""Translates a fitted model's torch network into the tables and steps that a rating engine loads."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.buhlmann.network import InteractionNetwork
from ctcore.models.fit import FittedModel
from ctcore.models.networks.layers import Linear, Norm
from ctcore.models.networks.lookup import LookupNetwork
from ctcore.models.networks.steps import Residual, ScaledNorm
from ctcore.tariff.tables import Attention, NetworkStep, Tariff


def of_lookup_network(model: FittedModel) -> Tariff:
    """Return the tariff of a model that is one layer of attention and nothing else."""
    network = model.network
    if not isinstance(network, LookupNetwork):
        raise InputError("Only a one-layer model (buhlmann or base) is a set of factor tables.")
    table = network.table()
    steps = list(_translate([*network.after_attention(table), *network.decoder.steps()]))
    weights = _array(table.weight)
    values = (weights[..., None] * _array(table.value)).reshape(*weights.shape[:2], -1)
    attention = Attention(weights, values, _array(table.cls_value), steps)
    offset = network.decoder.offset + float(np.log(model.fit.balance))
    return Tariff(model.fit.factors, offset, np.zeros(weights.shape[1]), [], attention)


def interactions_of(network: InteractionNetwork) -> Attention:
    """Return the default model's network, with its credibility as the last step."""
    values, at_zero = _array(network.table().values.transpose(0, 1)), _array(network.decoder.at_zero())[..., None]
    credible = NetworkStep("scale", np.full_like(at_zero, network.credibility), -network.credibility * at_zero)
    weights = np.tile(_array(network.weights), (len(values), 1, 1))
    return Attention(weights, values, 0 * values[:, :1], [*_translate(network.decoder.steps()), credible])


def _translate(path: Iterable[object]) -> Iterator[NetworkStep]:
    for layer in path:
        match layer:
            case Linear():
                yield NetworkStep("linear", _array(layer.weight), _array(layer.bias))
            case Norm():
                yield NetworkStep("standardise")
                yield NetworkStep("scale", _array(layer.gain), _array(layer.bias))
            case ScaledNorm():
                yield from _translate([layer.norm])
                yield NetworkStep("scale", _array(layer.scale.expand_as(layer.shift)), _array(layer.shift))
            case torch.nn.GELU():
                yield NetworkStep("gelu")
            case Residual():
                yield NetworkStep("keep")
                yield from _translate(layer.steps)
                yield NetworkStep("add")
            case _:
                raise TypeError(f"A tariff has no step for {layer!r}.")


def _array(tensor: torch.Tensor) -> Floats:
    return tensor.detach().double().numpy()
