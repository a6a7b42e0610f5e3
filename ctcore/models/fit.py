"""What a fit is given, what it records, and what every fitted model can say."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import AliasChoices, BaseModel, Field

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models import saving
from ctcore.models.inputs import policy_numbers
from ctcore.models.manual.factors import Codes, Factor, encode
from ctcore.models.manual.surface import find_coordinates
from ctcore.models.networks.settings import NetworkSettings

Interactions = Literal["network", "tables", "none"]


class ManualOptions(BaseModel, frozen=True):
    """What only the default model takes."""

    interactions: Interactions = "network"
    prior_col: str | None = None
    directions: dict[str, int] = {}  # a factor -> 1 if it must rise, or -1
    coordinates: tuple[str, str] | None = None  # latitude and longitude
    amounts: bool = False  # it models severity: its claims are money, and its exposure counts claims

    @classmethod
    def checked(
        cls,
        frame: pd.DataFrame,
        continuous: Sequence[str],
        interactions: Interactions,
        increasing: Sequence[str],
        decreasing: Sequence[str],
        coordinates: Sequence[str] | None,
    ) -> Self:
        """Check a user's choices, and return them as options. `coordinates` are found by name if they are None."""
        directions = dict.fromkeys(increasing, 1) | dict.fromkeys(decreasing, -1)
        if both := [name for name in increasing if name in decreasing]:
            raise InputError(f"{both[0]!r} cannot both rise and fall.")
        if coordinates is None:
            coordinates = find_coordinates(frame, [name for name in continuous if name not in directions]) or ()
        if len(set(coordinates)) not in (0, 2) or directions.keys() & set(coordinates):
            raise InputError(
                "coordinate_cols must be a latitude and a longitude, and neither can be given a direction."
            )
        varied = len(coordinates) and all(frame[name].nunique() > 1 for name in coordinates)
        pair = (coordinates[0], coordinates[1]) if varied else None
        return cls(interactions=interactions, directions=directions, coordinates=pair)


class LearningTotals(NamedTuple):
    """The size of what a model learned from."""

    rows: int
    total: float  # claim counts, or money
    exposure: float


@dataclass(frozen=True)
class TrainingData:
    """The checked rows to learn from, all with some exposure, and what to make of them."""

    frame: pd.DataFrame
    totals: Floats  # claim counts or, for severity, money
    exposure: Floats
    volume: Floats  # exposure, times each row's prior rate over the mean of those
    categorical: Sequence[str]
    continuous: Sequence[str]
    smooth: Sequence[str]
    policy: "pd.Series | None"
    prior: float  # the mean prior rate
    options: ManualOptions
    seed: int
    given: dict[str, Any]  # fields of `NetworkSettings`; None where the default is wanted
    flat: bool = False  # there are too few claims to tell any risk from another

    @property
    def mean_rate(self) -> float:
        return float(self.totals.sum() / self.exposure.sum())

    @property
    def policy_numbers(self) -> NDArray[np.intp]:
        """A number for each row's policy. With no column of policies, each row is one."""
        return np.arange(len(self.totals)) if self.policy is None else policy_numbers(self.policy)

    @property
    def summed(self) -> LearningTotals:
        return LearningTotals(len(self.totals), self.totals.sum(), self.exposure.sum())


class ManualFit(BaseModel, frozen=True):
    """What only the default model records of its fit."""

    options: ManualOptions
    prior: float  # the mean prior rate
    between: float  # the variance between risks, of the log rate
    credibility: float  # lambda, of the network's interactions
    dispersion: float


class FitSummary(BaseModel):
    """Everything about a fitted model except its arrays."""

    settings: NetworkSettings
    factors: list[Factor]
    rows: int
    total: float = Field(validation_alias=AliasChoices("total", "claims"))  # formats 1 and 2 call it claims
    exposure: float
    learning_curve: list[float] = []
    balance: float = 1.0  # multiplies every price, so that expected equals actual claims on the training data
    manual: ManualFit | None = None

    @property
    def mean_rate(self) -> float:
        return self.total / self.exposure


