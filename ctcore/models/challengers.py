"""The GLM and the GBM that every model is compared with. Both are tuned on a fold of the learning set."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.models.cells import at_most, folds, merge_rows
from ctcore.models.factors import Factor, encode, learn_factors
from ctcore.models.glm import GLM
from ctcore.models.inputs import Floats, numbers

LEAVES = (7, 31)
MOST_TUNING_ROWS = 1_000_000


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
        held: Any,
        seed: int,
        leaves: Sequence[int] = LEAVES,
    ) -> Self:
        import lightgbm

        large = len(frame) > MOST_TUNING_ROWS
        if large and len(leaves) > 1:
            few = at_most(np.arange(len(frame)), MOST_TUNING_ROWS)
            leaves = [cls.fit(factors, frame.iloc[few], claims[few], exposure[few], held[few], seed).leaves]
        features, rate = _features(factors, frame), claims / exposure
        held = held if claims[~held].any() else np.zeros_like(held)
        categorical = [t for t, factor in enumerate(factors) if factor.kind == "categorical"]
        settings = {
            "objective": "poisson",
            "learning_rate": 0.15 if large else 0.05,
            "min_data_in_leaf": 100,
            "feature_fraction": 0.8,
        }
        settings |= {
            "seed": seed,
            "deterministic": True,
            "force_row_wise": True,
            "verbose": -1,
            "feature_pre_filter": False,
        }
        learning = lightgbm.Dataset(
            features[~held], rate[~held], weight=exposure[~held], categorical_feature=categorical
        )
        checked = held if held.any() else ~held
        validation = learning.create_valid(features[checked], rate[checked], weight=exposure[checked])
        fits = {
            count: lightgbm.train(
                settings | {"num_leaves": count},
                learning,
                3000,
                [validation],
                callbacks=[lightgbm.early_stopping(50, verbose=False)],
            )
            for count in leaves
        }
        best = min(fits, key=lambda count: fits[count].best_score["valid_0"]["poisson"])
        return cls(factors=factors, trees=fits[best].model_to_string(), leaves=best)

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
