"""Predictions that were supplied with the data."""

from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.portfolio.columns import INCUMBENT
from ctcore.portfolio.summary import Summary
from ctcore.predictors.predictor import Predictor, Trainable, TrainingSet
from ctcore.recipes import Method, Recipe, Stage
from ctcore.responses.response import Response


@dataclass(frozen=True)
class SuppliedRates(Predictor):
    """A rival in force, whose rates are a column of the portfolio."""

    response: Response
    column: str
    rebasing: float = 1.0  # brings rates on another scale, such as premiums, to the learning data's total

    def predict(self, policies: pd.DataFrame) -> Floats:
        return self.rebasing * self.response.supplied_rates(policies, self.column)


@dataclass(frozen=True)
class Column(Trainable):
    id, title, short_name = "column", "Your own predictions", "supplied predictions"
    advice = "Reviews the incumbent's column against the challengers. No network is trained."
    options = ("learned_from",)
    learns = needs_every_row = False
    is_rival = "incumbent"

    @classmethod
    def refusal(cls, portfolio: Summary, response: type[Response]) -> str | None:
        if cls.is_rival in response.supplied(portfolio):
            return None
        return f"To review your own predictions, import the portfolio with them: a column of {response.title}."

    @classmethod
    def fit(cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        return cls()

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        return cls()

    def save(self, path: Path) -> None:
        """The predictions are in the portfolio."""

    def method(self) -> Method:
        note = "The predictions were supplied with the data. How they were made is for the model's owner to document."
        return Method(title=self.title, notes=[note])

    def predict(self, policies: pd.DataFrame) -> Floats:
        if INCUMBENT not in policies:
            raise InputError(
                "This model is a column of predictions, so the portfolio must be imported with that column as its "
                "incumbent."
            )
        rates: Floats = policies[INCUMBENT].to_numpy(float)
        return rates
