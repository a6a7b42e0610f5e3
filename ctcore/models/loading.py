"""Opens a model file, as a fitted model or as the estimator that wrote it."""

from typing import TYPE_CHECKING, Any

from ctcore.errors import InputError
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.cost.model import CostModel
from ctcore.models.fit import FitSummary, FittedModel
from ctcore.models.history import FittedHistory
from ctcore.models.saving import Arrays, PathLike, read_model

if TYPE_CHECKING:
    from ctcore.models.cost.estimator import BurningCost
    from ctcore.models.in_context.estimator import ICLCredibilityTransformer
    from ctcore.models.in_context.model import InContextModel
    from ctcore.models.retention.estimator import Retention
    from ctcore.models.transformer import CredibilityTransformer


def load_model(path: PathLike) -> "CredibilityTransformer | ICLCredibilityTransformer | BurningCost | Retention":
    """Open a model that an estimator's `save` wrote.

    It scores on the CPU, wherever it was trained. A model whose price is only tables never loads torch.

    Parameters
    ----------
    path : str or path-like
        The model's file.

    Returns
    -------
    CredibilityTransformer, ICLCredibilityTransformer, BurningCost or Retention
        A fitted estimator of the class that wrote the file.
    """
    description, arrays = read_model(path)
    if "retention" in description:
        from ctcore.models.retention.estimator import Retention

        return Retention._restore(description, arrays)
    estimator = _estimator(_restore(description, arrays), description)
    estimator._history = FittedHistory.restore(description, arrays)
    return estimator


def _estimator(
    model: "FittedModel | CostModel | InContextModel", description: dict[str, Any]
) -> "CredibilityTransformer | ICLCredibilityTransformer | BurningCost":
    from ctcore.models.cost.estimator import BurningCost
    from ctcore.models.transformer import CredibilityTransformer

    if isinstance(model, CostModel):
        return BurningCost._around(model, description.get("arguments", {}))
    if isinstance(model, FittedModel):
        return CredibilityTransformer._around(model)
    from ctcore.models.in_context.estimator import ICLCredibilityTransformer

    return ICLCredibilityTransformer._around(model)


def load_fitted(path: PathLike) -> "FittedModel | CostModel | InContextModel":
    """Open a model file with no estimator around it, and so without the time that scikit-learn takes to import."""
    return _restore(*read_model(path))


def _restore(description: dict[str, Any], arrays: Arrays) -> "FittedModel | CostModel | InContextModel":
    if "retention" in description:
        raise InputError("This is a model of retention, not of claims. Open it with ctcore.load_model.")
    if "frequencies" in description:
        raise InputError("This cost model has a published model's frequency, and opens only in its workspace.")
    return CostModel.restore(description, arrays) if "basis" in description else restore_frequency(description, arrays)


def restore_frequency(description: dict[str, Any], arrays: Arrays) -> "FittedModel | InContextModel":
    """Rebuild a model of frequency from the contents of its file."""
    model: FittedModel
    fit = FitSummary.model_validate(description["fit"])
    if fit.manual:
        model = BuhlmannModel.restore(fit, arrays)
    else:
        from ctcore.models.networks.model import NetworkModel

        model = NetworkModel.restore(fit, arrays)
    if "context" not in description:
        return model
    from ctcore.models.in_context.model import InContextModel

    return InContextModel.restore(model, description, arrays)
