"""The perils of a claims file, and the factors that say whether a policy pays for each."""

import re

import numpy as np
import pandas as pd

from ctcore.portfolio.columns import EXPOSURE
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.parsing import Parser, words
from ctcore.portfolio.spelling import folded, is_text, key_text, one_spelling

MOST_PERILS = 30  # a column with more values is a description, which may name people
NOT_GIVEN = "Not given"
SMALL_SHARE = 0.01  # of the exposure
_PERIL = (
    r"\b(p[eé]rils?|cause|garantie|guarantee|schadenart|oorzaak|causa)\b|"
    r"^(claim|loss|damage|incident) ?(type|kind|category)$|^type( of (claim|loss)| (de )?sinistre)?$"
)


def find_peril_column(claims: Parser) -> str:
    named = [name for name in claims.frame.columns if re.search(_PERIL, words(name))]
    return next((name for name in named if claims.column(name).nunique() <= MOST_PERILS), "")


def read_perils(claims: Parser, name: str, known: list[str]) -> "pd.Series":
    column = claims.column(name)
    return one_spelling(column, known) if is_text(column) else key_text(column)


def place_of(name: str, names: list[str]) -> int | None:
    return next((place for place, known in enumerate(names) if folded(known) == folded(name)), None)


def cover_flag(premium: "pd.Series") -> "pd.Series":
    return pd.Series(pd.Categorical(np.where(premium.fillna(0) != 0, "Yes", "No")), premium.index)


def add_cover_flags(source: Parser, mapping: Mapping) -> None:
    """The factors that an earlier import worked out from premiums, unless this file has them."""
    for factor, premium in mapping.cover_flags.items():
        if not source.has(factor) and source.has(premium):
            source.frame = source.frame.assign(**{factor: cover_flag(source.numbers(premium))})


def is_common(frame: pd.DataFrame, rows: "pd.Series") -> bool:
    return bool(frame.loc[rows, EXPOSURE].sum() > SMALL_SHARE * frame[EXPOSURE].sum())
