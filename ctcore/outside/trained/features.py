"""A model's inputs, each tied to a column of the portfolio."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.inputs import numbers, require_columns
from ctcore.models.manual.factors import labels
from ctcore.outside.context import GOOD_FIT, Choices, FileContext, answer_for, is_numeric
from ctcore.portfolio import spelling
from ctcore.wording import listed

MISSING_LEVEL = "nan"  # as get_dummies and scikit-learn name it
_EXPOSURE = r"\b(log|ln)?(expo\w*|exp|offset|duration|earned|policy ?years?|ey)\b"
_EXPOSURE_VALUES = {
    "1": "The exposure, in its own unit, such as years",
    "0": "The logarithm of the exposure",
    "365": "The exposure, in days",
    "12": "The exposure, in months",
}


class ModelFeature(BaseModel, frozen=True):
    """How one input of a model comes from a policy: as a number, a level's code, an indicator or a constant."""

    name: str  # the model's
    column: str | None = None
    constant: float | None = None  # if it has no column. None is missing.
    levels: list[str] | None = None
    first_code: int = 0
    indicates: str | None = None  # one of the `levels`


@dataclass(frozen=True)
class DeclaredFeature:
    """What a model's file says of one of its inputs."""

    name: str
    levels: list[str] | None = None  # in the order of their codes
    span: tuple[float, float] | None = None  # of the values that it learned from
    is_text: bool = False  # it takes the text itself
    is_category: bool = False


def columns_of(features: Sequence[ModelFeature]) -> list[str]:
    return list(dict.fromkeys(feature.column for feature in features if feature.column))


def level_codes(column: "pd.Series", levels: Sequence[str]) -> Floats:
    """Return each value's place among the levels, with -1 for one that is none of them, and NaN for a missing one."""
    codes, distinct = pd.factorize(column)
    names = list(labels(pd.Series(distinct), levels))
    places = {level: place for place, level in enumerate(levels)}
    # LightGBM writes a space in a feature's name as an underscore.
    distinct_codes = [places.get(name, places.get(name.replace(" ", "_"), -1)) for name in names]
    return np.asarray(np.append(distinct_codes, np.nan)[codes], dtype=float)


def feature_matrix(features: Sequence[ModelFeature], policies: pd.DataFrame) -> Floats:
    """Return (policies, features) numbers. A level that has no code is missing, as pandas makes it."""
    require_columns(policies, columns_of(features))
    matrix = np.empty((len(policies), len(features)), order="F")
    coded: dict[tuple[str, ...], Floats] = {}
    for place, feature in enumerate(features):
        if feature.column is None:
            matrix[:, place] = np.nan if feature.constant is None else feature.constant
        elif feature.levels is None:
            matrix[:, place] = numbers(policies[feature.column])
        else:
            if (key := (feature.column, *feature.levels)) not in coded:
                coded[key] = level_codes(policies[feature.column], feature.levels)
            codes = coded[key]
            if feature.indicates is None:
                matrix[:, place] = np.where(codes >= 0, codes + feature.first_code, np.nan)
            else:
                is_missing = np.isnan(codes) & (feature.indicates == MISSING_LEVEL)
                matrix[:, place] = (codes == feature.levels.index(feature.indicates)) | is_missing
    return matrix


def feature_names(in_file: Sequence[str], count: int, context: FileContext) -> list[str]:
    """Return the names that the user gave, or else those in the file."""
    given = context.options.features
    if len(given) == 1 < count:
        given = [name.strip() for name in given[0].split(",")]
    if given and len(given) != count:
        raise InputError(f"The model has {count} features, but {len(given)} were named.")
    if not given and (not in_file or all(re.fullmatch(r"Column_\d+|[fx]\d+", name) for name in in_file)):
        raise InputError(
            f"{context.file} does not name its {count} features. Name them in the model's order (--features A,B,C). "
            "Name an indicator of a level as COLUMN_LEVEL."
        )
    return list(given or in_file)


def column_for(name: str, context: FileContext) -> str | None:
    """Return a feature's column. A ColumnTransformer marks those that it left as they were."""
    return context.column_named(name) or context.column_named(re.sub(r"^(remainder|passthrough)__", "", name))


