"""What ctcore's estimators add to scikit-learn's base class."""

from typing import Any, ClassVar, Generic, Self, TypeVar

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ctcore.errors import InputError

ModelT = TypeVar("ModelT")


class UnfittedError(InputError, NotFittedError):  # type: ignore[misc]
    """The error for an estimator that is used before it is fitted, which ctcore and scikit-learn both recognise."""


class Estimator(BaseEstimator, Generic[ModelT]):  # type: ignore[misc]
    """An estimator's settings, and the fitted model that they lead to. A subclass's `fit` puts that in `_model`."""

    _model: ModelT | None = None
    _fitted_by: ClassVar[str] = "fit"

    @property
    def model_(self) -> ModelT:
        """The fitted model."""
        if self._model is None:
            raise UnfittedError(f"This model has not been fitted. Call {self._fitted_by} first.")
        return self._model

    def set_params(self, **params: Any) -> Self:
        """Change some settings, or none if the constructor would refuse them.

        Parameters
        ----------
        **params
            New values for the constructor's arguments.

        Returns
        -------
        self
        """
        settings = self.get_params(deep=False)
        if unknown := params.keys() - settings.keys():
            raise InputError(f"{type(self).__name__} has no setting {min(unknown)!r}.")
        type(self)(**settings | params)  # which checks them
        super().set_params(**params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None
