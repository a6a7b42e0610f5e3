"""Burning cost as an estimator on data frames."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from datetime import date
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
from pydantic import ValidationError

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.history.context import RiskRows
from ctcore.history.rule import HistoryMeasure
from ctcore.indication.basis import Basis
from ctcore.indication.estimating import estimate_basis
from ctcore.indication.judgements import Judgements
from ctcore.indication.restating import restated, whole_claims
from ctcore.models import saving
from ctcore.models.cost.fitting import CostSpecification, RowsWithClaims, fit_cost
from ctcore.models.cost.inputs import as_portfolio
from ctcore.models.cost.model import CostEstimates, CostModel
from ctcore.models.estimator import Estimator
from ctcore.models.fit import Interactions, ManualOptions
from ctcore.models.history import FittedHistory, HistoryAttributes, HistoryColumns, refuse_reserved
from ctcore.models.inputs import Frame, as_pandas
from ctcore.models.manual.factors import check_names
from ctcore.models.progress import Progress, or_progress_bar
from ctcore.partitioned import Partitioned
from ctcore.portfolio.columns import ROW
from ctcore.responses.history import measured
from ctcore.responses.parts import WHOLE, Measure, Part
from ctcore.responses.restated_claims import RestatedClaims

_JUDGED = (
    "cap",
    "development",
    "trend",
    "frequency_trend",
    "severity_trend",
    "tail",
    "event_loading",
    "leave_out",
    "rates_from",
)


class BurningCost(HistoryAttributes, Estimator[CostModel]):
    """The expected claims cost of a policy-year: frequency x capped severity x a loading, summed over perils.

    The settings from `development` to `rates_from` need `fit`'s `time_col`. Development, trends, the tail and the event
    loading are estimated unless given.

    Parameters
    ----------
    cap : float, optional
        The most that one claim counts for in severity. By default it is suggested from the data.
    development : mapping of int to float, optional
        Factors to ultimate, by year of loss.
    trend : float, optional
        The yearly change in cost: 0.06 for 6%.
    frequency_trend, severity_trend : float or mapping of str to float, optional
        The yearly change in each, for all perils or by peril.
    tail : float or mapping of str to float, optional
        The factor to ultimate beyond the oldest claims' age.
    event_loading : float or mapping of str to float, optional
        The cost of storms and other events in an average year, as a share of the rest.
    leave_out : str, optional
        Periods of loss to learn nothing from, as "2020" or "2020:2021,Theft=2023".
    rates_from : date or str, optional
        The first day of the year that is to be priced. By default it follows the data.
    interactions : {"network", "tables", "none"}, default "network"
        Interactions in frequency: from a network, from two-way tables, or none.
    n_runs : int, optional
        The number of members in each network.
    random_state : int, default 0
        The same seed gives the same model on the same kind of processor.
    """

    def __init__(
        self,
        cap: float | None = None,
        *,
        development: Mapping[int, float] | None = None,
        trend: float | None = None,
        frequency_trend: float | Mapping[str, float] | None = None,
        severity_trend: float | Mapping[str, float] | None = None,
        tail: float | Mapping[str, float] | None = None,
        event_loading: float | Mapping[str, float] | None = None,
        leave_out: str | None = None,
        rates_from: date | str | None = None,
        interactions: Interactions = "network",
        n_runs: int | None = None,
        random_state: int = 0,
    ) -> None:
        if interactions not in get_args(Interactions):
            raise InputError(f"interactions must be 'network', 'tables' or 'none', not {interactions!r}.")
        if (n_runs is not None and (n_runs < 1 or n_runs != int(n_runs))) or random_state < 0:
            raise InputError("n_runs must be a whole number, 1 or more, and random_state 0 or more.")
        self.cap, self.development, self.trend, self.rates_from = cap, development, trend, rates_from
        self.frequency_trend, self.severity_trend, self.tail = frequency_trend, severity_trend, tail
        self.event_loading, self.leave_out = event_loading, leave_out
        self.interactions, self.n_runs, self.random_state = interactions, n_runs, random_state
        self._judgements()

    def fit(
        self,
        df: Frame,
        claims_col: str | Mapping[str, str] | None = "claims",
        amount_col: str | Mapping[str, str] = "amount",
        exposure_col: str = "exposure",
        categorical_cols: Sequence[str] = (),
        continuous_cols: Sequence[str] = (),
        prior_col: str | None = None,
        increasing_cols: Sequence[str] = (),
        decreasing_cols: Sequence[str] = (),
        *,
        time_col: str | None = None,
        not_covered: Mapping[str, tuple[str, Sequence[Any]]] | None = None,
        smooth_cols: Sequence[str] = (),
        policy_col: str | None = None,
        history_col: str | None = None,
        progress: Progress | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """Learn from each row's claim count, total amount and years of exposure.

        Parameters
        ----------
        df : data frame
            The learning data, from pandas, Polars or Arrow. At least 100 rows must have exposure.
        claims_col, amount_col : str or mapping of str to str
            The columns of claim counts and of their total amounts. For several perils, each maps a peril's name to its
            column. With `claims_col=None` there are no counts, and the amounts alone are modelled, by a Tweedie manual.
        exposure_col : str, default "exposure"
            The column of years of exposure.
        categorical_cols, continuous_cols : sequence of str
            The rating factors. Name at least one.
        prior_col : str, optional
            The column of a burning cost or a premium for a policy-year, which prices then depart from, and need.
        increasing_cols, decreasing_cols : sequence of str
            Continuous factors with which the price must never fall, or never rise.
        time_col : str, optional
            The column of the years or dates on which cover starts.
        not_covered : mapping of str to (str, sequence), optional
            For a peril, a categorical factor and those of its levels that have no such cover.
        smooth_cols : sequence of str
            Continuous factors whose single values get no effect of their own.
        policy_col : str, optional
            The column that identifies a policy, whose rows are then kept together in validation.
        history_col : str, optional
            The column that names a risk, such as a policy, a fleet or a scheme. Its earlier rows then move its price,
            as far as they are credible. It needs `time_col`.
        progress : callable, optional
            Is called as `progress(share, learning_curve)` in place of the progress bar, and can raise to stop the fit.
        executor : concurrent.futures.Executor, optional
            Where to train the members, such as on Dask.

        Returns
        -------
        self
        """
        df = as_pandas(df)
        check_names(df, categorical_cols, continuous_cols, smooth_cols, increasing_cols, decreasing_cols)
        options = ManualOptions.checked(df, continuous_cols, self.interactions, increasing_cols, decreasing_cols, None)
        specification = CostSpecification(
            categorical_cols,
            continuous_cols,
            options,
            smooth_cols,
            policy_col,
            prior_col,
            self.n_runs,
            self.random_state,
        )
        columns = None
        if history_col:
            refuse_reserved([*categorical_cols, *continuous_cols])
            columns = HistoryColumns.checked(df, history_col, time_col, exposure_col)
        rows, movements, money = as_portfolio(
            df, claims_col, amount_col, exposure_col, time_col, not_covered or {}, specification
        )
        with or_progress_bar(progress, "Training") as report:
            basis = estimate_basis(
                rows, movements, money, (categorical_cols, continuous_cols), self._judgements(), has_cover_dates=False
            ).basis
            claims = restated(whole_claims(movements, money, basis.perils, rows), basis, money)
            self._model = fit_cost(
                Partitioned.held(RowsWithClaims(rows, claims)), basis, specification, executor, report
            )
        self._history = None
        if columns:
            frame, outcomes = df.iloc[rows[ROW]], RestatedClaims(basis, money, claims)
            by_factors = self.explain(frame)
            rates: dict[HistoryMeasure, Floats] = {"cost": by_factors["individual"].to_numpy()}
            if basis.has_counts:
                rates = {"claims": by_factors["frequency"].to_numpy(), **rates}
            table = columns.rows(frame, {}).table.assign(**measured(rows, outcomes, money, rates))
            self._history = FittedHistory.fitted(frame, columns, RiskRows(table, list(rates)), by_factors)
        return self

    def predict(self, df: Frame) -> Floats:
        """Return each row's expected cost for a policy-year, large losses included.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.

        Returns
        -------
        ndarray of shape (rows,)
        """
        df = as_pandas(df)
        prices = self.model_.prices(df)
        return prices * self._history.multiplier(df) if self._history else prices

    def explain(self, df: Frame, peril: str | None = None) -> pd.DataFrame:
        """Return each row's cost, with the frequency and severity that it rests on.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns, and `prior_col` if the model has one.
        peril : str, optional
            One of `perils_`. By default, all of them together.

        Returns
        -------
        pandas.DataFrame
            `frequency`, capped `severity` and `loading`, whose product is `individual`, the price; `lower` and `upper`,
            the true cost's 95% interval; `prior`; `prior_weight`, P; and `attention_<factor>`. Frequency and severity
            have their own `_prior`, `_prior_weight`, `_lower` and `_upper`.
            With no counts, they and `loading` are absent. With `history_col`, the price is `without_history` times
            `history_multiplier`, and `history_credibility` is Z.
        """
        df = as_pandas(df)
        model, k = self.model_, self._place(peril)
        estimates = CostEstimates(model, df)
        cost = estimates.explained(Part("cost", k))
        measures: list[Measure] = ["frequency", "severity"] if model.basis.has_counts else []
        sides = {measure: estimates.explained(Part(measure, k)) for measure in measures}
        columns: dict[str, Any] = {}
        if sides:
            sides["severity"] = estimates.without_loading(sides["severity"], k)
            capped = sides["frequency"].price * sides["severity"].price
            columns = {str(measure): side.price for measure, side in sides.items()}
            columns["loading"] = np.divide(cost.price, capped, out=np.ones(len(df)), where=capped > 0)
        columns |= {
            "individual": cost.price,
            "prior": model.priors[Part("cost", k).id],
            "prior_weight": cost.weight,
            "lower": cost.lower,
            "upper": cost.upper,
        }
        if model.tariff:
            columns["prior"] = Part("cost", k).price(model.basis, estimates.scales, lambda key: model.models[key].base)
        for measure, side in sides.items():
            columns[f"{measure}_prior"] = model.priors[Part(measure, k).id]
            columns[f"{measure}_prior_weight"] = side.weight
            columns[f"{measure}_lower"], columns[f"{measure}_upper"] = side.lower, side.upper
        columns |= {f"attention_{name}": share for name, share in zip(model.factors, cost.attention.T, strict=True)}
        explained = pd.DataFrame(columns, index=df.index)
        return self._history.explained(df, explained) if self._history else explained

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
        return CostEstimates(self.model_, as_pandas(df)).explained(WHOLE).weight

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
        df = as_pandas(df)
        return pd.DataFrame(self.model_.unseen(df), df.index, self.model_.factors)

    @property
    def basis_(self) -> Basis:
        """The cap, loadings, development and trend that were applied, and where each came from."""
        return self.model_.basis

    @property
    def perils_(self) -> list[str]:
        """The names of the perils as they are modelled. Thin ones are pooled."""
        return [peril.name for peril in self.basis_.perils]

    def save(self, path: saving.PathLike) -> None:
        """Write the fitted model as one file, which `ctcore.load_model` opens.

        With `history_col` it holds each risk's past, so it is as confidential as the policies are.

        Parameters
        ----------
        path : str or path-like
            The file to write. Its folder must exist.
        """
        description, arrays = self.model_.contents()
        if self._history:
            description, arrays = self._history.added_to(description, arrays)
        # So that a loaded model, or its clone, is refitted as it was.
        arguments = self._judgements().model_dump(mode="json", include=set(_JUDGED), exclude_defaults=True)
        arguments["leave_out"] = self.leave_out
        arguments |= {"interactions": self.interactions, "random_state": int(self.random_state)}
        arguments["n_runs"] = self.n_runs and int(self.n_runs)
        saving.write_model(path, description | {"arguments": arguments}, arrays)

    @classmethod
    def _around(cls, model: CostModel, arguments: dict[str, Any]) -> Self:
        """Return an estimator with these arguments, which holds a fitted model."""
        estimator = cls(**arguments)
        estimator._model = model
        return estimator

    def _place(self, peril: str | None) -> int | None:
        if peril is not None and peril not in self.perils_:
            raise InputError(f"The model's perils are {', '.join(map(repr, self.perils_))}, not {peril!r}.")
        return None if peril is None or len(self.perils_) == 1 else self.perils_.index(peril)

    def _judgements(self) -> Judgements:
        given = {name: value for name in _JUDGED if (value := getattr(self, name)) is not None}
        try:
            return Judgements.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(": ".join([*map(str, first["loc"][:1]), f"{first['msg']}."])) from error
