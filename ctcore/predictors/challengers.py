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
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.analysis import rivals
from ctcore.arrays import Floats
from ctcore.models.manual.cells import encoded
from ctcore.models.manual.factors import Codes, Factor
from ctcore.models.rivals.gbm import GBM, LARGE
from ctcore.models.rivals.glm import GLM, LEAST_FITTED
from ctcore.predictors.glm import GLMPredictor, fit_components
from ctcore.predictors.predictor import Predictor, TrainingSet
from ctcore.predictors.thinning import ChallengersSample
from ctcore.processes import release_memory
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
        """Start fitting them: the GLM on another thread, and the GBM in another process, or both on a cluster."""
        flat = cls(flat_rates={part: outcome / weight for part, (outcome, weight) in training.summed.totals.items()})
        if not any(training.factors):
            return FittingChallengers(lambda: flat, None)
        sample = ChallengersSample.of(training) if training.partitions else None
        gbm: Callable[[], GBM]
        if sample and (executor := training.book.executor):
            glms, gbm = executor.submit(_glms_alone, sample, seed), executor.submit(_gbm_alone, sample, seed).result
        else:
            rows = _EncodedSet.of(*sample.drawn(), seed) if sample else _EncodedSet.of(training, None, seed)
            gbm = rows.start_gbm()
            release_memory()
            import_module("glum")  # two threads that import scikit-learn at once can each get it half made
            thread = ThreadPoolExecutor(1)
            glms = thread.submit(rows.fit_glms)
            thread.shutdown(wait=bool(sample))  # a large book's GLM and model would not fit in memory together
        drawn_from = sum(sample.rows) if sample else None
        return FittingChallengers(lambda: flat.model_copy(update={"glms": glms.result()}), gbm, drawn_from)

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

    def settings(self, response: Response, rows: int, drawn_from: int | None = None) -> list[tuple[str, str]]:
        """Describe how they were fitted to so many rows, or to those of them that they were `drawn_from`."""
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
        among = f"in a fair sample of {drawn_from:,} rows, " if drawn_from and drawn_from < rows else ""
        sampled = f"; {among}learned from every row with a {noun} and, of over {{:,}} without, from a weighted sample"
        glm += sampled.format(LEAST_FITTED) if rows > LEAST_FITTED or among else ""
        gbm += sampled.format(LARGE) if rows > LARGE or among else ""
        return [(rivals.GLM.title, glm), (rivals.GBM.title, gbm)]


@dataclass(frozen=True)
class FittingChallengers:
    """Challengers that are being fitted. Calling it waits for them all."""

    without_gbm: Callable[[], Challengers]  # waits for the others
    gbm: Callable[[], GBM] | None
    drawn_from: int | None = None  # the rows of a partitioned book from which their sample is taken

    def __call__(self) -> Challengers:
        return self.without_gbm().model_copy(update={"gbm": self.gbm and self.gbm()})


@dataclass(frozen=True)
class _EncodedSet:
    """A training set, with the factors, codes and folds that the challengers share."""

    training: TrainingSet
    unthinned: int | None
    seed: int
    factors: list[Factor]
    codes: Codes
    fold: NDArray[np.int8]

    @classmethod
    def of(cls, training: TrainingSet, unthinned: int | None, seed: int) -> Self:
        shared = encoded(training.rows, *training.totals, training.factors, training.policy, seed)
        return cls(training, unthinned, seed, *shared)

    def start_gbm(self) -> Callable[[], GBM]:
        training, held = self.training, self.fold == 0
        family, totals = training.response.family, training.totals
        return GBM.start(self.factors, training.rows, *totals, held, self.seed, family=family, unthinned=self.unthinned)

    def fit_glms(self) -> dict[str, GLM]:
        return fit_components(self.training, self.factors, self.codes, self.fold)


def _glms_alone(sample: ChallengersSample, seed: int) -> dict[str, GLM]:
    return _EncodedSet.of(*sample.drawn(), seed).fit_glms()


def _gbm_alone(sample: ChallengersSample, seed: int) -> GBM:
    wait = _EncodedSet.of(*sample.drawn(), seed).start_gbm()
    return wait()