def tie_features(declared: Sequence[DeclaredFeature], context: FileContext) -> list[ModelFeature]:
    """Tie each feature to its column. What is in doubt is asked through the context, for the caller to raise."""
    plain = [each.name for each in declared if each.levels is None and not (each.is_text or each.is_category)]
    loose = [n for n in plain if not column_for(n, context) and not answer_for(context.options.exposure_feature, n)]
    indicators = _indicators(loose, context)
    return [indicators.get(each.name) or _tied(each, context) for each in declared]


def _tied(declared: DeclaredFeature, context: FileContext) -> ModelFeature:
    name = declared.name
    if value := answer_for(context.options.exposure_feature, name):
        if not re.fullmatch(r"-?\d+(\.\d+)?", value):
            raise InputError(f"Give the value of {name} for one unit of exposure as a number, not as {value!r}.")
        context.note(f"The feature {name} is the exposure, so every policy is priced with it at {value}.")
        return ModelFeature(name=name, constant=float(value))
    column = column_for(name, context)
    is_number = declared.levels is None and not (declared.is_text or declared.is_category)
    if is_number and re.search(_EXPOSURE, spelling.words(name)) and not answer_for(context.options.columns, name):
        _ask_exposure(declared, column, context)
        return ModelFeature(name=name)
    if column is None:
        _ask_column(declared, context)
        return ModelFeature(name=name)
    if declared.is_text:
        return ModelFeature(name=name, column=column, levels=declared.levels or [])
    if declared.levels is not None:
        _note_unseen(name, declared.levels, column, context)
        return ModelFeature(name=name, column=column, levels=declared.levels)
    if is_numeric(context.policies[column]) and answer_for(context.options.codes, name) in (None, "numbers"):
        _check_span(declared, column, context)
        return ModelFeature(name=name, column=column)
    return _coded(declared, column, context)


def _ask_exposure(declared: DeclaredFeature, column: str | None, context: FileContext) -> None:
    name, high = declared.name, declared.span[1] if declared.span else 1
    is_log = re.search(r"\b(log|ln|offset)", spelling.words(name)) or (declared.span and declared.span[0] < 0)
    guess = "0" if is_log else "365" if high > 100 else "12" if 11 < high < 14 else "1"
    numeric = [column] if column else [str(each) for each in context.policies if is_numeric(context.policies[each])]
    others: Choices = {f"{name}:{x}": (f"No: it is column {x}", {"columns": [f"{name}={x}"]}) for x in numeric[:8]}
    wording = f"Is the model's feature {name!r} the exposure? If so, every policy is priced for one unit of it."
    context.ask_about(name, "exposure_feature", wording, {guess: _EXPOSURE_VALUES[guess]} | _EXPOSURE_VALUES, others)


def _ask_column(declared: DeclaredFeature, context: FileContext) -> None:
    name, fits = declared.name, {}
    for column, values in context.policies.items():
        if declared.levels:
            fits[column] = context.level_fit(declared.levels, column)
        elif declared.span and is_numeric(values) and values.notna().any():
            (low, high), least, most = declared.span, float(values.min()), float(values.max())
            fits[column] = max(min(high, most) - max(low, least), 0) / (max(high, most) - min(low, least) or 1)
        else:
            fits[column] = (is_numeric(values) != (declared.is_text or declared.is_category)) / 2
    exposure: Choices = {
        f"{name}:{value}": (words, {"exposure_feature": [f"{name}={value}"]})
        for value, words in _EXPOSURE_VALUES.items()
        if declared.levels is None and not declared.is_text
    }
    context.ask_column(name, f"The model's feature {name!r}", fits, exposure)


def _note_unseen(name: str, levels: list[str], column: str, context: FileContext) -> None:
    counts = context.counts(column)
    unseen = counts[level_codes(counts.index.to_series(), levels) < 0]
    if len(unseen) == len(counts) > 0:
        raise InputError(
            f"No value of column {column!r} is a level of the model's feature {name!r}. The model has "
            f"{listed(map(repr, levels))}, and the portfolio has {listed(map(repr, context.levels(column)))}."
        )
    if len(unseen):
        context.note(
            f"The model never saw {listed([repr(str(value)) for value in unseen.index], 8)} in {column}. It prices "
            f"those {unseen.sum():,} rows as if the value were missing."
        )


