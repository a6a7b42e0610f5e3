"""A model file is safetensors with a JSON description in its header. Nothing is unpickled."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from ctcore.errors import InputError
from ctcore.outputs import replacing

MODEL_FORMAT = 3
Arrays = dict[str, NDArray[Any]]
PathLike = str | os.PathLike[str]


def write_model(path: PathLike, description: dict[str, Any], arrays: Arrays) -> None:
    """Write a model file in today's format, whole or not at all."""
    target = Path(path)
    if not target.parent.is_dir():
        raise InputError(f"There is no folder {target.parent} to save the model in.")
    header = json.dumps({"format": MODEL_FORMAT} | description, sort_keys=True)
    with replacing(target) as draft:
        safetensors.numpy.save_file(arrays, draft, {"ctcore": header})


def read_model(path: PathLike) -> tuple[dict[str, Any], Arrays]:
    """Return a model file's description and arrays."""
    try:
        with safetensors.safe_open(Path(path), "numpy") as file:
            description = json.loads(file.metadata()["ctcore"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a ctcore model, or is damaged.") from error
    if description["format"] > MODEL_FORMAT:
        raise InputError(
            f"{path} has model format {description['format']}, and this ctcore reads up to {MODEL_FORMAT}. "
            "Upgrade ctcore to open it."
        )
    return description, arrays


def weights_of(network: Any) -> Arrays:
    """Return a torch module's state as arrays."""
    return {name: np.ascontiguousarray(weight.numpy()) for name, weight in network.state_dict().items()}


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays with a prefix on their names."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays whose names have a prefix, without it."""
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
