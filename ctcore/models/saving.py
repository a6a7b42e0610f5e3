"""A model file is safetensors with a JSON description in its header. Nothing is unpickled."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors.numpy
from numpy.typing import NDArray

from ctcore.errors import InputError

if TYPE_CHECKING:
    from ctcore.models.in_context.estimator import ICLCredibilityTransformer
    from ctcore.models.transformer import CredibilityTransformer

MODEL_FORMAT = 1
Arrays = dict[str, NDArray[Any]]
PathLike = str | os.PathLike[str]


def write_model(path: PathLike, description: dict[str, Any], arrays: Arrays) -> None:
    header = json.dumps({"format": MODEL_FORMAT} | description, sort_keys=True)
    safetensors.numpy.save_file(arrays, Path(path), {"ctcore": header})


def read_model(path: PathLike) -> tuple[dict[str, Any], Arrays]:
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


def load_model(path: PathLike) -> "CredibilityTransformer | ICLCredibilityTransformer":
    """Open a model written by `save`. It scores on the CPU, wherever it was trained."""
    from ctcore.models.in_context.estimator import ICLCredibilityTransformer
    from ctcore.models.transformer import CredibilityTransformer

    description, arrays = read_model(path)
    kind = ICLCredibilityTransformer if "context" in description else CredibilityTransformer
    return kind.restore(description, arrays)


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
