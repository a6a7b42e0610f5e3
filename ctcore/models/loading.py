"""Opens a model file as the estimator that wrote it."""

from ctcore.models.cost.estimator import BurningCost
from ctcore.models.in_context.estimator import ICLCredibilityTransformer
from ctcore.models.saving import PathLike, read_model
from ctcore.models.transformer import CredibilityTransformer


def load_model(path: PathLike) -> CredibilityTransformer | ICLCredibilityTransformer | BurningCost:
    """Open a model written by `save`. It scores on the CPU, wherever it was trained."""
    description, arrays = read_model(path)
    if "basis" in description:
        return BurningCost.restore(description, arrays)
    kind = ICLCredibilityTransformer if "context" in description else CredibilityTransformer
    return kind.restore(description, arrays)