def _check_span(declared: DeclaredFeature, column: str, context: FileContext) -> None:
    """Note a feature that seems to have been transformed, which no file of trees records."""
    values = context.policies[column].astype(float)
    if declared.span and values.notna().any():
        low, high = declared.span
        slack = 1e-6 * max(abs(low), abs(high))
        outside = ((values < low - slack) | (values > high + slack)).sum() / values.notna().sum()
        if outside > 0.05:
            context.note(
                f"The model learned from values of {declared.name} from {low:,.6g} to {high:,.6g}, but {outside:.0%} "
                f"of column {column} lies outside them. If the feature was capped, logged or coded, check that the "
                "column is too."
            )


def _coded(declared: DeclaredFeature, column: str, context: FileContext) -> ModelFeature:
    """Tie a feature that is a number to a column that is text."""
    name, levels = declared.name, sorted(context.levels(column))
    are_numbers = pd.to_numeric(pd.Series(levels), errors="coerce").notna().all()
    if are_numbers:
        levels.sort(key=float)
    answer = answer_for(context.options.codes, name)
    if answer == "numbers" and are_numbers:
        return ModelFeature(name=name, column=column)
    if answer is None:
        words = {"numbers": "As the numbers that they are"} if are_numbers else {}
        words["sorted"] = f"In order from 0, as pandas and scikit-learn do: {listed(levels)}"
        words["sorted-from-1"] = "In order from 1, as R does"
        wording = (
            f"Column {column!r} is text, but the model's feature {name!r} is a number. How were its levels numbered? "
            f"For any other order, or if the model learned from other levels, list them as {name}=A|B|C (--codes)."
        )
        context.ask_about(name, "codes", wording, words, {})
        return ModelFeature(name=name)
    first = int(answer == "sorted-from-1")
    if answer not in ("sorted", "sorted-from-1"):
        levels = [level.strip() for level in answer.split("|")]
        _note_unseen(name, levels, column, context)
    elif declared.span and not declared.is_category and declared.span[1] != len(levels) - 1 + first:
        raise InputError(
            f"The model's codes for {name} run to {declared.span[1]:g}, but column {column!r} has {len(levels)} "
            f"levels. List those that it learned from, in order, as {name}=A|B|C (--codes)."
        )
    context.note(f"The levels of {column} are numbered from {first} in this order: {listed(levels, 8)}.")
    return ModelFeature(name=name, column=column, levels=levels, first_code=first)


def _indicators(names: list[str], context: FileContext) -> dict[str, ModelFeature]:
    """Tie features that are named COLUMN_LEVEL to their columns."""
    by_prefix: dict[str, dict[str, str]] = {}
    for name in names:
        bare = re.sub(r"^[A-Za-z0-9-]+(?:_[A-Za-z0-9-]+)?__(?=.+_)", "", name)  # a ColumnTransformer's mark
        for mark in re.finditer(r"(?<=.)[_=.](?=.)", bare):
            by_prefix.setdefault(bare[: mark.start()], {})[name] = bare[mark.end() :]
        for column in map(str, context.policies):  # R puts nothing between them
            if bare.startswith(column) and bare[len(column) : len(column) + 1].isalnum():
                by_prefix.setdefault(column, {})[name] = bare[len(column) :]
    features: dict[str, ModelFeature] = {}
    columns = {prefix: context.column_named(prefix) for prefix in by_prefix}
    for prefix in sorted(by_prefix, key=lambda prefix: (columns[prefix] is None, -len(prefix))):
        group = {name: level for name, level in by_prefix[prefix].items() if name not in features}
        levels, tied = list(dict.fromkeys(group.values())), columns[prefix]
        if tied and group:
            is_listed = level_codes(context.counts(tied).index.to_series(), levels) >= 0
            # Age_2 may be its square, and Region_density another column altogether.
            if is_listed.sum() < (2 if is_numeric(context.policies[tied]) else 1) and levels != [MISSING_LEVEL]:
                continue
            for name, level in group.items():
                features[name] = ModelFeature(name=name, column=tied, levels=levels, indicates=level)
            others = np.array(context.levels(tied), dtype=object)[~is_listed]
            if len(others) > 1 and levels != [MISSING_LEVEL]:
                context.note(
                    f"The model has no indicator for {listed(map(repr, others), 8)} in {tied}, so they are alike."
                )
        elif len(group) > 1:
            fits = {str(column): context.level_fit(levels, column) for column in context.policies}
            if max(fits.values(), default=0) >= GOOD_FIT * 0.75:
                context.ask_column(prefix, f"{prefix!r}, as in the model's features {listed(group, 3)},", fits, {})
                features |= {name: ModelFeature(name=name) for name in group}
    return features