class FittedModel(ABC):
    """A fitted model of one rate, which prices and explains pandas frames without scikit-learn.

    A policy's price is its `prior_relativity` times the mean of its `member_rates`.
    """

    fit: FitSummary
    network: Any  # a torch module with `table`, `represent`, `decode` and `chunk`, which in-context learning builds on

    @property
    @abstractmethod
    def prior(self) -> float:
        """The rate before any factor is looked at, or the mean of the prior's column."""

    @abstractmethod
    def member_rates(self, codes: Codes) -> Floats:
        """Return (policies, members) rates, at the mean prior rate."""

    @abstractmethod
    def member_credibility_weights(self, frame: pd.DataFrame) -> Floats:
        """Return (policies, members) weights on the prior."""

    @abstractmethod
    def credibility(self, codes: Codes) -> Floats:
        """Return (policies, factors) Z."""

    @abstractmethod
    def unseen_mask(self, frame: pd.DataFrame) -> np.ndarray:
        """Return (policies, factors) flags on the values that training never saw."""

    @abstractmethod
    def _explanation(self, frame: pd.DataFrame) -> tuple[dict[str, Floats], Floats]:
        """Return the named columns of `explain`, and attention (policies, factors)."""

    @property
    def factor_names(self) -> list[str]:
        return [factor.name for factor in self.fit.factors]

    @property
    def n_parameters(self) -> int:
        """The size of one member's network."""
        return sum(parameter[0].numel() for parameter in self.network.parameters())

    def encode(self, frame: pd.DataFrame) -> Codes:
        """Return (policies, factors) rows of the factors' stacked tables."""
        return encode(self.fit.factors, frame)

    def prior_relativity(self, frame: pd.DataFrame) -> Floats:
        """Return each policy's prior rate over the mean prior rate."""
        return np.ones(len(frame))

    def price_of(self, codes: Codes) -> Floats:
        """Return the price of each encoded policy, at the mean prior rate."""
        return np.asarray(self.member_rates(codes).mean(1))

    def predict(self, frame: pd.DataFrame) -> Floats:
        """Return each policy's annual rate."""
        return np.asarray(self.member_predictions(frame).mean(1))

    def member_predictions(self, frame: pd.DataFrame) -> Floats:
        """Return (policies, members) rates, whose mean is the price."""
        return np.asarray(self.member_rates(self.encode(frame)) * self.prior_relativity(frame)[:, None])

    def credibility_weights(self, frame: pd.DataFrame) -> Floats:
        """Return P, each policy's weight on the prior."""
        return np.asarray(self.member_credibility_weights(frame).mean(1))

    def explain(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the table that `CredibilityTransformer.explain` describes."""
        columns, attention = self._explanation(frame)
        names = [f"attention_{name}" for name in self.factor_names]
        return pd.DataFrame(columns | dict(zip(names, attention.T, strict=True)), index=frame.index)

    def factor_credibility(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return Z for each policy and factor."""
        return pd.DataFrame(self.credibility(self.encode(frame)), frame.index, self.factor_names)

    def unseen(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return, for each policy and factor, whether training saw no such level, or no number so far out."""
        return pd.DataFrame(self.unseen_mask(frame), frame.index, self.factor_names)

    def arrays(self) -> saving.Arrays:
        """Return the arrays of its file."""
        return saving.prefixed("network", saving.weights_of(self.network))

    def contents(self) -> tuple[dict[str, Any], saving.Arrays]:
        """Return the description and the arrays of its file."""
        return {"fit": self.fit.model_dump()}, self.arrays()

    def save(self, path: saving.PathLike) -> None:
        saving.write_model(path, *self.contents())


def members_mean(members: Floats) -> Floats:
    """Return the mean of (policies, members). It is quicker than `mean`, and has the same bits in any layout."""
    return np.asarray(sum(members.T) / members.shape[1])


def spread(members: Floats) -> Floats:
    """Return the members' standard deviation as a share of their mean; NaN for a single member."""
    if (count := members.shape[1]) == 1:
        return np.full(len(members), np.nan)
    mean = members_mean(members)
    return np.asarray(np.sqrt(sum((member - mean) ** 2 for member in members.T) / (count - 1)) / mean)
