"""Boosted trees for what additive effects leave of the price changes. They run in LightGBM's own process."""

import numpy as np
from numpy.typing import NDArray

from ctcore.arrays import Floats

MOST_TREES = 200
SETTINGS = {"objective": "l2", "learning_rate": 0.2, "num_leaves": 31, "early_stopping_round": 10}
SETTINGS |= {"min_data_per_group": 20, "deterministic": True, "force_row_wise": True, "num_threads": 1, "verbose": -1}


def boosted(
    features: NDArray[np.float32],
    target: Floats,
    learns: NDArray[np.bool_],
    checks: NDArray[np.bool_],
    levels: list[int],
    seed: int,
) -> Floats:
    """Return the target on `checks`, foretold from `learns`. `levels` lists the categorical features."""
    import lightgbm

    learning = lightgbm.Dataset(features[learns], target[learns], categorical_feature=levels)
    validation = learning.create_valid(features[checks], target[checks])
    trees = lightgbm.train(SETTINGS | {"seed": seed}, learning, MOST_TREES, [validation])
    return np.asarray(trees.predict(features[checks], num_threads=1))
