"""Gradient-boosted trees: the challenger that finds interactions."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.models.inputs import Floats, numbers
from ctcore.models.tables.cells import at_most
from ctcore.models.tables.factors import Factor
from ctcore.responses.family import POISSON, Family

LEAVES = (7, 31)
SETTINGS = {"min_data_in_leaf": 100, "feature_fraction": 0.8, "early_stopping_round": 50}
SETTINGS |= {"deterministic": True, "force_row_wise": True, "verbose": -1, "feature_pre_filter": False}
OBJECTIVES = {1.0: "poisson", 2.0: "gamma"}  # by power; any other is "tweedie"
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
        family: Family = POISSON,
    ) -> Self:
        import lightgbm

        held = held if claims[~held].any() else np.zeros_like(held)
        features, rate = _features(factors, frame), claims / exposure
        categorical = [t for t, factor in enumerate(factors) if factor.kind == "categorical"]
        objective = _objective(family)

        def best_fit(rows: NDArray[np.intp], counts: Sequence[int], learning_rate: float) -> lightgbm.Booster:
            learns, checks = rows[~held[rows]], rows[held[rows]] if held[rows].any() else rows
            learning = lightgbm.Dataset(
                features[learns], rate[learns], weight=exposure[learns], categorical_feature=categorical
            )
            validation = learning.create_valid(features[checks], rate[checks], weight=exposure[checks])
            settings = SETTINGS | objective | {"learning_rate": learning_rate, "seed": seed}
            fits = (lightgbm.train(settings | {"num_leaves": count}, learning, 3000, [validation]) for count in counts)
            return min(fits, key=lambda fit: fit.best_score["valid_0"][objective["metric"]])

        rows = np.arange(len(frame))
        if len(leaves) > 1 and len(rows) > LARGE:
            leaves = [best_fit(at_most(rows, LARGE), leaves, RATE).params["num_leaves"]]
        best = best_fit(rows, leaves, QUICK_RATE if len(rows) > LARGE else RATE)
        return cls(factors=factors, trees=best.model_to_string(), leaves=best.params["num_leaves"])

    def predict(self, frame: pd.DataFrame) -> Floats:
        import lightgbm

        return np.asarray(lightgbm.Booster(model_str=self.trees).predict(_features(self.factors, frame)))


def _objective(family: Family) -> dict[str, Any]:
    if name := OBJECTIVES.get(family.power):
        return {"objective": name, "metric": name}
    return {"objective": "tweedie", "metric": "tweedie", "tweedie_variance_power": family.power}


def _features(factors: list[Factor], frame: pd.DataFrame) -> Any:
    features = np.empty((len(frame), len(factors)), dtype=np.float32)
    for t, factor in enumerate(factors):
        features[:, t] = (
            factor.rows_of(frame[factor.name]) if factor.kind == "categorical" else numbers(frame[factor.name])
        )
    return features
