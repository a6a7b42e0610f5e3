"""A model in LightGBM's own text file."""

import json
import re
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.manual.factors import labels
from ctcore.outside.context import FileContext, is_numeric
from ctcore.outside.trained.features import DeclaredFeature, column_for, feature_matrix, feature_names, tie_features
from ctcore.outside.trained.rates import TrainedRates, check_outputs, not_a_rate

_OF_THE_MEAN = ("poisson", "gamma", "tweedie", "regression")
_OF_OTHER_FIGURES = ("regression_l1", "huber", "fair", "quantile", "mape")


class LightGBMRates(TrainedRates, frozen=True):
    """LightGBM's trees. With log exposure as their init_score, they give the rate for one unit as they stand."""

    title = "a LightGBM model"

    form: Literal["lightgbm"] = "lightgbm"

    def outputs(self, policies: pd.DataFrame) -> Floats:
        return self.boosted("lightgbm", feature_matrix(self.features, policies))


def read_lightgbm(text: str, context: FileContext) -> LightGBMRates:
    """Read what LightGBM's save_model wrote."""
    header = dict(re.findall(r"^(\w+)=(.*)$", text.partition("\nTree=")[0], re.MULTILINE))
    if "\nend of trees" not in text or not {"feature_names", "feature_infos"} <= set(header):
        raise InputError(f"{context.file} is a LightGBM model that is cut short or damaged. Save it again.")
    objective = header.get("objective", "custom").split(" ")[0]
    if objective not in _OF_THE_MEAN + _OF_OTHER_FIGURES:
        raise not_a_rate(context.file, objective)
    if objective in _OF_OTHER_FIGURES:
        context.note(f"The model's objective is {objective}, so its predictions need not be means.")
    in_file = header["feature_names"].split(" ")
    names = feature_names(in_file, len(in_file), context)
    declared = [_declared(name, info) for name, info in zip(names, header["feature_infos"].split(" "), strict=True)]
    line = re.search(r"^pandas_categorical:(.*)$", text, re.MULTILINE)
    try:
        lists = [list(labels(pd.Series(levels, dtype=object))) for levels in (line and json.loads(line[1])) or []]
    except json.JSONDecodeError as error:
        raise InputError(f"{context.file} is cut short, in its list of levels. Save it again.") from error
    if not line and any(each.is_category for each in declared):
        context.note("The file has no list of pandas categories, so each category is taken to have been a number.")
    for place, levels in zip(_places_of(lists, declared, context), lists, strict=True):
        declared[place] = replace(declared[place], levels=levels)
    features = tie_features(declared, context)
    context.raise_questions()
    model = LightGBMRates(content=text, features=features)
    check_outputs(model, context)
    return model


def _declared(name: str, info: str) -> DeclaredFeature:
    """Read a feature's "[least:most]", its codes as "2:0:1", or "none" if it never varied."""
    if info == "none":
        return DeclaredFeature(name)
    values = [float(value) for value in info.strip("[]").split(":")]
    return DeclaredFeature(name, span=(min(values), max(values)), is_category=not info.startswith("["))


def _places_of(lists: list[list[str]], declared: list[DeclaredFeature], context: FileContext) -> list[int]:
    """Return the feature of each list of levels.

    The file lists them in order but without names. An ordered category is saved like a number, and a number that was
    declared a category has no list, so the best match that keeps the order is taken.
    """
    columns = [column_for(each.name, context) for each in declared]

    def score(levels: list[str], each: DeclaredFeature, column: str | None) -> float:
        if each.span and not (each.span[0] >= -1 and each.span[1] < len(levels) and each.span[1] % 1 == 0):
            return -np.inf
        fit = 2 * context.level_fit(levels, column) + (not is_numeric(context.policies[column])) if column else 0
        return fit + each.is_category + bool(each.span and each.span[1] == len(levels) - 1) / 2

    best: list[tuple[float, list[int]]] = [(0.0, [])] * (len(declared) + 1)  # using only the first so many features
    for levels in lists:
        earlier, best = best, [(-np.inf, [])]
        for place, (each, column) in enumerate(zip(declared, columns, strict=True)):
            here = (earlier[place][0] + score(levels, each, column), [*earlier[place][1], place])
            best.append(max(best[-1], here, key=lambda match: match[0]))
    if best[-1][0] == -np.inf:
        raise InputError(f"The lists of levels in {context.file} do not match its features. Save it again.")
    return best[-1][1]
