"""The rivals that are fitted beside every model: a GLM, a GBM and one flat rate. They suit any response."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.analysis import rivals
from ctcore.arrays import Floats
from ctcore.models.manual.cells import encoded
from ctcore.models.rivals.gbm import GBM, LARGE
from ctcore.models.rivals.glm import GLM, LEAST_FITTED
from ctcore.predictors.glm import GLMPredictor, fit_components
from ctcore.predictors.predictor import Predictor, TrainingSet
from ctcore.responses.response import ITSELF, Response


@dataclass(frozen=True)
class FlatRate(Predictor):
    rates: dict[str, float]  # by part

    def predict(self, policies: pd.DataFrame) -> Floats:
        return np.full(len(policies), self.rates[ITSELF])

    def predict_parts(self, policies: pd.DataFrame, parts: Sequence[str]) -> dict[str, Floats]:
        return {part: np.full(len(policies), self.rates[part]) for part in (ITSELF, *parts)}


@dataclass(frozen=True)
class GBMPredictor(Predictor):
    gbm: GBM

    def predict(self, policies: pd.DataFrame) -> Floats:
        return self.gbm.predict(policies)


class Challengers(BaseModel):
    """The fitted challengers, as they are stored. A portfolio with no factors has only the flat rate."""

    flat_rates: dict[str, float]  # by part
    glms: dict[str, GLM] = {}  # by component
    gbm: GBM | None = None

    @classmethod
    def start(cls, training: TrainingSet, seed: int = 0) -> "FittingChallengers":
        """Start fitting them: the GLM on another thread, and the GBM in another process."""
        rows, response = training.rows, training.response
        totals = {part: training.outcomes.totals(rows, part) for part in (ITSELF, *response.parts)}
        flat = cls(flat_rates={part: outcome.sum() / weight.sum() for part, (outcome, weight) in totals.items()})
        if not any(training.factors):
            return FittingChallengers(lambda: flat, None)
        factors, codes, fold = encoded(rows, *totals[ITSELF], training.factors, training.policy, seed)
        gbm = GBM.start(factors, rows, *totals[ITSELF], fold == 0, seed, family=response.family)
        import_module("glum")  # two threads that import scikit-learn at once can each get it half made
        thread = ThreadPoolExecutor(1)
        glms = thread.submit(fit_components, training, factors, codes, fold)
        thread.shutdown(wait=False)
        return FittingChallengers(lambda: flat.model_copy(update={"glms": glms.result()}), gbm)

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = json.loads(path.read_bytes())
        if "flat_rates" not in stored:
            from ctcore.legacy.challengers import upgraded_challengers

            stored = upgraded_challengers(stored)
        return cls.model_validate(stored)

    def predictors(self, response: Response) -> dict[str, Predictor]:
        """Return each by its id as a rival."""
        predictors: dict[str, Predictor] = {rivals.FLAT.id: FlatRate(self.flat_rates)}
        if self.glms:
            predictors[rivals.GLM.id] = GLMPredictor(response, self.glms)
        if self.gbm:
            predictors[rivals.GBM.id] = GBMPredictor(self.gbm)
        return predictors

    def settings(self, response: Response, rows: int) -> list[tuple[str, str]]:
        """Describe how they were fitted to so many rows, for the model's documentation."""
        if not (self.glms and self.gbm):
            return []
        form = family = response.family.name
        if len(self.glms) > 1:
            components = [response.in_part(part) for part in response.products[0].components]
            form = (
                f"For each peril, {' times '.join(f'{part.family.name} {part.words.measure}' for part in components)}"
            )
        penalty = next(iter(self.glms.values())).level_penalty
        glm = f"{form}, main effects, penalised cubic splines; levels shrunk with kappa {penalty:g}"
        gbm = f"LightGBM, {family}, {self.gbm.leaves} leaves, stopped early on a tenth of the learning data"
        noun = response.words.noun or "claim"
        sampled = f"; learned from every row with a {noun} and, of over {{:,}} without, from a weighted sample"
        glm += sampled.format(LEAST_FITTED) if rows > LEAST_FITTED else ""
        gbm += sampled.format(LARGE) if rows > LARGE else ""
        return [(rivals.GLM.title, glm), (rivals.GBM.title, gbm)]


@dataclass(frozen=True)
class FittingChallengers:
    """Challengers that are being fitted. Calling it waits for them all."""

    without_gbm: Callable[[], Challengers]  # waits for the others
    gbm: Callable[[], GBM] | None

    def __call__(self) -> Challengers:
        return self.without_gbm().model_copy(update={"gbm": self.gbm and self.gbm()})
