"""The network that each architecture's name stands for, with its default settings and its device."""

from typing import Any

import torch

from ctcore.errors import InputError
from ctcore.models.networks.base import BaseNetwork
from ctcore.models.networks.deep import DeepNetwork
from ctcore.models.networks.network import Network
from ctcore.models.networks.settings import Architecture, DataSize, NetworkSettings

NETWORKS: dict[Architecture, type[Network]] = {"base": BaseNetwork, "deep": DeepNetwork}


def network_class(architecture: Architecture) -> type[Network]:
    """Return the class of a model that is a network throughout. Only in format 1 is `buhlmann` such a model."""
    if architecture == "buhlmann":
        from ctcore.legacy.gated_network import GatedNetwork

        return GatedNetwork
    return NETWORKS[architecture]


def choose_settings(architecture: Architecture, size: DataSize, **given: Any) -> NetworkSettings:
    """Return the architecture's defaults for a learning set of this size, with any of `given` that are set."""
    defaults = NETWORKS[architecture].default_settings(size, given.get("embedding_dim"))
    chosen = defaults | {name: value for name, value in given.items() if value is not None}
    return NetworkSettings(architecture=architecture, **chosen)


def choose_device(architecture: Architecture, device: str) -> str:
    """Return the device to train on, given the user's choice or "auto"."""
    if device == "auto":
        is_heavy = architecture in NETWORKS and NETWORKS[architecture].heavy
        return "cuda" if is_heavy and torch.cuda.is_available() else "cpu"
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise InputError("No GPU is available to torch here. Use device='auto' or 'cpu'.")
    return device
