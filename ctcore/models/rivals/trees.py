"""LightGBM, in a process of its own. It and torch each bring an OpenMP runtime, and on macOS the two can crash."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Any

import loky
import numpy as np

SETTINGS = {"feature_fraction": 0.8, "early_stopping_round": 50, "deterministic": True, "force_row_wise": True}
SETTINGS |= {"verbose": -1, "feature_pre_filter": False}
BALANCED_ON = 100_000  # rows


@dataclass(frozen=True)
class Rows:
    """The rows that trees are grown on. Those that are `held` say when to stop."""

    features: np.ndarray
    rate: np.ndarray
    weight: np.ndarray
    held: np.ndarray

    def part(self, kept: np.ndarray) -> "Rows":
        return Rows(self.features[kept], self.rate[kept], self.weight[kept], self.held[kept])


def grow(search: Rows, whole: Rows | None, leaves: list[int], settings: dict[str, Any]) -> tuple[str, int, float]:
    """Return the trees, their number of leaves, and the multiplier that balances them on the rows.

    The leaves are chosen on `search`, and the trees are then grown on `whole`, if that is another set.
    """
    best = _best(search, leaves, settings)
    if whole:
        best = _best(whole, [best.params["num_leaves"]], settings)
    is_balanced = settings["objective"] in ("poisson", "cross_entropy")  # whose gradients are the residuals
    return best.model_to_string(), best.params["num_leaves"], 1.0 if is_balanced else _balance(best, whole or search)


def _balance(trees: Any, rows: Rows) -> float:
    """Return the rows' mean rate over the trees' mean, which is taken on a sample since predicting is slow."""
    sample = np.random.default_rng(0).permutation(len(rows.rate))[:BALANCED_ON]
    expected = np.average(trees.predict(rows.features[sample]), weights=rows.weight[sample])
    return float(np.average(rows.rate, weights=rows.weight) / expected)


def _best(rows: Rows, leaves: list[int], settings: dict[str, Any]) -> Any:
    import lightgbm

    learns, checks, settings = ~rows.held, rows.held if rows.held.any() else ~rows.held, SETTINGS | settings
    # Each fit has its own share of the cores: threads that share one fit spend much of their time waiting.
    settings["num_threads"] = max(1, loky.cpu_count(only_physical_cores=True) // len(leaves))
    levels, learned, checked = settings.pop("levels"), rows.part(learns), rows.part(checks)

    def fit(count: int) -> Any:
        learning = lightgbm.Dataset(learned.features, learned.rate, weight=learned.weight, categorical_feature=levels)
        validation = learning.create_valid(checked.features, checked.rate, weight=checked.weight)
        return lightgbm.train(settings | {"num_leaves": count}, learning, 3000, [validation])

    with ThreadPoolExecutor(len(leaves)) as threads:
        return min(threads.map(fit, leaves), key=lambda fitted: fitted.best_score["valid_0"][settings["metric"]])


def load() -> None:
    """Import LightGBM, which takes a second or two."""
    import_module("lightgbm")


def predict(trees: str, features: np.ndarray) -> np.ndarray:
    return np.asarray(_booster(trees).predict(features)) if len(features) else np.zeros(0)


@lru_cache(maxsize=1)
def _booster(trees: str) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=trees)
