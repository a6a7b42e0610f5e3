"""Chooses the rows that no model may learn from."""

import re

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.build.ledger import Mask
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.spelling import key_text


def choose_holdout(frame: pd.DataFrame, file_rows: "pd.Index", schema: Schema) -> tuple[Mask, str]:
    """Return the holdout rows, and a phrase that describes them."""
    rule = schema.holdout
    if rule.by == "column":
        if not (rule.column and rule.value):
            raise InputError("For a holdout by column, give the column and the value that marks its rows.")
        chosen = key_text(frame[rule.column]) == rule.value.strip().lower()
        return chosen.to_numpy(), f"rows where {rule.column} is {rule.value}"
    if rule.by == "time":
        if not schema.time:
            raise InputError("For a holdout by time, say which column holds the dates or years.")
        first = _first_held_out(frame[schema.time], rule.first, rule.share)
        shown = f"{first.day} {first:%B %Y}" if isinstance(first, pd.Timestamp) else f"{first:g}"
        return (frame[schema.time] >= first).to_numpy(), f"rows with {schema.time} from {shown}"
    # A hash keeps each policy on the same side in every extract, whatever the order of the rows.
    draws = pd.util.hash_array(file_rows.to_numpy())
    if schema.policy:
        policy = key_text(frame[schema.policy])
        hashes = pd.util.hash_array(policy.cat.categories.to_numpy(object), categorize=False)
        draws = np.where(policy.isna(), draws, np.append(hashes, np.uint64(0))[policy.cat.codes])
    return (
        draws / 2.0**64 < rule.share,
        f"a random {rule.share:.0%} of {'policies' if schema.policy else 'rows'}",
    )


def _first_held_out(time: "pd.Series", given: str | None, share: float) -> pd.Timestamp | float:
    if not given:
        first: pd.Timestamp | float = pooling.quantile("time", time, 1 - share, "higher")
        return first
    try:
        if time.dtype.kind != "M":
            return float(given)
        return pd.to_datetime(given, format="%Y" if re.fullmatch(r"\d{4}", given) else "%Y-%m-%d")
    except ValueError as error:
        form = "a year or a date written YYYY-MM-DD" if time.dtype.kind == "M" else "a number"
        raise InputError(
            f"The holdout's start must be {form}, to match column {time.name!r}, not {given!r}."
        ) from error
