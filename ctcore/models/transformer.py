"""The Credibility Transformer as an estimator on data frames."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from importlib import import_module
from typing import Any, Self, get_args

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models import saving
from ctcore.models.buhlmann import exhibits
from ctcore.models.buhlmann.fitting import fit_buhlmann
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.estimator import Estimator
from ctcore.models.fit import FitSummary, FittedModel, Interactions, ManualOptions, TrainingData
from ctcore.models.history import FittedHistory, HistoryAttributes, HistoryColumns, refuse_reserved
from ctcore.models.inputs import LEAST_ROWS, Frame, as_pandas, check_prior_total, outcomes, prior_rates, require_columns
from ctcore.models.manual.factors import Codes, check_names
from ctcore.models.manual.manual import Manual
from ctcore.models.networks.settings import Architecture
from ctcore.models.progress import Progress, or_progress_bar

TIMED_ROWS = 50_000


class CredibilityTransformer(HistoryAttributes, Estimator[FittedModel]):
    """An ensemble of Credibility Transformers for annual claim frequency.

    Parameters
    ----------
    embedding_dim : int, optional
        The width of a value's embedding. By default the architecture chooses it.
    alpha : float, optional
        For `base` and `deep`, the weight in training on the individual estimate and not the prior: above 0, and at most
        1.
    n_runs : int, optional
        The number of members. By default the architecture chooses it.
    loss : {"poisson_deviance"}
        The only loss.
    architecture : {"buhlmann", "base", "deep"}, default "buhlmann"
        A manual rate with interactions, or one of the two published networks.
    interactions : {"network", "tables", "none"}, default "network"
        For `buhlmann`: interactions from a network, from two-way tables, or none. Only the first needs torch.
    random_state : int, default 0
        The same seed gives the same model on the same kind of processor.
    device : str, default "auto"
        The torch device to train on. "auto" takes a GPU for `deep`, if there is one.
    epochs : int, optional
        Passes over the data. By default they are chosen from its size.
    """

    _least_rows = LEAST_ROWS

    def __init__(
        self,
        embedding_dim: int | None = None,
        alpha: float | None = None,
        n_runs: int | None = None,
        loss: str = "poisson_deviance",
        *,
        architecture: Architecture = "buhlmann",
        interactions: Interactions = "network",
        random_state: int = 0,
        device: str = "auto",
        epochs: int | None = None,
    ) -> None:
        if loss != "poisson_deviance":
            raise InputError(f"The only loss is 'poisson_deviance', not {loss!r}.")
        if architecture not in (architectures := get_args(Architecture)):
            raise InputError(
                f"architecture must be one of {', '.join(map(repr, architectures))}, not {architecture!r}."
            )
        if interactions not in get_args(Interactions):
            raise InputError(f"interactions must be 'network', 'tables' or 'none', not {interactions!r}.")
        if interactions != "network" and architecture != "buhlmann":
            raise InputError(
                f"The {architecture} architecture is a network throughout, so it has no choice of interactions."
            )
        if alpha is not None and not 0 < alpha <= 1:
            raise InputError(f"alpha must be above 0 and at most 1, not {alpha}.")
        for name, count in {"embedding_dim": embedding_dim, "n_runs": n_runs, "epochs": epochs}.items():
            if count is not None and (count < 1 or count != int(count)):
                raise InputError(f"{name} must be a whole number, 1 or more, not {count}.")
        if random_state < 0:
            raise InputError(f"random_state must be 0 or more, not {random_state}.")
        self.embedding_dim, self.alpha, self.n_runs, self.loss = embedding_dim, alpha, n_runs, loss
        self.architecture, self.random_state, self.device, self.epochs = architecture, random_state, device, epochs
        self.interactions = interactions

    def fit(
        self,
        df: Frame,
        claims_col: str = "claims",
        exposure_col: str = "exposure",
        categorical_cols: Sequence[str] = (),
        continuous_cols: Sequence[str] = (),
        prior_col: str | None = None,
        increasing_cols: Sequence[str] = (),
        decreasing_cols: Sequence[str] = (),
        *,
        smooth_cols: Sequence[str] = (),
        coordinate_cols: Sequence[str] | None = None,
        policy_col: str | None = None,
        history_col: str | None = None,
        time_col: str | None = None,
        progress: Progress | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """Learn from claim counts and years of exposure.

        Parameters
        ----------
        df : data frame
            The learning data, from pandas, Polars or Arrow. At least 100 rows must have exposure.
        claims_col : str, default "claims"
            The column of claim counts.
        exposure_col : str, default "exposure"
            The column of years of exposure.
        categorical_cols, continuous_cols : sequence of str
            The rating factors. Name at least one.
        prior_col : str, optional
            The column of the current tariff's claims a year, which prices then depart from, and need.
        increasing_cols, decreasing_cols : sequence of str
            Continuous factors with which the price must never fall, or never rise.
        smooth_cols : sequence of str
            Continuous factors whose single values get no effect of their own.
        coordinate_cols : sequence of str, optional
            A latitude and a longitude, to be fitted as one surface. By default they are found by name.
        policy_col : str, optional
            The column that identifies a policy, whose rows are then kept together in validation.
        history_col : str, optional
            The column that names a risk, such as a policy, a fleet or a scheme. Its earlier rows then move its price,
            as far as they are credible. It needs `time_col`.
        time_col : str, optional
            For `history_col`: the dates on which cover starts, or the years or numbers of the periods.
        progress : callable, optional
            Is called as `progress(share, learning_curve)` in place of the progress bar, and can raise to stop the fit.
        executor : concurrent.futures.Executor, optional
            Where to train the members, such as on Dask.

        Returns
        -------
        self
        """
        df = as_pandas(df)
        check_names(
            df, categorical_cols, continuous_cols, smooth_cols, increasing_cols, decreasing_cols, coordinate_cols or ()
        )
        options = self._options(df, continuous_cols, prior_col, increasing_cols, decreasing_cols, coordinate_cols)
        data = self._training_data(
            df, claims_col, exposure_col, categorical_cols, continuous_cols, smooth_cols, policy_col, options
        )
        columns = None
        if history_col:
            refuse_reserved([*categorical_cols, *continuous_cols])
            columns = HistoryColumns.checked(df, history_col, time_col, exposure_col, claims_col)
        elif time_col:
            raise InputError("time_col only puts a risk's rows in order, so it needs history_col.")
        device = self._device()
        with or_progress_bar(progress, "Training") as report:
            if self.architecture == "buhlmann":
                self._model = fit_buhlmann(data, executor, report)
            else:
                from ctcore.models.networks.model import NetworkModel

                self._model = NetworkModel.trained(self.architecture, data, device, executor, report)
        self._history = None
        if columns:
            by_factors = self.model_.explain(data.frame)
            rows = columns.counted_rows(data.frame, by_factors["individual"].to_numpy())
            self._history = FittedHistory.fitted(data.frame, columns, rows, by_factors)
        return self

    def estimate_seconds(
        self,
        df: Frame,
        claims_col: str = "claims",
        exposure_col: str = "exposure",
        categorical_cols: Sequence[str] = (),
        continuous_cols: Sequence[str] = (),
    ) -> float:
        """Estimate how long `fit` should take on this machine, by timing its first steps or a fit of a sample.

        Parameters
        ----------
        df, claims_col, exposure_col, categorical_cols, continuous_cols
            As for `fit`.

        Returns
        -------
        float
            Seconds.
        """
        df = as_pandas(df)
        check_names(df, categorical_cols, continuous_cols)
        options = self._options(df, continuous_cols, None, (), (), None)
        data = self._training_data(df, claims_col, exposure_col, categorical_cols, continuous_cols, (), None, options)
        if self.architecture != "buhlmann":
            from ctcore.models.networks.model import NetworkModel
            from ctcore.models.networks.training.fitting import time_a_fit

            model, cells = NetworkModel.untrained(self.architecture, data)
            return time_a_fit(model.network, cells, self._device())
        rows = np.union1d(np.arange(0, len(data.totals), 1 + len(data.totals) // TIMED_ROWS), data.totals.argmax())
        parts = {name: getattr(data, name)[rows] for name in ("totals", "exposure", "volume")}
        if self.interactions == "network":
            import_module("ctcore.models.buhlmann.training")  # so that loading torch is not timed
        start = time.perf_counter()
        fit_buhlmann(replace(data, frame=data.frame.iloc[rows], **parts), None, lambda *_: None)
        return (time.perf_counter() - start) * float((len(data.totals) / len(rows)) ** 0.6)

    def predict(self, df: Frame, history: Frame | None = None) -> Floats:
        """Return each row's annual claim frequency.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.
        history : data frame, optional
            For a model with `history_col`: the rows from which risks' histories are taken, with the columns of the
            learning data, which is the default. To add experience, append the new rows to that data.

        Returns
        -------
        ndarray of shape (rows,)
        """
        df = as_pandas(df)
        return self.model_.predict(df) * self._history_multiplier(df, history)

    def credibility_weights(self, df: Frame) -> Floats:
        """Return P, each row's weight on the prior.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self.model_.credibility_weights(as_pandas(df))

    def member_predictions(self, df: Frame, history: Frame | None = None) -> Floats:
        """Return each member's annual frequencies, whose mean is the price.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.
        history : data frame, optional
            For a model with `history_col`: the rows from which risks' histories are taken, with the columns of the
            learning data, which is the default. To add experience, append the new rows to that data.

        Returns
        -------
        ndarray of shape (rows, members)
        """
        df = as_pandas(df)
        return self.model_.member_predictions(df) * self._history_multiplier(df, history)[:, None]

    def member_credibility_weights(self, df: Frame) -> Floats:
        """Return each member's weights on the prior, whose mean is P.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.

        Returns
        -------
        ndarray of shape (rows, members)
        """
        return self.model_.member_credibility_weights(as_pandas(df))

    def explain(self, df: Frame, history: Frame | None = None) -> pd.DataFrame:
        """Return each row's price, with what it rests on.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.
        history : data frame, optional
            For a model with `history_col`: the rows from which risks' histories are taken, with the columns of the
            learning data, which is the default. To add experience, append the new rows to that data.

        Returns
        -------
        pandas.DataFrame
            `prior`; `individual`, the price; `prior_weight`, P; `spread`, the members' standard deviation as a share of
            the price; and `attention_<factor>`, which with P sum to 1. The default architecture adds `manual`, the
            price without the network, and `lower` and `upper`, the true rate's 95% interval. With
            `history_col`, the price is `without_history` times `history_multiplier`, and `history_credibility` is Z.
        """
        df, context = as_pandas(df), self._context(history)
        explained = self.model_.explain(df)
        return context.explained(df, explained) if context else explained

    def factor_credibility(self, df: Frame) -> pd.DataFrame:
        """Return Z, the credibility of each row's value of each factor.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.

        Returns
        -------
        pandas.DataFrame
            A column for each factor, from 0 to 1.
        """
        return self.model_.factor_credibility(as_pandas(df))

    def unseen(self, df: Frame) -> pd.DataFrame:
        """Flag the levels that training never saw, and the numbers outside its range.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.

        Returns
        -------
        pandas.DataFrame
            A column of booleans for each factor.
        """
        return self.model_.unseen(as_pandas(df))

    def waterfall(self, df: Frame, history: Frame | None = None) -> pd.DataFrame:
        """Take each row from the prior to its price, step by step. It needs the default architecture.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.
        history : data frame, optional
            For a model with `history_col`: the rows from which risks' histories are taken, with the columns of the
            learning data, which is the default. To add experience, append the new rows to that data.

        Returns
        -------
        pandas.DataFrame
            `prior`, a multiplier for each step, and their product, `price`.
        """
        df = as_pandas(df)
        steps = exhibits.waterfall(self._on_a_manual(), df)
        if context := self._context(history):
            multiplier = context.multiplier(df)
            steps.iloc[:, -1] *= multiplier
            steps.insert(steps.shape[1] - 1, "history", multiplier, allow_duplicates=True)
        return steps

    def relativities(self) -> dict[str, pd.DataFrame]:
        """Return the manual's own tables. It needs the default architecture.

        Returns
        -------
        dict of str to pandas.DataFrame
            By name, each with its `relativity` and the 95% interval from `lower` to `upper`.
        """
        return exhibits.relativities(self._on_a_manual())

    def segments(self, df: Frame, by: str | Sequence[str], exposure_col: str = "exposure") -> pd.DataFrame:
        """Return each segment's mean price, with its interval. It needs the default architecture.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.
        by : str or sequence of str
            The columns whose values make the segments.
        exposure_col : str, default "exposure"
            The column of years of exposure.

        Returns
        -------
        pandas.DataFrame
            `exposure`, `price`, and the 95% interval of the true mean rate, from `lower` to `upper`. The price has
            any history, and the interval only the doubt in the factors' tables.
        """
        columns = [by] if isinstance(by, str) else list(by)
        df = as_pandas(df)
        return exhibits.segments(self._on_a_manual(), df, columns, exposure_col, self._history_multiplier(df, None))

    def encode(self, df: Frame) -> Codes:
        """Return each value's row in the factors' stacked tables.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.

        Returns
        -------
        ndarray of shape (rows, factors)
        """
        return self.model_.encode(as_pandas(df))

    def price_of(self, codes: Codes) -> Floats:
        """Return the annual frequency of encoded rows, at the mean prior rate if the prior is a column.

        Parameters
        ----------
        codes : ndarray of shape (rows, factors)
            As `encode` gives them.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self.model_.price_of(codes)

    def save(self, path: saving.PathLike) -> None:
        """Write the fitted model as one file, which `ctcore.load_model` opens.

        With `history_col` it holds each risk's past, so it is as confidential as the policies are.

        Parameters
        ----------
        path : str or path-like
            The file to write. Its folder must exist.
        """
        contents = self.model_.contents()
        saving.write_model(path, *(self._history.added_to(*contents) if self._history else contents))

    @property
    def fit_(self) -> FitSummary:
        """The settings that were used, the factors, and the totals of the learning data."""
        return self.model_.fit

    @property
    def manual_(self) -> Manual:
        """The default architecture's tables, with their errors."""
        return self._on_a_manual().manual

    @property
    def network_(self) -> Any:
        """The torch module."""
        return self.model_.network

    @property
    def prior_(self) -> float:
        """The prior estimate: the annual frequency before any factor is looked at, or the mean of `prior_col`."""
        return self.model_.prior

    @property
    def between_variance_(self) -> float:
        """Bühlmann's variance between risks, of the log rate. P is a price's own variance over this."""
        return self._on_a_manual().manual_fit.between

    @property
    def interaction_credibility_(self) -> float:
        """Lambda: how far the network's interactions count, from 0 to 1."""
        return self._on_a_manual().manual_fit.credibility

    @property
    def n_parameters_(self) -> int:
        """The size of one member's network."""
        return self.model_.n_parameters

    @classmethod
    def _around(cls, model: FittedModel) -> Self:
        """Return an estimator that holds a fitted model, and has the settings that it was fitted with."""
        settings, manual_fit = model.fit.settings, model.fit.manual
        estimator = cls(
            settings.embedding_dim,
            settings.alpha,
            settings.members,
            architecture=settings.architecture,
            interactions=manual_fit.options.interactions if manual_fit else "network",
            random_state=settings.seed,
            epochs=settings.epochs,
        )
        estimator._model = model
        return estimator

    def _context(self, history: Frame | None) -> FittedHistory | None:
        """Return the fitted history, on another past if one is given."""
        if history is None:
            return self._history
        past = as_pandas(history)
        return self._fitted_history().on_past(past, self.model_.predict(past))

    def _history_multiplier(self, df: pd.DataFrame, history: Frame | None) -> Floats:
        context = self._context(history)
        return context.multiplier(df) if context else np.ones(len(df))

    def _on_a_manual(self) -> BuhlmannModel:
        if not isinstance(self.model_, BuhlmannModel):
            raise InputError("This model is a network throughout, with no manual rate. Fit the default architecture.")
        return self.model_

    def _device(self) -> str:
        if self.architecture == "buhlmann" and self.device in ("auto", "cpu"):
            return "cpu"  # which takes no torch to tell
        from ctcore.models.networks.architectures import choose_device

        return choose_device(self.architecture, self.device)

    def _options(
        self,
        df: pd.DataFrame,
        continuous: Sequence[str],
        prior_col: str | None,
        increasing: Sequence[str],
        decreasing: Sequence[str],
        coordinates: Sequence[str] | None,
    ) -> ManualOptions:
        if self.architecture != "buhlmann":
            if prior_col or increasing or decreasing or coordinates:
                raise InputError("Only the default architecture takes a prior column, directions or coordinates.")
            return ManualOptions()
        options = ManualOptions.checked(df, continuous, self.interactions, increasing, decreasing, coordinates)
        return options.model_copy(update={"prior_col": prior_col})

    def _training_data(
        self,
        df: pd.DataFrame,
        claims_col: str,
        exposure_col: str,
        categorical: Sequence[str],
        continuous: Sequence[str],
        smooth: Sequence[str],
        policy_col: str | None,
        options: ManualOptions,
    ) -> TrainingData:
        claims, exposure = outcomes(df, claims_col, exposure_col)
        if claims_col in [*categorical, *continuous, options.prior_col]:
            raise InputError(f"Column {claims_col!r} is the outcome, so it cannot be a factor or the prior too.")
        require_columns(df, [policy_col] if policy_col else [])
        if not exposure.all():
            df, claims, exposure = df[exposure > 0], claims[exposure > 0], exposure[exposure > 0]
        if len(df) < self._least_rows:
            raise InputError(
                f"{len(df)} rows with exposure are too few to learn from; the least is {self._least_rows}."
            )
        volume, prior = exposure, claims.sum() / exposure.sum()
        if options.prior_col:
            expected = exposure * prior_rates(df, options.prior_col)
            check_prior_total(options.prior_col, expected.sum(), claims.sum())
            prior = expected.sum() / exposure.sum()
            volume = expected / prior
        given = {
            "members": self.n_runs,
            "embedding_dim": self.embedding_dim,
            "alpha": self.alpha,
            "epochs": self.epochs,
            "seed": self.random_state,
        }
        return TrainingData(
            frame=df,
            totals=claims,
            exposure=exposure,
            volume=volume,
            categorical=categorical,
            continuous=continuous,
            smooth=smooth,
            policy=df[policy_col] if policy_col else None,
            prior=prior,
            options=options,
            seed=self.random_state,
            given=given,
        )
