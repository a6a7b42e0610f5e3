"""The GLM and the GBM that every model is compared with. Both are tuned on a fold of the learning set."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.models.challengers.glm import GLM
from ctcore.models.inputs import Floats, numbers
from ctcore.models.tables.cells import at_most, folds, merge_rows
from ctcore.models.tables.factors import Factor, encode, learn_factors

LEAVES = (7, 31)
SETTINGS = {"objective": "poisson", "min_data_in_leaf": 100, "feature_fraction": 0.8, "early_stopping_round": 50}
SETTINGS |= {"deterministic": True, "force_row_wise": True, "verbose": -1, "feature_pre_filter": False}
RATE, QUICK_RATE = 0.05, 0.15
LARGE = 1_000_000  # rows, above which the leaves are chosen on a sample and the rate is quick


class GBM(BaseModel):
    """LightGBM on rates weighted by exposure, stopped early on a tenth of the learning set."""

    factors: list[Factor]
    trees: str
    leaves: int

    @classmethod
    def fit(
        cls,
        factors: list[Factor],
        frame: pd.DataFrame,
        claims: Floats,
        exposure: Floats,
        held: NDArray[np.bool_],
        seed: int,
        leaves: Sequence[int] = LEAVES,
    ) -> Self:
        import lightgbm

        held = held if claims[~held].any() else np.zeros_like(held)
        features, rate = _features(factors, frame), claims / exposure
        categorical = [t for t, factor in enumerate(factors) if factor.kind == "categorical"]

        def best_fit(rows: NDArray[np.intp], counts: Sequence[int], learning_rate: float) -> lightgbm.Booster:
            learns, checks = rows[~held[rows]], rows[held[rows]] if held[rows].any() else rows
            learning = lightgbm.Dataset(
                features[learns], rate[learns], weight=exposure[learns], categorical_feature=categorical
            )
            validation = learning.create_valid(features[checks], rate[checks], weight=exposure[checks])
            settings = SETTINGS | {"learning_rate": learning_rate, "seed": seed}
            fits = (lightgbm.train(settings | {"num_leaves": count}, learning, 3000, [validation]) for count in counts)
            return min(fits, key=lambda fit: fit.best_score["valid_0"]["poisson"])

        rows = np.arange(len(frame))
        if len(leaves) > 1 and len(rows) > LARGE:
            leaves = [best_fit(at_most(rows, LARGE), leaves, RATE).params["num_leaves"]]
        best = best_fit(rows, leaves, QUICK_RATE if len(rows) > LARGE else RATE)
        return cls(factors=factors, trees=best.model_to_string(), leaves=best.params["num_leaves"])

    def predict(self, frame: pd.DataFrame) -> Floats:
        import lightgbm

        return np.asarray(lightgbm.Booster(model_str=self.trees).predict(_features(self.factors, frame)))


class Challengers(BaseModel):
    frequency: float
    glm: GLM | None = None
    gbm: GBM | None = None

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        claims: Floats,
        exposure: Floats,
        categorical: Sequence[str],
        continuous: Sequence[str],
        policy_col: str | None = None,
        seed: int = 0,
    ) -> Self:
        frequency = claims.sum() / exposure.sum()
        if not (categorical or continuous):
            return cls(frequency=frequency)
        factors = learn_factors(frame, exposure, categorical, continuous, (), bounded=False)
        codes, policy = encode(factors, frame), frame[policy_col] if policy_col else None
        glm = GLM.fit(factors, merge_rows(codes, claims, exposure, policy, seed))
        gbm = GBM.fit(factors, frame, claims, exposure, folds(codes, claims, exposure, policy, seed) == 0, seed)
        return cls(frequency=frequency, glm=glm, gbm=gbm)

    def predict(self, frame: pd.DataFrame) -> dict[str, Floats]:
        fitted = {name: model.predict(frame) for name, model in (("glm", self.glm), ("gbm", self.gbm)) if model}
        return fitted | {"flat": np.full(len(frame), self.frequency)}


def _features(factors: list[Factor], frame: pd.DataFrame) -> Any:
    features = np.empty((len(frame), len(factors)), dtype=np.float32)
    for t, factor in enumerate(factors):
        features[:, t] = (
            factor.rows_of(frame[factor.name]) if factor.kind == "categorical" else numbers(frame[factor.name])
        )
    return features
