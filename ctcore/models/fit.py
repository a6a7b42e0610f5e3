"""What a fit is given, what it records, and what every fitted model can say."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import AliasChoices, BaseModel, Field

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models import saving
from ctcore.models.manual.factors import Codes, Factor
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
        """`coordinates` are found by name if they are None."""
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


@dataclass(frozen=True)
class TrainingData:
    """Checked rows, all with some exposure, and what to make of them."""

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


class ManualFit(BaseModel, frozen=True):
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
    """A policy's price is its `tariff` times the mean of its `member_rates`."""

    fit: FitSummary
    network: Any  # a torch module with `table`, `represent`, `decode` and `chunk`, which in-context learning builds on

    @property
    @abstractmethod
    def prior(self) -> float: ...

    def prior_relativity(self, frame: pd.DataFrame) -> Floats:
        """Each policy's prior rate over the mean prior rate."""
        return np.ones(len(frame))

    @abstractmethod
    def member_rates(self, codes: Codes) -> Floats:
        """(policies, members)"""

    @abstractmethod
    def member_weights(self, frame: pd.DataFrame) -> Floats:
        """(policies, members) weights on the prior"""

    def weights(self, frame: pd.DataFrame) -> Floats:
        return np.asarray(self.member_weights(frame).mean(1))

    @abstractmethod
    def explain(self, frame: pd.DataFrame) -> tuple[dict[str, Floats], Floats]:
        """Named columns, and attention (policies, factors)."""

    @abstractmethod
    def credibility(self, codes: Codes) -> Floats:
        """(policies, factors) Z"""

    @abstractmethod
    def unseen(self, frame: pd.DataFrame) -> np.ndarray:
        """(policies, factors)"""

    def arrays(self) -> saving.Arrays:
        weights = {name: np.ascontiguousarray(weight.numpy()) for name, weight in self.network.state_dict().items()}
        return saving.prefixed("network", weights)


def spread(members: Floats) -> Floats:
    """The members' standard deviation as a share of their mean; NaN for a single member."""
    return members.std(1, ddof=1) / members.mean(1) if members.shape[1] > 1 else np.full(len(members), np.nan)
