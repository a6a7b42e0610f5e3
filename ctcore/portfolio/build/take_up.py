"""Reads whether each offer was taken up, from a column of flags or of words."""

import re
from typing import Literal

import pandas as pd

from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.typed_table import MISSING, TypedTable
from ctcore.portfolio.spelling import FLAGS, key_text, words

Meaning = Literal["renewed", "lapsed", "pending", "yes", "no", "unknown"]

TAKEN_UP = r"renew(ed|s)?|retained|stayed|kept|accept(ed)?|convert(ed)?|bought|purchased|sold|sale|bound|won|taken up"
NOT_TAKEN_UP = (
    rf"(not|non|no|un|did not) ?({TAKEN_UP}|renewal)|lapse[ds]?|churn(ed)?|cancell?ed|left|lost|rejected|declined|ntu|"
    r"attrit(ed|ion)|surrender(ed)?|terminated|resili\w+|storn\w+|gekundigt"
)
_MEANINGS: dict[Meaning, str] = {
    "renewed": TAKEN_UP,
    "lapsed": NOT_TAKEN_UP,
    "pending": r"pending|open|invited|outstanding|awaiting( \w+)?|not (yet )?due|undecided|tb[cd]|in progress",
    "yes": r"1|y|yes|t|oui|ja|si",
    "no": r"0|n|no|f|non|nein|nee",
}


def outcome_values(policies: TypedTable, name: str) -> "pd.Series":
    """Return a column as lower-case text, with blanks missing."""
    values = key_text(policies.column(name)).astype("str").str.strip()
    return values.mask(values.isin(["", *MISSING]))


def meaning_of(value: str) -> Meaning:
    """Return what one of `outcome_values` says by itself."""
    text = FLAGS.get(value) or (value if value.startswith("-") else words(value))
    return next((meaning for meaning, pattern in _MEANINGS.items() if re.fullmatch(pattern, text)), "unknown")


def read_outcomes(
    policies: TypedTable, name: str, yes_is: Literal["renewed", "lapsed"], renewed_value: str | None
) -> "pd.Series":
    """Return "renewed", "lapsed" or "pending" for each row. Any other value is one that cannot be read."""
    values = outcome_values(policies, name)
    counts = pooling.total("outcomes", values.value_counts()).sort_values(ascending=False, kind="stable")
    meanings = {value: meaning_of(value) for value in counts.index}
    renewed_flag = "yes" if yes_is == "renewed" else "no"
    if renewed_value:
        named = renewed_value.strip().lower()
        renewed_flag = meaning_of(named)
        others = [value for value, meaning in meanings.items() if value != named and meaning != "pending"]
        if renewed_flag not in ("yes", "no"):
            meanings |= dict.fromkeys(others[:1], "lapsed")
        meanings[named] = "renewed"
    flags = {flag: "renewed" if flag == renewed_flag else "lapsed" for flag in ("yes", "no")}
    return values.map({value: flags.get(meaning, meaning) for value, meaning in meanings.items()})
