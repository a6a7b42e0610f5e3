"""The Credibility Transformer as an estimator on data frames."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel
from torch import Tensor

from ctcore.errors import InputError
from ctcore.models import saving
from ctcore.models.inputs import LEAST_ROWS, Floats, outcomes, require_columns
from ctcore.models.networks import fitting
from ctcore.models.networks.architectures import NETWORKS, choose_settings
from ctcore.models.networks.batches import LearningSet
from ctcore.models.networks.ensemble import in_chunks
from ctcore.models.networks.gated import row_credibility
from ctcore.models.networks.layers import seeded
from ctcore.models.networks.network import Network
from ctcore.models.networks.settings import Architecture, DataSize, Settings
from ctcore.models.progress import Progress, or_progress_bar
from ctcore.models.tables.cells import merge_rows
from ctcore.models.tables.factors import Codes, Factor, encode, learn_factors, unseen_rows


class Fit(BaseModel):
    """Everything about a fitted model except its weights."""

    settings: Settings
    factors: list[Factor]
    rows: int
    claims: float
    exposure: float
    learning_curve: list[float] = []
    balance: float = 1.0  # multiplies every price, so that expected equals actual claims on the training data

    @property
    def frequency(self) -> float:
        return self.claims / self.exposure


class CredibilityTransformer:
    """An ensemble of Credibility Transformers for annual claim frequency.

    `embedding_dim`, `alpha`, `n_runs` (the number of members) and `epochs` are chosen from the architecture and the
    data unless given. `device="auto"` trains the deep architecture on a GPU where there is one.
    """

    fit_: Fit
    network_: Network

    def __init__(
        self,
        embedding_dim: int | None = None,
        alpha: float | None = None,
        n_runs: int | None = None,
        loss: str = "poisson_deviance",
        *,
        architecture: Architecture = "buhlmann",
        random_state: int = 0,
        device: str = "auto",
        epochs: int | None = None,
    ) -> None:
        if loss != "poisson_deviance":
            raise InputError(f"The only loss is 'poisson_deviance', not {loss!r}.")
        if architecture not in NETWORKS:
            raise InputError(f"architecture must be one of {', '.join(map(repr, NETWORKS))}, not {architecture!r}.")
        if alpha is not None and not 0 < alpha <= 1:
            raise InputError(f"alpha must be above 0 and at most 1, not {alpha}.")
        for name, count in {"embedding_dim": embedding_dim, "n_runs": n_runs, "epochs": epochs}.items():
            if count is not None and (count < 1 or count != int(count)):
                raise InputError(f"{name} must be a whole number, 1 or more, not {count}.")
        if random_state < 0:
            raise InputError(f"random_state must be 0 or more, not {random_state}.")
        self.embedding_dim, self.alpha, self.n_runs, self.loss = embedding_dim, alpha, n_runs, loss
        self.architecture, self.random_state, self.device, self.epochs = architecture, random_state, device, epochs

    def fit(
        self,
        df: pd.DataFrame,
        claims_col: str = "claims",
        exposure_col: str = "exposure",
        categorical_cols: Sequence[str] = (),
        continuous_cols: Sequence[str] = (),
        *,
        smooth_cols: Sequence[str] = (),
        policy_col: str | None = None,
        progress: Progress | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """Learn from claim counts and years of exposure.

        `smooth_cols` are continuous factors that get a smooth curve, with no effect for single values. `policy_col`
        keeps a policy's rows in one validation fold. `executor` trains the members elsewhere, such as on Dask.
        """
        fit, network, learning = self._prepare(
            df, claims_col, exposure_col, categorical_cols, continuous_cols, smooth_cols, policy_col
        )
        with or_progress_bar(progress, "Training") as report_progress:
            fit.learning_curve = fitting.train(network, learning, self._device(), executor, report_progress)
        self.fit_, self.network_ = fit, network.eval().requires_grad_(False)
        fit.balance = fit.claims / float(self.price_of(learning.cells.codes) @ learning.cells.exposure)
        return self

    def estimate_seconds(
        self,
        df: pd.DataFrame,
        claims_col: str = "claims",
        exposure_col: str = "exposure",
        categorical_cols: Sequence[str] = (),
        continuous_cols: Sequence[str] = (),
    ) -> float:
        """How long `fit` should take on this machine, from timing its first steps."""
        _, network, learning = self._prepare(df, claims_col, exposure_col, categorical_cols, continuous_cols, (), None)
        return fitting.time_a_fit(network, learning, self._device())

    def predict(self, df: pd.DataFrame) -> Floats:
        """Annual claim frequency, one per row."""
        return self.price_of(self.encode(df))

    def credibility_weights(self, df: pd.DataFrame) -> Floats:
        """P, the weight on the prior, one per row."""
        return np.asarray(self.member_credibility_weights(df).mean(1))

    def member_predictions(self, df: pd.DataFrame) -> Floats:
        """(rows, members) annual frequencies, whose mean is the price."""
        return self.member_prices_of(self.encode(df))

    def member_credibility_weights(self, df: pd.DataFrame) -> Floats:
        """(rows, members) weights on the prior, whose mean is P."""
        return self._per_member(self.encode(df), self.network_.prior_weight)

    def explain(self, df: pd.DataFrame) -> pd.DataFrame:
        """Per row: `prior`, `individual` (the price), `prior_weight` (P), `spread` and `attention_<factor>`.

        `spread` is the members' standard deviation as a share of the price. P and the attentions sum to 1.
        """
        codes = self.encode(df)
        members = self.member_prices_of(codes)
        attention = self._per_member(codes, lambda table, chunk: self.network_.attention(table, chunk).mean(0).T)
        columns = {
            "prior": np.full(len(df), self.prior_),
            "individual": members.mean(1),
            "prior_weight": self._per_member(codes, self.network_.prior_weight).mean(1),
            "spread": spread(members),
        }
        names = [f"attention_{factor.name}" for factor in self.fit_.factors]
        return pd.DataFrame(columns | dict(zip(names, attention.T, strict=True)), index=df.index)

    def factor_credibility(self, df: pd.DataFrame) -> pd.DataFrame:
        """Z = n / (n + kappa) for each row and factor. Only `buhlmann` uses it; an unseen value has Z = 0."""
        codes = self.encode(df)
        credibility = row_credibility(self.fit_.factors, self.fit_.settings, self.fit_.frequency)
        return pd.DataFrame(credibility[codes], index=df.index, columns=[factor.name for factor in self.fit_.factors])

    def unseen(self, df: pd.DataFrame) -> pd.DataFrame:
        """For each row and factor, whether training saw no such value."""
        factors = self.fit_.factors
        return pd.DataFrame(self.encode(df) == unseen_rows(factors), df.index, [factor.name for factor in factors])

    @property
    def prior_(self) -> float:
        """The prior estimate: the annual frequency that the model gives before it looks at any factor."""
        log_frequency = self.network_.prior_log_frequency(self.network_.table())
        return float(log_frequency.double().exp().mean()) * self.fit_.balance

    @property
    def n_parameters_(self) -> int:
        """Of one member."""
        return sum(parameter[0].numel() for parameter in self.network_.parameters())

    def encode(self, df: pd.DataFrame) -> Codes:
        if not hasattr(self, "fit_"):
            raise InputError("This model has not been fitted. Call fit first.")
        return encode(self.fit_.factors, df)

    def price_of(self, codes: Codes) -> Floats:
        return np.asarray(self.member_prices_of(codes).mean(1))

    def member_prices_of(self, codes: Codes) -> Floats:
        return np.exp(self._per_member(codes, self.network_.log_frequency)) * self.fit_.balance

    def save(self, path: saving.PathLike) -> None:
        saving.write_model(path, *self.contents())

    def contents(self) -> tuple[dict[str, Any], saving.Arrays]:
        weights = {name: weight.numpy() for name, weight in self.network_.state_dict().items()}
        return {"fit": self.fit_.model_dump()}, saving.prefixed("network", weights)

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: saving.Arrays) -> Self:
        fit = Fit.model_validate(description["fit"])
        s = fit.settings
        model = cls(
            s.embedding_dim, s.alpha, s.members, architecture=s.architecture, random_state=s.seed, epochs=s.epochs
        )
        model.fit_, model.network_ = fit, _new_network(fit).eval().requires_grad_(False)
        model.network_.load_state_dict({k: torch.tensor(v) for k, v in saving.under("network", arrays).items()})
        return model

    def _per_member(self, codes: Codes, compute: Any) -> Floats:
        table = self.network_.table()

        def transposed(chunk: Tensor) -> Tensor:
            result: Tensor = compute(table, chunk)
            return result.T

        return np.ascontiguousarray(in_chunks(transposed, self.network_.chunk, codes), dtype=np.float64)

    def _device(self) -> str:
        if self.device == "auto":
            return "cuda" if NETWORKS[self.architecture].heavy and torch.cuda.is_available() else "cpu"
        if self.device.startswith("cuda") and not torch.cuda.is_available():
            raise InputError("No GPU is available to torch here. Use device='auto' or 'cpu'.")
        return self.device

    def _prepare(
        self,
        df: pd.DataFrame,
        claims_col: str,
        exposure_col: str,
        categorical: Sequence[str],
        continuous: Sequence[str],
        smooth: Sequence[str],
        policy_col: str | None,
    ) -> tuple[Fit, Network, LearningSet]:
        claims, exposure = outcomes(df, claims_col, exposure_col)
        if claims_col in [*categorical, *continuous]:
            raise InputError(f"Column {claims_col!r} is the outcome, so it cannot be a factor too.")
        require_columns(df, [policy_col] if policy_col else [])
        if not exposure.all():
            df, claims, exposure = df[exposure > 0], claims[exposure > 0], exposure[exposure > 0]
        if len(df) < LEAST_ROWS:
            raise InputError(f"{len(df)} rows with exposure are too few to learn from; the least is {LEAST_ROWS}.")
        bounded = NETWORKS[self.architecture].bounded
        factors = learn_factors(df, exposure, categorical, continuous, smooth, bounded=bounded)
        policy = df[policy_col] if policy_col else None
        cells = merge_rows(encode(factors, df), claims, exposure, policy, self.random_state)
        settings = choose_settings(
            self.architecture,
            DataSize(len(df), len(cells.fold), claims.sum()),
            members=self.n_runs,
            embedding_dim=self.embedding_dim,
            alpha=self.alpha,
            epochs=self.epochs,
            seed=self.random_state,
        )
        fit = Fit(settings=settings, factors=factors, rows=len(df), claims=claims.sum(), exposure=exposure.sum())
        network = _new_network(fit)
        return fit, network, network.learning_set(factors, cells, settings)


def spread(members: Floats) -> Floats:
    """The members' standard deviation as a share of their mean; NaN for a single member."""
    return members.std(1, ddof=1) / members.mean(1) if members.shape[1] > 1 else np.full(len(members), np.nan)


def _new_network(fit: Fit) -> Network:
    with seeded(fit.settings.seed):
        return NETWORKS[fit.settings.architecture](fit.factors, fit.settings, fit.frequency)
