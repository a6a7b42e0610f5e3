"""The Credibility Transformer as an estimator on data frames."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
import torch

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models import saving
from ctcore.models.buhlmann import exhibits
from ctcore.models.buhlmann.fitting import fit_buhlmann
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.fit import FitSummary, FittedModel, Interactions, ManualOptions, TrainingData
from ctcore.models.inputs import LEAST_ROWS, Cloneable, Frame, as_pandas, outcomes, prior_rates, require_columns
from ctcore.models.manual.factors import Codes, check_names, encode
from ctcore.models.networks.architectures import NETWORKS
from ctcore.models.networks.model import NetworkModel
from ctcore.models.networks.settings import Architecture
from ctcore.models.networks.training import fitting
from ctcore.models.progress import Progress, or_progress_bar

TIMED_ROWS = 50_000


class CredibilityTransformer(Cloneable):
    """An ensemble of Credibility Transformers for annual claim frequency.

    The default, `buhlmann`, is a manual rate with `interactions` from a network, from two-way tables, or none.
    `embedding_dim`, `alpha`, `n_runs` (the number of members) and `epochs` are chosen from the architecture and the
    data unless given. `device="auto"` trains the deep architecture on a GPU where there is one.
    """

    _fitted: FittedModel | None = None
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
        if architecture not in NETWORKS:
            raise InputError(f"architecture must be one of {', '.join(map(repr, NETWORKS))}, not {architecture!r}.")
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
        progress: Progress | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """Learn from claim counts and years of exposure.

        `prior_col` holds the current tariff's annual rates, which prices then depart from, and need. The price never
        falls as one of `increasing_cols` rises, nor rises with one of `decreasing_cols`. `smooth_cols` get no effect
        for single values. `coordinate_cols` are a latitude and a longitude, found by name unless given. `policy_col`
        keeps a policy's rows together in validation. `executor` trains the members elsewhere, such as on Dask.
        """
        df = as_pandas(df)
        check_names(
            df, categorical_cols, continuous_cols, smooth_cols, increasing_cols, decreasing_cols, coordinate_cols or ()
        )
        options = self._options(df, continuous_cols, prior_col, increasing_cols, decreasing_cols, coordinate_cols)
        learning = self._learning(
            df, claims_col, exposure_col, categorical_cols, continuous_cols, smooth_cols, policy_col, options
        )
        device = self._device()
        with or_progress_bar(progress, "Training") as report:
            if self.architecture == "buhlmann":
                self._fitted = fit_buhlmann(learning, executor, report)
            else:
                self._fitted = NetworkModel.trained(self.architecture, learning, device, executor, report)
        return self

    def estimate_seconds(
        self,
        df: Frame,
        claims_col: str = "claims",
        exposure_col: str = "exposure",
        categorical_cols: Sequence[str] = (),
        continuous_cols: Sequence[str] = (),
    ) -> float:
        """How long `fit` should take on this machine, from timing its first steps or a fit of a sample."""
        df = as_pandas(df)
        check_names(df, categorical_cols, continuous_cols)
        options = self._options(df, continuous_cols, None, (), (), None)
        learning = self._learning(df, claims_col, exposure_col, categorical_cols, continuous_cols, (), None, options)
        if self.architecture != "buhlmann":
            model, data = NetworkModel.untrained(self.architecture, learning)
            return fitting.time_a_fit(model.network, data, self._device())
        rows = np.union1d(
            np.arange(0, len(learning.totals), 1 + len(learning.totals) // TIMED_ROWS), learning.totals.argmax()
        )
        parts = {name: getattr(learning, name)[rows] for name in ("totals", "exposure", "volume")}
        start = time.perf_counter()
        fit_buhlmann(replace(learning, frame=learning.frame.iloc[rows], **parts), None, lambda *_: None)
        return (time.perf_counter() - start) * float((len(learning.totals) / len(rows)) ** 0.6)

    def predict(self, df: Frame) -> Floats:
        """Annual claim frequency, one per row."""
        return np.asarray(self.member_predictions(df).mean(1))

    def credibility_weights(self, df: Frame) -> Floats:
        """P, the weight on the prior, one per row."""
        return self.fitted_.weights(as_pandas(df))

    def member_predictions(self, df: Frame) -> Floats:
        """(rows, members) annual frequencies, whose mean is the price."""
        df = as_pandas(df)
        return np.asarray(self.fitted_.member_rates(self.encode(df)) * self.fitted_.prior_relativity(df)[:, None])

    def member_credibility_weights(self, df: Frame) -> Floats:
        """(rows, members) weights on the prior, whose mean is P."""
        return self.fitted_.member_weights(as_pandas(df))

    def explain(self, df: Frame) -> pd.DataFrame:
        """Per row: `prior`, `individual` (the price), `prior_weight` (P), `spread` and `attention_<factor>`.

        `spread` is the members' standard deviation as a share of the price. P and the attentions sum to 1. The default
        model adds `manual`, the price without the network, and `lower` and `upper`, the true rate's 95% interval.
        """
        df = as_pandas(df)
        columns, attention = self.fitted_.explain(df)
        names = [f"attention_{name}" for name in self._names]
        return pd.DataFrame(columns | dict(zip(names, attention.T, strict=True)), index=df.index)

    def factor_credibility(self, df: Frame) -> pd.DataFrame:
        """For each row and factor, Z: the share of the doubt about that value which the claims have removed."""
        df = as_pandas(df)
        return pd.DataFrame(self.fitted_.credibility(self.encode(df)), df.index, self._names)

    def unseen(self, df: Frame) -> pd.DataFrame:
        """For each row and factor, whether training saw no such level, or no number so far out."""
        df = as_pandas(df)
        return pd.DataFrame(self.fitted_.unseen(df), df.index, self._names)

    def waterfall(self, df: Frame) -> pd.DataFrame:
        """Per row: `prior`, a multiplier for each step, and their product, `price`."""
        return exhibits.waterfall(self._on_a_manual(), as_pandas(df))

    def relativities(self) -> dict[str, pd.DataFrame]:
        """The manual's own tables by name, with each relativity's 95% interval."""
        return exhibits.relativities(self._on_a_manual())

    def segments(self, df: Frame, by: str | Sequence[str], exposure_col: str = "exposure") -> pd.DataFrame:
        """For each segment, its `exposure`, its mean `price`, and the 95% interval of its true mean rate."""
        df = as_pandas(df)
        return exhibits.segments(self._on_a_manual(), df, [by] if isinstance(by, str) else list(by), exposure_col)

    @property
    def fitted_(self) -> FittedModel:
        if self._fitted is None:
            raise InputError("This model has not been fitted. Call fit first.")
        return self._fitted

    @property
    def fit_(self) -> FitSummary:
        return self.fitted_.fit

    @property
    def network_(self) -> Any:
        return self.fitted_.network

    @property
    def prior_(self) -> float:
        """The prior estimate: the annual frequency before any factor is looked at, or the mean of `prior_col`."""
        return self.fitted_.prior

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
        """Of one member."""
        return sum(parameter[0].numel() for parameter in self.network_.parameters())

    def encode(self, df: Frame) -> Codes:
        return encode(self.fit_.factors, as_pandas(df))

    def price_of(self, codes: Codes) -> Floats:
        """At the mean prior rate, if the prior is a column."""
        return np.asarray(self.fitted_.member_rates(codes).mean(1))

    def save(self, path: saving.PathLike) -> None:
        saving.write_model(path, *self.contents())

    def contents(self) -> tuple[dict[str, Any], saving.Arrays]:
        return {"fit": self.fit_.model_dump()}, self.fitted_.arrays()

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: saving.Arrays) -> Self:
        fit = FitSummary.model_validate(description["fit"])
        s, interactions = fit.settings, fit.manual.options.interactions if fit.manual else "network"
        model = cls(
            s.embedding_dim,
            s.alpha,
            s.members,
            architecture=s.architecture,
            interactions=interactions,
            random_state=s.seed,
            epochs=s.epochs,
        )
        model._fitted = (BuhlmannModel if fit.manual else NetworkModel).restore(fit, arrays)
        return model

    @property
    def _names(self) -> list[str]:
        return [factor.name for factor in self.fit_.factors]

    def _on_a_manual(self) -> BuhlmannModel:
        if not isinstance(self.fitted_, BuhlmannModel):
            raise InputError("This model is a network throughout, with no manual rate. Fit the default architecture.")
        return self.fitted_

    def _device(self) -> str:
        if self.device == "auto":
            return "cuda" if NETWORKS[self.architecture].heavy and torch.cuda.is_available() else "cpu"
        if self.device.startswith("cuda") and not torch.cuda.is_available():
            raise InputError("No GPU is available to torch here. Use device='auto' or 'cpu'.")
        return self.device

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

    def _learning(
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
            expected = _expected_by_prior(df, options.prior_col, claims, exposure)
            prior = expected.sum() / exposure.sum()
            volume = expected / prior
        given = {
            "members": self.n_runs,
            "embedding_dim": self.embedding_dim,
            "alpha": self.alpha,
            "epochs": self.epochs,
            "seed": self.random_state,
        }
        policy = df[policy_col] if policy_col else None
        return TrainingData(
            df,
            claims,
            exposure,
            volume,
            categorical,
            continuous,
            smooth,
            policy,
            prior,
            options,
            self.random_state,
            given,
        )


def _expected_by_prior(df: pd.DataFrame, column: str, claims: Floats, exposure: Floats) -> Floats:
    expected = exposure * prior_rates(df, column)
    # A few claims added to each side keep a very small book from being refused by chance.
    if not 0.1 < (claims.sum() + 3) / (expected.sum() + 3) < 10:
        raise InputError(
            f"Column {column!r} expects {expected.sum():,.0f} claims, and there are {claims.sum():,.0f}. It must hold "
            "claims a year, not premiums or percentages."
        )
    return expected
