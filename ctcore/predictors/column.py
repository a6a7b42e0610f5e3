"""Predictions that were supplied with the data."""

from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.predictors.predictor import Experience, Method, Predictor, Recipe, Stage
from ctcore.responses.family import Floats
from ctcore.responses.response import Response


@dataclass(frozen=True)
class Column(Predictor):
    id, title, short_name = "column", "Your own predictions", "supplied predictions"
    advice = "Reviews the incumbent's column against the challengers. No network is trained."
    is_incumbent = True

    column: str | None

    @classmethod
    def refusal(cls, mapping: Mapping, response: Response) -> str | None:
        if mapping.incumbent and response.incumbent_column:
            return None
        return "To review your own predictions, import the portfolio with an incumbent column."

    @classmethod
    def fit(cls, experience: Experience, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        return cls(experience.response.incumbent_column)

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        return cls(response.incumbent_column)

    def save(self, path: Path) -> None:
        """The predictions are in the portfolio."""

    def method(self) -> Method:
        note = "The predictions were supplied with the data. How they were made is for the model's owner to document."
        return Method(title=self.title, notes=[note])

    def predict(self, policies: pd.DataFrame) -> Floats:
        if self.column not in policies:
            raise InputError(
                "This model is a column of predictions, so the portfolio must be imported with that column as its "
                "incumbent."
            )
        rates: Floats = policies[self.column].to_numpy(float)
        return rates
