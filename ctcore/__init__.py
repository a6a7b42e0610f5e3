"""Credibility Transformers for claim frequency and cost, and the tools to govern them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctcore.errors import InputError

if TYPE_CHECKING:
    from ctcore.models.cost.estimator import BurningCost
    from ctcore.models.in_context.estimator import ICLCredibilityTransformer
    from ctcore.models.loading import load_model
    from ctcore.models.regressor import CredibilityRegressor
    from ctcore.models.retention.estimator import Retention
    from ctcore.models.transformer import CredibilityTransformer

__version__ = "0.3.0"
__all__ = [
    "BurningCost",
    "CredibilityRegressor",
    "CredibilityTransformer",
    "ICLCredibilityTransformer",
    "InputError",
    "Retention",
    "load_model",
]

_MODULES = {
    "BurningCost": "cost.estimator",
    "CredibilityRegressor": "regressor",
    "CredibilityTransformer": "transformer",
    "ICLCredibilityTransformer": "in_context.estimator",
    "Retention": "retention.estimator",
    "load_model": "loading",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that pages and commands start without torch."""
    if name not in _MODULES:
        raise AttributeError(f"module 'ctcore' has no attribute {name!r}")
    return getattr(import_module(f"ctcore.models.{_MODULES[name]}"), name)
