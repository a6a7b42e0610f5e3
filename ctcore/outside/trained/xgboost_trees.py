"""A model in XGBoost's own JSON or UBJSON file."""

import json
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.outside.context import Choices, FileContext
from ctcore.outside.trained import boosters
from ctcore.outside.trained.features import DeclaredFeature, ModelFeature, feature_matrix, feature_names, tie_features
from ctcore.outside.trained.rates import TrainedRates, check_outputs, isolated, not_a_rate, require_extra

_LOG_LINK = ("count:poisson", "reg:gamma", "reg:tweedie")
_OF_THE_MEAN = (*_LOG_LINK, "reg:squarederror", "reg:linear")
_OF_OTHER_FIGURES = ("reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror", "reg:quantileerror")


class XGBoostRates(TrainedRates, frozen=True):
    """XGBoost's trees, as JSON."""

    title = "an XGBoost model"

    form: Literal["xgboost"] = "xgboost"
    has_offset: bool = False  # a base_margin took the place of its base_score, and is nil for one unit of exposure
    rounds: int = 0  # or all, if nil
    nil_is_missing: bool = False  # it learned from a sparse matrix

    def outputs(self, policies: pd.DataFrame) -> Floats:
        require_extra("xgboost", "xgboost")
        matrix = feature_matrix(self.features, policies).astype(np.float32)
        if self.nil_is_missing:
            matrix[matrix == 0] = np.nan
        return self.boosted("xgboost", matrix, has_offset=self.has_offset, rounds=self.rounds)


def read_xgboost(content: bytes, context: FileContext) -> XGBoostRates:
    """Read what XGBoost's save_model wrote."""
    if b"learner" not in content:
        raise InputError(f"{context.file} is JSON, but is not a model that XGBoost's save_model wrote.")
    require_extra("xgboost", "xgboost")
    text = isolated("xgboost", boosters.xgboost_json, content).decode()
    learner = json.loads(text)["learner"]
    objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
    if objective not in _OF_THE_MEAN + _OF_OTHER_FIGURES:
        raise not_a_rate(context.file, objective)
    if int(sizes.get("num_target", 1)) > 1:
        raise InputError(f"{context.file} predicts {sizes['num_target']} figures for each policy, and not one rate.")
    if objective in _OF_OTHER_FIGURES:
        context.note(f"The model's objective is {objective}, so its predictions need not be means.")
    booster = learner["gradient_booster"]
    trees = booster.get("gbtree", booster)["model"]
    names = feature_names(learner.get("feature_names", []), int(sizes["num_feature"]), context)
    kinds = learner.get("feature_types") or [""] * len(names)
    lists = trees.get("cats", {}).get("enc") or [{}] * len(names)
    declared = [
        DeclaredFeature(name, _levels(name, encoded, context), is_category=kind == "c")
        for name, kind, encoded in zip(names, kinds, lists, strict=True)
    ]
    features = tie_features(declared, context)
    _ask_about_codes(declared, features, context)
    model = XGBoostRates(
        content=text,
        features=features,
        has_offset=objective in _LOG_LINK and _has_offset(context),
        rounds=_rounds(learner.get("attributes", {}), len(trees.get("iteration_indptr", [])) - 1, context),
        nil_is_missing=_was_sparse(trees.get("trees", []), features, context),
    )
    context.raise_questions()
    check_outputs(model, context)
    return model


def _levels(name: str, encoded: dict[str, Any], context: FileContext) -> list[str] | None:
    """Return a feature's categories, which XGBoost has saved since version 3.1."""
    values = encoded.get("values")
    if not values:
        return None
    if "offsets" not in encoded:
        return [str(value) for value in values]
    raw = bytes(value % 256 for value in values)
    if raw.isascii():
        return [raw[start:stop].decode() for start, stop in pairwise(encoded["offsets"])]
    # Some versions count characters for bytes, which shifts every later level and cuts the last short.
    levels = [raw[start:stop].decode(errors="replace") for start, stop in pairwise(encoded["offsets"])]
    column = context.column_named(name)
    return levels if column and set(levels) <= set(context.levels(column)) else None


def _ask_about_codes(declared: list[DeclaredFeature], features: list[ModelFeature], context: FileContext) -> None:
    """Ask about a category of numbers whose list is not in the file, since pandas would have numbered it from 0."""
    for each, feature in zip(declared, features, strict=True):
        is_unanswered = not any(answer.startswith(f"{each.name}=") for answer in context.options.codes)
        if each.is_category and feature.column and feature.levels is None and is_unanswered:
            wording = f"The model's feature {each.name!r} is a category. How were its values given to XGBoost?"
            words = {
                "sorted": "As a pandas category, so numbered in order from 0",
                "numbers": "As the numbers themselves",
            }
            context.ask_about(each.name, "codes", wording, words, {})


def _has_offset(context: FileContext) -> bool:
    if context.options.offset is None:
        choices: Choices = {
            "yes": ("Yes: base_margin was the logarithm of the exposure", {"offset": "yes"}),
            "no": ("No: it had no base_margin, and the exposure was a weight or a feature", {"offset": "no"}),
        }
        wording = (
            "Was the XGBoost model trained with the exposure as an offset? Its file does not say, and the wrong answer "
            "would multiply every rate by a constant."
        )
        context.ask("offset", wording, choices)
    return context.options.offset == "yes"


def _rounds(attributes: dict[str, str], count: int, context: FileContext) -> int:
    """Return the rounds to price with. After early stopping, XGBRegressor uses the best, but a Booster uses all."""
    best = int(attributes.get("best_iteration", count - 1)) + 1
    if not 0 < best < count:
        return 0
    choice = context.options.trees or ("best" if "scikit_learn" in attributes else None)
    if choice is None:
        choices: Choices = {
            "best": (f"The best {best}, as XGBRegressor does", {"trees": "best"}),
            "all": (f"All {count}, as Booster.predict does unless it is given an iteration_range", {"trees": "all"}),
        }
        context.ask(
            "trees", f"The model has {count} rounds, but did best at {best}. Which does it price with?", choices
        )
    elif choice == "best":
        context.note(f"The model stopped early, so it prices with the best {best} of its {count} rounds.")
    return best if choice == "best" else 0


def _was_sparse(trees: list[dict[str, Any]], features: list[ModelFeature], context: FileContext) -> bool:
    """Return whether it learned from a sparse matrix, whose indicators are split on presence, not on value."""
    indicators = {place for place, feature in enumerate(features) if feature.indicates is not None}
    edges = [
        edge
        for tree in trees
        for place, edge, child in zip(
            tree["split_indices"], tree["split_conditions"], tree["left_children"], strict=True
        )
        if child >= 0 and place in indicators
    ]
    if was_sparse := bool(edges) and not any(0 < edge <= 1 for edge in edges):
        context.note("The model learned from a sparse matrix, so it takes every 0 for a missing value, as XGBoost did.")
    return was_sparse
