"""ICL-CT as an estimator on data frames."""

from typing import Any, Self

import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models import saving
from ctcore.models.estimator import Estimator
from ctcore.models.history import FittedHistory, HistoryAttributes, HistoryColumns
from ctcore.models.in_context.fitting import fit_in_context
from ctcore.models.in_context.model import ContextFit, InContextModel
from ctcore.models.in_context.phases import ContextNetwork
from ctcore.models.in_context.reference import tokens, unit
from ctcore.models.in_context.search import Vectors
from ctcore.models.inputs import Frame, as_pandas
from ctcore.models.progress import Progress, or_progress_bar
from ctcore.models.transformer import CredibilityTransformer


class ICLCredibilityTransformer(HistoryAttributes, Estimator[InContextModel]):
    """A fitted Credibility Transformer that also consults a pool of policies with known outcomes.

    Each policy gets its own context: the nearest cells of the pool that it may see, and the pool's new experience.

    Parameters
    ----------
    base_ct : CredibilityTransformer
        A fitted model, which is not changed.
    context_k : int, default 64
        The cells in a context.
    context_pool_size : int, default 1000
        The most candidates that are fetched for one policy.
    kappa_init : float, default 1.0
        The starting value of `kappa_`, in years.
    """

    _fitted_by = "fit_icl"

    def __init__(
        self,
        base_ct: CredibilityTransformer,
        context_k: int = 64,
        context_pool_size: int = 1000,
        kappa_init: float = 1.0,
    ) -> None:
        if not 1 <= context_k <= context_pool_size:
            raise InputError("context_k must be at least 1 and at most context_pool_size.")
        if not kappa_init > 0:
            raise InputError(f"kappa_init must be above 0, not {kappa_init}.")
        self.base_ct, self.context_k = base_ct, context_k
        self.context_pool_size, self.kappa_init = context_pool_size, kappa_init

    def fit_icl(
        self,
        df: Frame,
        claims_col: str = "claims",
        exposure_col: str = "exposure",
        *,
        policy_col: str | None = None,
        time_col: str | None = None,
        history_col: str | None = None,
        fine_tune: bool = False,
        progress: Progress | None = None,
    ) -> Self:
        """Learn how far to heed each policy's context.

        Parameters
        ----------
        df : data frame
            The base model's learning set, which becomes the default pool.
        claims_col : str, default "claims"
            The column of claim counts.
        exposure_col : str, default "exposure"
            The column of years of exposure.
        policy_col : str, optional
            The column that identifies a policy, which never sees its own rows. Without it, rows with the same factor
            values are taken for one policy.
        time_col : str, optional
            A column of dates or numbers. A policy then sees only earlier rows.
        history_col : str, optional
            The column that names a risk, such as a policy, a fleet or a scheme. Its earlier rows in the pool then move
            its price, as far as they are credible. It needs `time_col`. By default, both are the base model's.
        fine_tune : bool, default False
            Whether to go on to phase 3, which also trains a copy of the base network.
        progress : callable, optional
            Is called as `progress(share, learning_curve)` in place of the progress bar, and can raise to stop the fit.

        Returns
        -------
        self
        """
        base, frame = self.base_ct.model_, as_pandas(df)
        columns = None
        if inherited := self.base_ct._history and self.base_ct._history.columns:
            history_col, time_col = history_col or inherited.risk, time_col or inherited.time
        if history_col:
            columns = HistoryColumns.checked(frame, history_col, time_col, exposure_col, claims_col)
        fit = ContextFit(
            context_k=self.context_k,
            context_pool_size=self.context_pool_size,
            kappa_init=self.kappa_init,
            claims_col=claims_col,
            exposure_col=exposure_col,
            policy_col=policy_col,
            time_col=time_col,
        )
        with or_progress_bar(progress, "Learning from context") as report:
            self._model = fit_in_context(base, fit, frame, report, fine_tune=fine_tune)
        self._history = None
        if columns:
            by_factors = base.explain(frame)
            rows = columns.counted_rows(frame, by_factors["individual"].to_numpy())
            self._history = FittedHistory.fitted(frame, columns, rows, by_factors)
        return self

    def predict(self, df: Frame, reference_pool: Frame | None = None) -> Floats:
        """Return each row's annual claim frequency.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.
        reference_pool : data frame, optional
            Policies with known outcomes, with the columns of `fit_icl`'s data, which is the default. To add experience,
            append the new rows to that data.

        Returns
        -------
        ndarray of shape (rows,)
        """
        df, pool = as_pandas(df), _as_pool(reference_pool)
        prices = self.model_.predict(df, pool)
        return prices * context.multiplier(df) if (context := self._context(pool)) else prices

    def member_predictions(self, df: Frame, reference_pool: Frame | None = None) -> Floats:
        """Return each member's annual frequencies, whose mean is the price.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.
        reference_pool : data frame, optional
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows, members)
        """
        df, pool = as_pandas(df), _as_pool(reference_pool)
        prices = self.model_.member_predictions(df, pool)
        return prices * context.multiplier(df)[:, None] if (context := self._context(pool)) else prices

    def credibility_weights(self, df: Frame, reference_pool: Frame | None = None) -> Floats:
        """Return P, each row's weight on the prior. On a manual rate it takes in the pool's new experience.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.
        reference_pool : data frame, optional
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows,)
        """
        if reference_pool is None:
            return self.base_ct.credibility_weights(df)
        weights: Floats = self.explain(df, reference_pool)["prior_weight"].to_numpy()
        return weights

    def explain(self, df: Frame, reference_pool: Frame | None = None) -> pd.DataFrame:
        """Return each row's price, with the steps to it from the base model's.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.
        reference_pool : data frame, optional
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            The base model's columns, with `individual` the in-context price. `base` is the base model's price, and
            `with_context` the price after neighbours, residuals and borrowing for unseen levels. That is multiplied by
            `experience_multiplier`. The other `experience_` columns are for the value whose new experience moves the
            policy most. With `history_col`, all that gives `without_history`, which `history_multiplier` multiplies.
        """
        df, pool = as_pandas(df), _as_pool(reference_pool)
        explained = self.model_.explain(df, pool)
        return context.explained(df, explained) if (context := self._context(pool)) else explained

    def comparables(self, policy: Frame, reference_pool: Frame | None = None) -> pd.DataFrame:
        """Return the context behind one policy's price.

        Parameters
        ----------
        policy : data frame
            Exactly one row.
        reference_pool : data frame, optional
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            The cells' factor values, nearest first, with `context_exposure`, `context_claims`, `context_credibility`
            and `context_attention`.
        """
        return self.model_.comparables(as_pandas(policy), _as_pool(reference_pool))

    def pool_hash(self, reference_pool: Frame | None = None) -> str:
        """Return a name for a pool's content, whatever the order of its rows.

        Parameters
        ----------
        reference_pool : data frame, optional
            As for `predict`.

        Returns
        -------
        str
        """
        return self.model_.pool_hash(_as_pool(reference_pool))

    def search_keys(self, df: Frame) -> Vectors:
        """Return the unit vectors by which policies are compared: every member's CLS token, end to end.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.

        Returns
        -------
        ndarray of shape (rows, members x token width)
        """
        return unit(tokens(self.base_ct.model_, self.base_ct.encode(df)))

    def save(self, path: saving.PathLike) -> None:
        """Write the fitted model as one file. It holds the default pool, so it is as confidential as the policies are.

        Parameters
        ----------
        path : str or path-like
            The file to write. Its folder must exist.
        """
        contents = self.model_.contents()
        saving.write_model(path, *(self._history.added_to(*contents) if self._history else contents))

    @property
    def fit_(self) -> ContextFit:
        """The settings and columns that were used, and each phase's learning curve."""
        return self.model_.fit

    @property
    def network_(self) -> ContextNetwork:
        """The torch module."""
        return self.model_.network

    @property
    def pool_(self) -> pd.DataFrame:
        """The default pool: the columns that the model needs, of the data given to `fit_icl`."""
        return self.model_.default_pool

    @property
    def kappa_(self) -> float:
        """Years of exposure at which a neighbour's outcome counts by half, averaged over members."""
        return float(self.network_.layers.log_kappa.exp().mean())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments.

        Parameters
        ----------
        deep : bool
            Ignored. The base model is already fitted, so its settings are not offered for change.

        Returns
        -------
        dict
        """
        params: dict[str, Any] = super().get_params(deep=False)
        return params

    def _context(self, pool: pd.DataFrame | None) -> FittedHistory | None:
        """Return any fitted history, with the pool as its past."""
        if pool is None or not self._history:
            return self._history
        return self._history.on_past(pool, self.model_.base.predict(pool))

    def __sklearn_clone__(self) -> Self:
        """Return an unfitted copy that shares the base model, which scikit-learn would strip of its fit."""
        return type(self)(**self.get_params())

    @classmethod
    def _around(cls, model: InContextModel) -> Self:
        """Return an estimator that holds a fitted model, and has the settings that it was fitted with."""
        fit = model.fit
        estimator = cls(
            CredibilityTransformer._around(model.base), fit.context_k, fit.context_pool_size, fit.kappa_init
        )
        estimator._model = model
        return estimator


def _as_pool(reference_pool: Frame | None) -> pd.DataFrame | None:
    return None if reference_pool is None else as_pandas(reference_pool)
