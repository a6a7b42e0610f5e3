"""LightGBM, in a process of its own. It and torch each bring an OpenMP runtime, and on macOS the two can crash."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import loky
import numpy as np
import psutil

T = TypeVar("T")
SETTINGS = {"feature_fraction": 0.8, "early_stopping_round": 50, "deterministic": True, "force_row_wise": True}
SETTINGS |= {"verbose": -1, "feature_pre_filter": False, "min_data_in_leaf": 100}


@dataclass(frozen=True)
class Rows:
    features: np.ndarray
    rate: np.ndarray
    weight: np.ndarray
    held: np.ndarray


def apart(work: Callable[..., T], *arguments: Any) -> "Future[T]":
    try:
        future: Future[T] = _process().submit(work, *arguments)
    except loky.BrokenProcessPool:  # it was killed during earlier work
        _process.cache_clear()
        future = _process().submit(work, *arguments)
    return future


@lru_cache(maxsize=1)
def _process() -> Any:
    # Its waiting threads must not spin on cores that the main process is using.
    return loky.ProcessPoolExecutor(
        1, timeout=120, initializer=_end_with, initargs=(os.getpid(),), env={"OMP_WAIT_POLICY": "passive"}
    )


def _end_with(parent: int) -> None:
    """A cancelled job must not leave its trees growing."""

    def watch() -> None:
        psutil.Process(parent).wait()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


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
