"""The work that runs in LightGBM's and XGBoost's own processes, so it imports little."""

from typing import Any

import numpy as np
from cachetools import LRUCache

from ctcore.errors import InputError

_loaded: LRUCache[str, Any] = LRUCache(8)  # by digest


def predict(library: str, digest: str, content: str | None, matrix: np.ndarray, settings: dict[str, Any]) -> Any:
    """Return a booster's predictions, or None if it is not loaded and no `content` was sent."""
    if digest not in _loaded:
        if content is None:
            return None
        _loaded[digest] = _lightgbm(content) if library == "lightgbm" else _xgboost(content.encode())
    booster = _loaded[digest]
    if library == "lightgbm":
        return booster.predict(matrix)
    import xgboost

    margin = np.zeros(len(matrix)) if settings["has_offset"] else None
    rows = xgboost.DMatrix(matrix, base_margin=margin, feature_types=booster.feature_types, enable_categorical=True)
    return booster.predict(rows, validate_features=False, iteration_range=(0, settings["rounds"]))


def xgboost_json(content: bytes) -> bytes:
    """Return an XGBoost model in any of its formats as JSON."""
    return bytes(_xgboost(content).save_raw("json"))


def _lightgbm(content: str) -> Any:
    import lightgbm

    try:
        return lightgbm.Booster(model_str=content)
    except (lightgbm.basic.LightGBMError, ValueError) as error:
        raise InputError(f"LightGBM cannot load this model: {error}") from None


def _xgboost(content: bytes) -> Any:
    import xgboost

    try:
        return xgboost.Booster(model_file=bytearray(content))
    except (xgboost.core.XGBoostError, UnicodeError):
        raise InputError(
            'XGBoost cannot load this file. If it is an XGBoost model, save it again with save_model("model.json").'
        ) from None
