"""LightGBM, in a process of its own. It and torch each bring an OpenMP runtime, and on macOS the two can crash."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

SETTINGS = {"feature_fraction": 0.8, "early_stopping_round": 50, "deterministic": True, "force_row_wise": True}
SETTINGS |= {"verbose": -1, "feature_pre_filter": False}


@dataclass(frozen=True)
class Rows:
    features: np.ndarray
    rate: np.ndarray
    weight: np.ndarray
    held: np.ndarray


def grow(search: Rows, whole: Rows | None, leaves: list[int], settings: dict[str, Any]) -> tuple[str, int]:
    """The number of leaves is chosen on `search`, and the trees are then grown on `whole`, if that is another set."""
    best = _best(search, leaves, settings)
    if whole:
        best = _best(whole, [best.params["num_leaves"]], settings)
    return best.model_to_string(), best.params["num_leaves"]


def _best(rows: Rows, leaves: list[int], settings: dict[str, Any]) -> Any:
    import lightgbm

    learns, checks, settings = ~rows.held, rows.held if rows.held.any() else ~rows.held, SETTINGS | settings
    learning = lightgbm.Dataset(
        rows.features[learns], rows.rate[learns], weight=rows.weight[learns], categorical_feature=settings.pop("levels")
    )
    validation = learning.create_valid(rows.features[checks], rows.rate[checks], weight=rows.weight[checks])
    fits = (lightgbm.train(settings | {"num_leaves": count}, learning, 3000, [validation]) for count in leaves)
    return min(fits, key=lambda fit: fit.best_score["valid_0"][settings["metric"]])


def predict(trees: str, features: np.ndarray) -> np.ndarray:
    return np.asarray(_booster(trees).predict(features)) if len(features) else np.zeros(0)


@lru_cache(maxsize=1)
def _booster(trees: str) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=trees)
