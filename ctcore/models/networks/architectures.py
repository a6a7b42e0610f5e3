"""The network that each architecture's name stands for."""

from typing import Any

from ctcore.legacy.gated_network import GatedNetwork
from ctcore.models.networks.base import BaseNetwork
from ctcore.models.networks.deep import DeepNetwork
from ctcore.models.networks.network import Network
from ctcore.models.networks.settings import Architecture, DataSize, NetworkSettings

NETWORKS: dict[Architecture, type[Network]] = {
    "buhlmann": GatedNetwork,  # as model format 1 stored it; the name now trains the model in `buhlmann/`
    "base": BaseNetwork,
    "deep": DeepNetwork,
}


def choose_settings(architecture: Architecture, size: DataSize, **given: Any) -> NetworkSettings:
    """The architecture's defaults for a learning set of this size. Any of `given` that is set takes their place."""
    defaults = NETWORKS[architecture].default_settings(size, given.get("embedding_dim"))
    chosen = defaults | {name: value for name, value in given.items() if value is not None}
    return NetworkSettings(architecture=architecture, **chosen)
