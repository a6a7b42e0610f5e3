"""The Credibility Transformer by scikit-learn's conventions."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_tweedie_score
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import validate_data

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.estimator import Estimator
from ctcore.models.fit import Interactions
from ctcore.models.inputs import LEAST_ROWS, Frame, as_pandas, is_frame, refuse_rows
from ctcore.models.networks.settings import Architecture
from ctcore.models.transformer import CredibilityTransformer

Features = Sequence[str | int]  # names or positions


class _OnFewRows(CredibilityTransformer):
    """A model for any number of rows, as scikit-learn expects. A manual rate can be one, as it shrinks to the mean."""

    _least_rows = 1


class CredibilityRegressor(RegressorMixin, Estimator[CredibilityTransformer]):  # type: ignore[misc]
    """A `CredibilityTransformer` with scikit-learn's `fit(X, y, sample_weight)`.

    The weights' scale matters, since credibility rests on the number of claims, `y * sample_weight`. On fewer than 100
    rows the default architecture has no interactions.

    A weight of 2 is one risk seen for two years. Two copies of a row are two risks that agree, which is more evidence
    wherever risks differ by more than chance. So the two can give different prices.

    Parameters
    ----------
    categorical_features : sequence of str or int, or "from_dtype", default "from_dtype"
        The categorical features, by name or position. By default, those that hold categories, text or booleans.
    increasing_features, decreasing_features : sequence of str or int
        Continuous features with which the price must never fall, or never rise.
    architecture, interactions, embedding_dim, n_runs, epochs
        As for `CredibilityTransformer`.
    random_state : int, RandomState or None, default 0
        The seed, or a generator to draw it from.

    Attributes
    ----------
    model_ : CredibilityTransformer
        The fitted model.
    """

    # Where metadata routing is on, exposure reaches both without being asked for.
    __metadata_request__fit: ClassVar = {"sample_weight": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        *,
        categorical_features: Features | Literal["from_dtype"] = "from_dtype",
        increasing_features: Features = (),
        decreasing_features: Features = (),
        architecture: Architecture = "buhlmann",
        interactions: Interactions = "network",
        embedding_dim: int | None = None,
        n_runs: int | None = None,
        epochs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.categorical_features = categorical_features
        self.increasing_features, self.decreasing_features = increasing_features, decreasing_features
        self.architecture, self.interactions, self.embedding_dim = architecture, interactions, embedding_dim
        self.n_runs, self.epochs, self.random_state = n_runs, epochs, random_state

    def fit(self, X: Frame | ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from claims a year, weighted by exposure.

        Parameters
        ----------
        X : data frame or array-like of shape (rows, features)
            The rating factors.
        y : array-like of shape (rows,)
            Claims a year.
        sample_weight : array-like of shape (rows,), optional
            Years of exposure, which are 1 by default.

        Returns
        -------
        self
        """
        frame = self._frame(X, reset=True)
        claims, exposure = _claims_and_exposure(frame, y, sample_weight)
        if isinstance(self.categorical_features, str) and self.categorical_features == "from_dtype":
            categorical = [name for name in frame if _holds_levels(frame[name])]
        else:
            categorical = self._named("categorical_features")
        continuous = [name for name in frame if name not in categorical]
        if not is_frame(X):
            frame = frame.fillna(np.nan).astype(dict.fromkeys(continuous, float))
        claims_col, exposure_col = _unused("y", frame), _unused("sample_weight", frame)
        self._model = self._unfitted(int((exposure > 0).sum())).fit(
            frame.assign(**{claims_col: claims, exposure_col: exposure}),
            claims_col,
            exposure_col,
            categorical,
            continuous,
            increasing_cols=self._named("increasing_features"),
            decreasing_cols=self._named("decreasing_features"),
            progress=lambda *_: None,
        )
        return self

    def predict(self, X: Frame | ArrayLike) -> Floats:
        """Return each row's annual claim frequency.

        Parameters
        ----------
        X : data frame or array-like of shape (rows, features)
            The rating factors.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self.model_.predict(self._frame(X, reset=False))

    def score(self, X: Frame | ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return D², the share of a flat rate's Poisson deviance that the prices explain.

        Parameters
        ----------
        X : data frame or array-like of shape (rows, features)
            The rating factors.
        y : array-like of shape (rows,)
            Claims a year.
        sample_weight : array-like of shape (rows,), optional
            Years of exposure, which are 1 by default.

        Returns
        -------
        float
        """
        return float(d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.positive_only = True
        return tags

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if is_frame(X):
            X = as_pandas(X)
        else:
            # NumPy would turn a list's numbers into text, were there any text beside them.
            kind = object if isinstance(X, list | tuple) else None
            X = check_array(X, dtype=kind, ensure_all_finite=False, estimator=self, input_name="X")
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            # Kept apart from `feature_names_in_`, which shap sets to None before it passes bare arrays.
            unnamed = [f"x{place}" for place in range(self.n_features_in_)]
            self._columns: list[str] = list(getattr(self, "feature_names_in_", unnamed))
        return pd.DataFrame(X).set_axis(self._columns, axis=1)

    def _named(self, setting: str) -> list[str]:
        given, names = getattr(self, setting), self._columns
        if isinstance(given, str) or not np.iterable(given):
            raise InputError(f"{setting} must be a list of column names or positions, not {given!r}.")
        by_place = dict(enumerate(names))
        chosen = []
        for feature in given:
            # A mask's True and False would otherwise be read as columns 1 and 0.
            if isinstance(feature, bool | np.bool_) or by_place.get(feature, feature) not in names:
                raise InputError(f"{setting} has {feature!r}, which is not the name or position of a column of X.")
            chosen.append(by_place.get(feature, feature))
        return [name for name in names if name in chosen]

    def _unfitted(self, rows: int) -> CredibilityTransformer:
        seed = self.random_state
        model = CredibilityTransformer(
            embedding_dim=self.embedding_dim,
            n_runs=self.n_runs,
            architecture=self.architecture,
            interactions=self.interactions,
            random_state=int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)),
            epochs=self.epochs,
        )
        if rows < LEAST_ROWS and self.architecture == "buhlmann":
            return _OnFewRows(**model.get_params()).set_params(interactions="none")
        return model


def _claims_and_exposure(frame: pd.DataFrame, y: ArrayLike, sample_weight: ArrayLike | None) -> tuple[Floats, Floats]:
    if y is None:
        raise InputError("CredibilityRegressor requires y to be passed, but the target y is None.")
    rate = _amounts(y, "y", frame)
    exposure = np.ones(len(frame)) if sample_weight is None else _amounts(sample_weight, "sample_weight", frame)
    if not exposure.any():
        raise InputError("Every sample_weight is zero, so there is no exposure to learn from.")
    claims = rate * exposure
    # Dividing by exposure and multiplying again leaves a count a rounding error from whole.
    return np.where(np.isclose(claims, claims.round(), rtol=1e-6, atol=0), claims.round(), claims), exposure


def _amounts(given: ArrayLike, name: str, frame: pd.DataFrame) -> Floats:
    checked = check_array(given, dtype=np.float64, ensure_2d=False, input_name=name)
    values: Floats = column_or_1d(checked, warn=True)
    check_consistent_length(frame, values)
    refuse_rows(pd.Series(values, frame.index, name=name), values < 0, "negative")
    return values


def _holds_levels(column: "pd.Series") -> bool:
    return pd.api.types.infer_dtype(column.dropna()) in ("categorical", "string", "boolean")


def _unused(name: str, frame: pd.DataFrame) -> str:
    while name in frame:
        name += "_"
    return name
