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
from ctcore.indication.basis import Basis
from ctcore.indication.estimating import estimate_basis
from ctcore.indication.judgements import Judgements
from ctcore.indication.restating import restated, whole_claims
from ctcore.models import saving
from ctcore.models.cost import frames
from ctcore.models.cost.fitting import CostSpecification, fit_cost
from ctcore.models.cost.model import CostEstimates, CostModel
from ctcore.models.fit import Interactions, ManualOptions
from ctcore.models.inputs import Cloneable, Frame, as_pandas
from ctcore.models.manual.factors import check_names
from ctcore.models.progress import Progress, or_progress_bar
from ctcore.responses.parts import WHOLE, Measure, Part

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


class BurningCost(Cloneable):
    """The expected claims cost of a policy-year: frequency x capped severity x a loading, summed over perils.

    `cap` is suggested from the data unless given. `development` (factors by year) and `trend` (0.06 for 6% a year)
    need `fit`'s `time_col`, and are estimated unless given. So are `frequency_trend`, `severity_trend`, `tail` and
    `event_loading`, each one figure or a mapping by peril. `leave_out` names periods to learn nothing from, as
    "2020" or "2020:2021,Theft=2023". `rates_from` starts the year that is to be priced.
    """

    _model: CostModel | None = None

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
        claims_col: str | Mapping[str, str] = "claims",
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
        progress: Progress | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """Learn from each row's claim count, total amount and years of exposure.

        For several perils, `claims_col` and `amount_col` map each one's name to its column, and `not_covered` maps a
        name to a categorical factor and those of its levels that have no such cover. `prior_col` holds a burning cost
        or a premium for a policy-year, which prices then depart from, and need. `time_col` holds the years or dates on
        which cover starts. The rest is as for `CredibilityTransformer.fit`.
        """
        df = as_pandas(df)
        check_names(df, categorical_cols, continuous_cols, smooth_cols, increasing_cols, decreasing_cols)
        options = ManualOptions.checked(df, continuous_cols, self.interactions, increasing_cols, decreasing_cols, None)
        plan = CostSpecification(
            categorical_cols,
            continuous_cols,
            options,
            smooth_cols,
            policy_col,
            prior_col,
            self.n_runs,
            self.random_state,
        )
        rows, movements, money = frames.as_portfolio(
            df, claims_col, amount_col, exposure_col, time_col, not_covered or {}, plan
        )
        with or_progress_bar(progress, "Training") as report:
            basis = estimate_basis(
                rows, movements, money, (categorical_cols, continuous_cols), self._judgements(), has_cover_dates=False
            ).basis
            claims = restated(whole_claims(movements, money, basis.perils, rows), basis, money)
            self._model = fit_cost(rows, claims, basis, plan, executor, report)
        return self

    def predict(self, df: Frame) -> Floats:
        """The expected cost of a policy-year, large losses included, one per row."""
        return self.model_.prices(as_pandas(df))

    def explain(self, df: Frame, peril: str | None = None) -> pd.DataFrame:
        """Per row, for all perils or one: `frequency`, capped `severity` and `loading`, whose product is `individual`
        (the price); `lower` and `upper`, the true cost's 95% interval; `prior`; `prior_weight` (P); and
        `attention_<factor>`. Frequency and severity have their own `_prior`, `_prior_weight`, `_lower` and `_upper`.
        """
        df = as_pandas(df)
        model, k = self.model_, self._place(peril)
        estimates = CostEstimates(model, df)
        cost = estimates.explained(Part("cost", k))
        measures: list[Measure] = ["frequency", "severity"]
        sides = {measure: estimates.explained(Part(measure, k)) for measure in measures}
        sides["severity"] = estimates.without_loading(sides["severity"], k)
        capped = sides["frequency"].price * sides["severity"].price
        columns: dict[str, Any] = {str(measure): side.price for measure, side in sides.items()}
        columns |= {
            "loading": np.divide(cost.price, capped, out=np.ones(len(df)), where=capped > 0),
            "individual": cost.price,
            "prior": model.priors[Part("cost", k).id],
            "prior_weight": cost.weight,
            "lower": cost.lower,
            "upper": cost.upper,
        }
        if model.tariff:
            columns["prior"] = model.combined(Part("cost", k), estimates.scales, lambda key: model.models[key].base)
        for measure, side in sides.items():
            own = {"prior": model.priors[Part(measure, k).id], "prior_weight": side.weight}
            columns |= {
                f"{measure}_{name}": v for name, v in (own | {"lower": side.lower, "upper": side.upper}).items()
            }
        columns |= {f"attention_{name}": share for name, share in zip(model.factors, cost.attention.T, strict=True)}
        return pd.DataFrame(columns, index=df.index)

    def credibility_weights(self, df: Frame) -> Floats:
        """P, the weight on the prior, one per row."""
        return CostEstimates(self.model_, as_pandas(df)).explained(WHOLE).weight

    def unseen(self, df: Frame) -> pd.DataFrame:
        """For each row and factor, whether training saw no such level, or no number so far out."""
        df = as_pandas(df)
        return pd.DataFrame(self.model_.unseen(df), df.index, self.model_.factors)

    @property
    def model_(self) -> CostModel:
        if self._model is None:
            raise InputError("This model has not been fitted. Call fit first.")
        return self._model

    @property
    def basis_(self) -> Basis:
        """The cap, loadings, development and trend that were applied, and where each came from."""
        return self.model_.basis

    @property
    def perils_(self) -> list[str]:
        """As they are modelled: thin ones are pooled."""
        return [peril.name for peril in self.basis_.perils]

    def save(self, path: saving.PathLike) -> None:
        description, arrays = self.model_.contents()
        # So that a loaded model, or its clone, is refitted as it was.
        arguments = self._judgements().model_dump(mode="json", include=set(_JUDGED), exclude_defaults=True)
        arguments["leave_out"] = self.leave_out
        arguments |= {"interactions": self.interactions, "random_state": int(self.random_state)}
        arguments["n_runs"] = self.n_runs and int(self.n_runs)
        saving.write_model(path, description | {"arguments": arguments}, arrays)

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: saving.Arrays) -> Self:
        estimator = cls(**description.get("arguments", {}))
        estimator._model = CostModel.restore(description, arrays)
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
