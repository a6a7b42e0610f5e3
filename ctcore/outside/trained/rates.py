"""What the models that other tools trained have in common."""

import hashlib
import importlib.util
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import loky
import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models import isolation
from ctcore.outside.context import FileContext
from ctcore.outside.rates import OutsideRates
from ctcore.outside.trained import boosters
from ctcore.outside.trained.features import ModelFeature, columns_of

CHUNK_CELLS = 5_000_000  # of the features that are held at once
TRIAL_ROWS = 2000
MOST_NEGATIVE = 0.05  # of the rates, as a linear model may give

T = TypeVar("T")


class TrainedRates(OutsideRates, frozen=True):
    """A model in its own tool's format, and how its features come from a policy."""

    content: str
    features: list[ModelFeature]

    @property
    def inputs(self) -> list[str]:
        return columns_of(self.features)

    @cached_property
    def digest(self) -> str:
        """The key under which it is kept loaded."""
        return hashlib.sha256(self.content.encode()).hexdigest()

    @abstractmethod
    def outputs(self, policies: pd.DataFrame) -> Floats:
        """Return what its tool predicts for some policies, of which there is at least one."""

    def predict(self, policies: pd.DataFrame) -> Floats:
        """Return each policy's rate. A negative prediction is no rate."""
        rates, step = np.empty(len(policies)), max(CHUNK_CELLS // len(self.features), 1)
        for start in range(0, len(policies), step):
            rates[start : start + step] = self.outputs(policies.iloc[start : start + step])
        return np.where(np.isfinite(rates) & (rates >= 0), rates, np.nan)

    def boosted(self, library: str, matrix: np.ndarray, **settings: Any) -> Floats:
        """Predict in the library's own process, sending the model there only if it is not loaded already."""
        rates = isolated(library, boosters.predict, library, self.digest, None, matrix, settings)
        if rates is None:
            rates = isolated(library, boosters.predict, library, self.digest, self.content, matrix, settings)
        return np.asarray(rates, dtype=float)


def isolated(library: str, work: Callable[..., T], *arguments: Any) -> T:
    try:
        return isolation.run(library, work, *arguments).result()
    except loky.BrokenProcessPool as error:
        raise InputError(f"{library} stopped while it was running this model. Its file may be damaged.") from error


def require_extra(module: str, extra: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise InputError(f'This model needs {module}, which is not installed. Run: pip install "ctcore[{extra}]"')


def trial_rows(context: FileContext) -> pd.DataFrame:
    return context.policies.iloc[:: len(context.policies) // TRIAL_ROWS + 1]


def check_outputs(model: TrainedRates, context: FileContext) -> None:
    """Refuse a model whose predictions for the portfolio cannot be rates."""
    if not model.inputs:
        raise InputError(f"{context.file} uses no column of the portfolio.")
    if context.policies.empty:
        return
    outputs = model.outputs(trial_rows(context))
    negative = float((outputs < 0).mean())
    if negative > MOST_NEGATIVE or not (outputs > 0).any():
        fault = f"is negative for {negative:.0%} of policies" if negative else "is above nil for no policy"
        raise InputError(
            f"The prediction of {context.file} {fault}, so it is not a rate. If it is a logarithm or a score, save a "
            "model that gives the frequency, cost or premium itself."
        )
    if negative:
        context.note(f"The model's prediction is negative for about {negative:.1%} of policies, which have no price.")


def not_a_rate(file: str, objective: str) -> InputError:
    return InputError(
        f"{file} has the objective {objective!r}, which gives a class, a probability or a score, and not a rate. Give "
        "a regression model of frequency, cost or premium."
    )
